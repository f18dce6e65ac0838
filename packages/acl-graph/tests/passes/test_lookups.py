"""A lookup converts only the rows of a constant table that it needs."""

import numpy as np
import pytest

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
