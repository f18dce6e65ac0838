"""One lowering of each index operator serves other sizes than those that it was planned at."""

import numpy as np
import pytest

from acl.core import CompileOptions, DataType, PaddingMode, TensorInfo, ops
from acl.core.ir.program import with_numbers
from acl.core.reference import ReferenceBackend
from acl.core.sizes import Guards, Trace, symbols
from acl.core.testing import assert_matches
from acl.core.testing.case import Draft, around
from acl.neon.backend import NeonBackend

F32, S64, BOOL = DataType.F32, DataType.S64, DataType.BOOL


def fed(d, *shape, data_type=F32):
    return d.input("x", TensorInfo(shape, data_type))


def ids(d, *shape):
    return fed(d, *shape, data_type=S64)


def padded(mode):
    return lambda d, n, m: d.add(ops.Pad(((0, 1), (2, 0), (1, 2)), mode), fed(d, n, m, n + m))


RECIPES = {
    "gather": lambda d, n, m: d.add(ops.Gather(2, 1), fed(d, n, m, m, 2), ids(d, n, m)),
    "lookup": lambda d, n, m: d.add(ops.Gather(), d.fixed(9, 5), ids(d, n, m)),
    "gather nd": lambda d, n, m: d.add(ops.GatherND(1), fed(d, n, m, n, m), ids(d, n, m, 2)),
    "gather elements": lambda d, n, m: d.add(ops.GatherElements(1), fed(d, n, m), ids(d, n, n)),
    "scatter nd": lambda d, n, m: d.add(ops.ScatterND(), fed(d, n, m), ids(d, m, 1), fed(d, m, m)),
    "scatter elements": lambda d, n, m: d.add(ops.ScatterElements(), fed(d, n, m), ids(d, m, m), fed(d, m, m)),
    "where": lambda d, n, m: d.add(ops.Where(), fed(d, n, 1, m, data_type=BOOL), fed(d, n, m, m), d.fixed()),
    "compare": lambda d, n, m: d.add(ops.Compare(ops.CompareKind.LESS), ids(d, n, 1), ids(d, m)),
    "integers": lambda d, n, m: d.add(ops.Convert(F32), d.activate(d.binary("mul", ids(d, n, 1), ids(d, m)), "relu")),
    "range": lambda d, n, m: d.add(ops.Range(n + m), d.constant(3), d.constant(2)),
    "running sum": lambda d, n, m: d.add(ops.CumSum(1, True, True), fed(d, m, n, m)),
    "triangle": lambda d, n, m: d.add(ops.Trilu(), fed(d, 2, n, m), d.constant(1)),
    "reduce": lambda d, n, m: d.add(ops.Reduce(ops.ReduceKind.MEAN, (0, 2)), ids(d, n, m, n)),
    "arg max": lambda d, n, m: d.add(ops.ArgMax(1), ids(d, n, m)),
    "top k": lambda d, n, m: d.add_node(ops.TopK(1, n), [fed(d, m, n + m)]),
    "non zero": lambda d, n, m: d.add_node(ops.NonZero(), [ids(d, n, m)]),
    "suppression": lambda d, n, m: d.add_node(
        ops.NonMaxSuppression(n), [fed(d, n, m, 4), fed(d, n, n, m), *map(d.constant, np.float32([0.3, 0]))]
    ),
    "fed filters": lambda d, n, m: d.add(
        ops.Conv2D(padding=around(1)), fed(d, 1, n, m, 9), fed(d, 5, 3, 3, 9), fed(d, 5)
    ),
    "fed scale": lambda d, n, m: d.add(ops.Normalize((2,)), fed(d, n, m, 20), fed(d, 20), d.fixed(20)),
    **{f"pad {mode.value}": padded(mode) for mode in PaddingMode},
}


@pytest.mark.parametrize("name", RECIPES)
def test_other_sizes(name):
    d, trace = Draft(F32, 0), Trace((5, 5))
    outputs = RECIPES[name](d, *symbols(trace))
    program = d.finish(outputs if isinstance(outputs, tuple) else [outputs])
    executable, guards = NeonBackend().compile(program, CompileOptions(threads=2)), Guards(trace)
    for numbers in (5, 5), (3, 41), (37, 4), (6, 7):
        assert guards.hold(numbers)
        fixed = with_numbers(program, numbers)
        arrays = [d.noise(value.shape).astype(value.info.dtype) for value in fixed.inputs]
        arrays = [array & (d.noise(array.shape) > 0) if array.dtype == bool else array for array in arrays]
        expected = ReferenceBackend().compile(fixed, CompileOptions()).run(arrays)
        for actual, wanted in zip(executable.at(numbers).run(arrays), expected, strict=True):
            assert_matches(actual, wanted, 1e-5)
