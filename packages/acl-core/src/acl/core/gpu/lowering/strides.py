"""Tensors that are read where they lie: slices, transposes, broadcasts and reshapes of a buffer."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ... import ops
from ...sizes import estimate, exact_quotient, surely_equal
from ...types import Shape
from .choices import sure_divisor

VIEWS = ops.Slice, ops.Transpose, ops.Broadcast, ops.Reshape


class Layout(NamedTuple):
    """In elements. An axis of extent 1 has stride 0."""

    start: int
    strides: Sequence[int]

    @classmethod
    def dense(cls, shape: Shape) -> Layout:
        return cls(0, strides_of(shape))

    def in_rank(self, rank: int) -> Layout:
        """With axes in front that broadcast."""
        return Layout(self.start, [0] * (rank - len(self.strides)) + list(self.strides))

    def runs_of(self, count: int, shape: Shape) -> bool:
        """Whether the last axis is aligned runs of `count` neighbours, in every run."""
        aligned = sure_divisor(count, shape[-1], self.start, *self.strides[:-1]) == count
        return aligned and surely_equal(self.strides[-1], 1)


def strides_of(shape: Shape, rank: int = 0) -> list[int]:
    """In elements, and 0 on the axes that broadcast, of which there are enough in front to make `rank`."""
    strides = [0 if estimate(extent) == 1 else math.prod(shape[axis + 1 :]) for axis, extent in enumerate(shape)]
    return [0] * (rank - len(shape)) + strides


def viewed(op: ops.Operator, layout: Layout, shape: Shape, result: Shape) -> Layout | None:
    """Where the result of one of VIEWS lies. None for a reshape that no strides describe."""
    start, strides = layout
    if isinstance(op, ops.Transpose):
        return Layout(start, [strides[axis] for axis in op.permutation])
    if isinstance(op, ops.Slice):
        start += sum(indices.start * stride for indices, stride in zip(op.ranges, strides))
        steps = zip(op.ranges, strides, result)
        return Layout(start, [0 if estimate(size) == 1 else cut.step * stride for cut, stride, size in steps])
    return layout.in_rank(len(result)) if isinstance(op, ops.Broadcast) else reshaped(layout, shape, result)


def reshaped(layout: Layout, shape: Shape, result: Shape) -> Layout | None:
    runs, strides = iter(merged_axes(shape, [layout.strides])), []
    left, stride = 1, 0
    for extent in reversed(result):
        if estimate(extent) == 1:
            strides.append(0)
            continue
        if surely_equal(left, 1):
            left, stride = next(runs, (1, 0))
        if (quotient := exact_quotient(left, extent)) is None:
            return None
        strides.append(stride)
        left, stride = quotient, stride * extent
    return Layout(layout.start, strides[::-1])


def merged_axes(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> list[list[int]]:
    """The fewest [extent, each operand's stride] that walk the operands together, innermost first."""
    axes: list[list[int]] = []
    for extent, *steps in reversed(list(zip(shape, *strides))):
        if axes and surely_equal(steps, [axes[-1][0] * step for step in axes[-1][1:]]):
            axes[-1][0] *= extent
        elif estimate(extent) > 1:
            axes.append([extent, *steps])
    return axes or [[1, *[0] * len(strides)]]


def offset_formulas(
    index: str, shape: Sequence[int], layouts: Mapping[str, Layout]
) -> tuple[dict[str, str], dict[str, int]]:
    """For each NAME the constant NAME_AT, which finds element number `index` of `shape`, and the arguments of these."""
    constants, arguments = {}, {}
    for name, (start, strides) in layouts.items():
        terms, rest = [], index
        if not surely_equal(start, 0):
            terms.append(f"{name}_START")
            arguments[terms[-1]] = start
        axes = merged_axes(shape, [strides])
        moving = [axis for axis, (_, stride) in enumerate(axes) if not surely_equal(stride, 0)]
        for axis, (extent, stride) in enumerate(axes[: max(moving, default=-1) + 1]):
            term = rest
            if axis + 1 < len(axes):
                arguments[f"{name}_EXTENT_{axis}"] = extent
                term, rest = (f"{word}({rest}, {name}_EXTENT_{axis})" for word in ("modulo", "over"))
            if surely_equal(stride, 1):
                terms.append(term)
            elif axis in moving:
                arguments[f"{name}_STRIDE_{axis}"] = stride
                terms.append(f"{term} * {name}_STRIDE_{axis}")
        constants[f"{name}_AT"] = " + ".join(terms) or "0"
    return constants, arguments
