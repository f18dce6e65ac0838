"""Cases for scatters, sequences, sampling and the real functions of integers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .. import ops
from ..ir.program import Value
from ..ops import BinaryKind, Interpolation, PaddingMode
from ..types import DataType, Shape
from .case import F16, F32, FLOATS, REALS, Case, Draft, each

S32, S64 = DataType.S32, DataType.S64
_NUMBERS = (*FLOATS, S32, S64)


def cases() -> Iterator[Case]:
    yield from _scatters()
    yield from _sequences()
    yield from _samples()
    yield from each("integer_power-whole-and-roots", (S32, S64), partial(_powers, exponent_type=F32))
    yield from each("integer_power-half-exponents", (S32,), partial(_powers, exponent_type=F16))
    yield from each("integer_norm-large", (S32, S64), _norms)


def _scatters() -> Iterator[Case]:
    yield from each("gather-elements", (*REALS, S64), _gather_elements)
    for kind in (None, BinaryKind.ADD, BinaryKind.MUL, BinaryKind.MIN, BinaryKind.MAX):
        name, types = (kind.value, (F32, S32)) if kind else ("replace", (*REALS, S64))
        yield from each(f"scatter-elements-{name}", types, partial(_scatter, op=ops.ScatterElements(1, kind), rows=2))
        yield from each(f"scatter-rows-{name}", types, partial(_scatter, op=ops.ScatterND(kind), rows=7))
    yield from each("nonzero-some", (*FLOATS, S64, DataType.BOOL), partial(_non_zero, choices=2))
    yield from each("nonzero-none", (F32,), partial(_non_zero, choices=1))


def _sequences() -> Iterator[Case]:
    yield from each("range-downwards", _NUMBERS, lambda d: d.add(ops.Range(19), d.given(7.5), d.given(-1.25)))
    yield from each("cumsum-rows", _NUMBERS, lambda d: d.add(ops.CumSum(1), d.tensor(2, 9, 3)))
    yield from each("cumsum-exclusive-reverse", (F32,), lambda d: d.add(ops.CumSum(1, True, True), d.tensor(3, 37)))
    yield from each("trilu-upper", (*REALS, S64, DataType.BOOL), partial(_triangle, upper=True, diagonal=1))
    yield from each("trilu-lower", (F32,), partial(_triangle, upper=False, diagonal=-2))
    yield from each("trilu-beyond-the-matrix", (F32,), partial(_triangle, upper=False, diagonal=2**40))


def _samples() -> Iterator[Case]:
    for index, padding in enumerate((PaddingMode.CONSTANT, PaddingMode.EDGE, PaddingMode.REFLECT)):
        for kind in Interpolation:
            recipe = partial(_sample, op=ops.GridSample(kind, padding, align_corners=index == 1), sides=(4, 6))
            yield from each(f"grid_sample-{kind.value}-{padding.value}", (F32,) if index else FLOATS, recipe)
    yield from each("grid_sample-volume", (F32,), partial(_sample, op=ops.GridSample(), sides=(2, 3, 4)))
    yield from each("roi_align-adaptive", FLOATS, partial(_align, op=ops.RoiAlign((2, 3), scale=0.5)))
    yield from each("roi_align-two-samples", (F32,), partial(_align, op=ops.RoiAlign((3, 2), 2, 0.5, False)))


def _indices(d: Draft, *shape: int) -> Value:
    """They repeat, and some count back."""
    return d.given(d.random.randint(-4, 4, shape), data_type=S64)


def _gather_elements(d: Draft) -> Value:
    return d.add(ops.GatherElements(1), d.tensor(3, 4, 5), _indices(d, 2, 7, 5))


def _scatter(d: Draft, op: ops.Operator, rows: int) -> Value:
    source = d.tensor(4, 6)
    indices = _indices(d, rows, 1 if isinstance(op, ops.ScatterND) else 6)
    return d.add(op, source, indices, d.tensor(rows, 6, like=source))


def _non_zero(d: Draft, choices: int) -> tuple[Value, ...]:
    return d.add_node(ops.NonZero(), [d.given(d.random.randint(0, choices, (2, 3, 5)))])


def _triangle(d: Draft, upper: bool, diagonal: int) -> Value:
    return d.add(ops.Trilu(upper), d.tensor(2, 5, 7), d.given(diagonal, data_type=S64))


def _sample(d: Draft, op: ops.GridSample, sides: Shape) -> Value:
    return d.add(op, d.tensor(2, *sides, 3), d.tensor(2, *sides[::-1], len(sides), low=-1.5, high=1.5))


def _align(d: Draft, op: ops.RoiAlign) -> Value:
    regions = d.given([(0.0, 0, 15, 11), (3.5, 2.25, 4, 9), (-4, -3, 6, 5), (12, 8, 25, 20)])
    return d.add(op, d.tensor(2, 6, 8, 5), regions, d.given([1, 0, 0, 1], data_type=S64))


def _powers(d: Draft, exponent_type: DataType) -> Value:
    return d.add(
        ops.IntegerPower(), d.given([[1], [3], [1289]]), d.given([0, 3, -1, 0.5, 2.5], data_type=exponent_type)
    )


def _norms(d: Draft) -> Value:
    return d.add(ops.IntegerNorm((1,)), d.given(d.random.randint(-(2**29), 2**29, (5, 3))))
