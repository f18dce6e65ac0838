"""Seeded shapes for the operators whose index arithmetic the host rewrites most."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from acl.core import DataType, PaddingMode, ShapeError, ops
from acl.core.testing import Case, check

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
shapes = st.lists(st.sampled_from([1, 2, 3, 4, 8]), min_size=1, max_size=5)


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


def agrees(backend, recipe, data_type=DataType.F32):
    try:
        assert check(backend, Case("random", frozenset(), data_type, recipe))
    except ShapeError:
        assume(False)


@pytest.mark.parametrize("kind", [ops.Conv2D, ops.ConvTranspose2D])
@seeded
@given(pairs(1, 7), pairs(1, 4), pairs(1, 3), pairs(1, 3), st.integers(1, 2), st.booleans(), st.data())
def test_convolutions(backend, kind, size, kernel, stride, dilation, groups, has_residual, data):
    sides = pairs(0 if kind is ops.Conv2D else -2, 3)
    options = {"stride": stride, "dilation": dilation, "groups": groups, "padding": data.draw(st.tuples(sides, sides))}

    def recipe(draft):
        source, shape = draft.tensor(2, *size, 3 * groups), (5 * groups, *kernel, 3)
        residual = draft.tensor(*draft.weighted(kind, source, shape, **options).shape) if has_residual else None
        return draft.weighted(kind, source, shape, "relu", residual=residual, **options)

    agrees(backend, recipe)


@pytest.mark.parametrize("data_type", [DataType.F32, DataType.QASYMM8], ids=lambda data_type: data_type.name)
@seeded
@given(shapes, st.data())
def test_movement(backend, data_type, shape, data):
    bounds = st.none() | st.integers(-8, 8)
    cuts = [slice(data.draw(bounds), data.draw(bounds), data.draw(st.sampled_from([1, 1, 2, -1]))) for _ in shape]
    padding = tuple(data.draw(st.sampled_from([(0, 0), (0, 0), (4, 0), (1, 2)])) for _ in shape)
    movements = (
        ops.Slice(tuple(range(size)[cut] for size, cut in zip(shape, cuts))),
        ops.Pad(padding, data.draw(st.sampled_from(PaddingMode)), 0.75),
        ops.Transpose(tuple(data.draw(st.permutations(range(len(shape)))))),
        ops.Broadcast((2, *(3 if size == 1 else size for size in shape))),
    )
    concat = ops.Concat(data.draw(st.integers(0, len(shape) - 1)))

    def recipe(draft):
        source = draft.tensor(*shape)
        joined = draft.add(concat, source, draft.fixed(*shape, like=source), source)
        return [joined, *(draft.add(op, source) for op in movements)]

    agrees(backend, recipe, data_type)


@seeded
@given(shapes, st.data())
def test_broadcasting_and_reducing(backend, shape, data):
    left, right = ([data.draw(st.sampled_from([1, size])) for size in shape] for _ in range(2))
    axes = tuple(data.draw(st.lists(st.integers(0, len(shape) - 1), unique=True)))
    reduction = ops.Reduce(data.draw(st.sampled_from(ops.ReduceKind)), axes)

    def recipe(draft):
        difference = draft.binary("sub", draft.tensor(*left), draft.tensor(*right[1:]))
        return difference, draft.add(reduction, draft.tensor(*shape, low=0.5))

    agrees(backend, recipe)
