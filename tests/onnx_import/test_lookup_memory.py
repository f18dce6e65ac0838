"""A lookup reads a constant table where it lies in the file."""

import tracemalloc

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import acl.graph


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
