"""A lookup reads a constant table where it lies, and converts only the rows that it needs."""

import tracemalloc

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import acl.graph
from acl.core import CompileOptions, DataType, QuantizationInfo, ops
from acl.core.reference import ReferenceBackend
from acl.core.testing.case import Draft
from acl.graph.passes import optimize

SHAPE = 2, 3, 4, 5


@pytest.mark.parametrize("real", [DataType.F32, DataType.F16])
@pytest.mark.parametrize("scales_axis", [None, 0, 1, 2, 3])
@pytest.mark.parametrize("op", [ops.Gather(0), ops.Gather(2), ops.Gather(2, 1)], ids=repr)
@pytest.mark.parametrize("picks", [(), (2, 3)], ids=str)
def test_rows_are_converted_as_the_table_would_be(real, scales_axis, op, picks):
    d, channels = Draft(real, 0), 1 if scales_axis is None else SHAPE[scales_axis]
    scales = QuantizationInfo(d.noise((channels,), 0.01, 1), d.random.randint(-9, 9, channels), scales_axis or 0)
    table = d.add(ops.Convert(real), d.constant(d.random.randint(-128, 128, SHAPE).astype(np.int8), scales))
    indices = d.given(d.random.randint(-2, 2, (*SHAPE[: op.batch_axes], *picks)), data_type=DataType.S64)
    before = d.finish([d.add(op, table, indices)])
    after = optimize(before)
    assert table not in after.readers()
    results = (ReferenceBackend().compile(program, CompileOptions()).run(d.arrays) for program in (before, after))
    np.testing.assert_array_equal(*results, strict=True)


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("kind", ["floats", "halves", "one scale", "row scales"])
def test_no_copy_of_the_table_is_made(kind, shift, monkeypatch):
    monkeypatch.setattr("acl.neon.runtime.allocation._HUGE_PAGE", 1 << 40)  # tracemalloc does not see mapped memory
    random, rows, ids = np.random.default_rng(0), 2000, np.array([[7, 1999, 0, -3]])
    stored = random.integers(-128, 128, (rows, 2048), np.int8)
    scale = random.uniform(0.5, 1, rows if kind == "row scales" else ()).astype(np.float32)
    if kind in ("floats", "halves"):
        constants, scale = {"table": stored.astype(np.float32 if kind == "floats" else np.float16)}, np.ones(())
        widen = helper.make_node("Cast", ["table"], ["real"], to=TensorProto.FLOAT)
    else:
        constants = {"table": stored, "scale": scale}
        widen = helper.make_node("DequantizeLinear", ["table", "scale"], ["real"], axis=0)
    graph = helper.make_graph(
        [widen, helper.make_node("Gather", ["real", "ids"], ["y"])],
        "lookup",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ids.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    file = helper.make_model(graph, producer_name="p" * (1 + shift)).SerializeToString()  # it shifts the table
    acl.graph.load(file, "cpu", threads=1).run(ids)  # so that every module has been imported
    tracemalloc.start()
    try:
        [result] = acl.graph.load(file, "cpu", threads=1).run(ids)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < stored.nbytes // 2
    np.testing.assert_array_equal(result, (stored * scale.reshape(-1, 1))[ids])
