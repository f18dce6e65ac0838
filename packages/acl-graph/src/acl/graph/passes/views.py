"""Reshapes and transposes that are put off until some operator needs their result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from acl.core import Value, limits, ops
from acl.core.ops.base import Order
from acl.core.rewrites.rewriter import Rewriter
from acl.core.sizes import estimate, exact_quotient, is_free, surely_equal
from acl.core.types import Shape

from .simplify import MAX_PICKED

Run = tuple[int, int]  # a count of steps, and their stride in elements


@dataclass(frozen=True)
class View:
    """A tensor of `shape` whose elements are `base`'s, in the order of the nested loops `runs`."""

    base: Value
    shape: Shape
    runs: tuple[Run, ...]

    @classmethod
    def of(cls, value: Value) -> View:
        size = value.info.size
        return cls(value, value.shape, ((size, 1),) if size > 1 else ())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_free(self) -> bool:
        """Whether no element moves."""
        return len(self.runs) <= 1

    @property
    def only_shuffles_channels(self) -> bool:
        channels = self.shape[-1]
        if is_free((channels, self.runs[1:])) or not surely_equal(self.base.shape[-1], channels):
            return False
        count, stride = self.runs[0]
        return channels <= MAX_PICKED and surely_equal(count * stride, self.size) and _divides(stride, channels)

    def reshaped(self, shape: Shape) -> View:
        return View(self.base, shape, self.runs)

    def transposed(self, order: Order) -> View | None:
        """None where no single Transpose of the base gives the result."""
        result = _transposed(self.shape, self.runs, order)
        return None if result is None else View(self.base, *result)

    def stored_order(self) -> Order:
        """The axes, outermost in the base first."""
        return _stored_order(self.shape, self.runs, self.base.shape)

    def materialise(self, rw: Rewriter, name: str) -> Value:
        """Add the fewest nodes that compute this view."""
        value = self.base
        if self.is_free and surely_equal(self.shape, value.shape):
            return value
        for op in self._operators():
            if not (isinstance(op, ops.Reshape) and surely_equal(op.shape, value.shape)):
                value = rw.add_node(op, [value], output_names=[name])[0]
        return value

    def _operators(self) -> list[ops.Operator]:
        last = ops.Reshape(self.shape)
        if self.is_free:
            return [last]
        if (order := self._base_order()) is not None:
            return [ops.Transpose(order), last]
        if self.only_shuffles_channels:
            runs = [(self.shape[-1] // self.runs[0][1], self.runs[0][1]), *self.runs[1:]]
            indices = sum(np.ix_(*(np.arange(count) * stride for count, stride in runs)))
            return [ops.Take(self.base.info.rank - 1, tuple(np.ravel(indices).tolist())), last]
        stored = outermost_first(self.runs)
        return [ops.Reshape(tuple(self.runs[run][0] for run in stored)), ops.Transpose(ranks(stored)), last]

    def _base_order(self) -> Order | None:
        """The permutation of the base's own axes that gives these runs, if there is one."""
        shape = self.base.shape
        strides = {axis: math.prod(shape[axis + 1 :]) for axis, extent in enumerate(shape) if extent > 1}
        if not all(any(surely_equal(low, stride) for stride in strides.values()) for _, low in self.runs):
            return None
        spans = [(estimate(low), estimate(low * count)) for count, low in self.runs]
        order = [axis for low, high in spans for axis, stride in strides.items() if low <= estimate(stride) < high]
        return _matching_order(order, shape, self.shape) or _units_first(order, shape)


def permuted(items: Sequence[int], order: Sequence[int]) -> Shape:
    return tuple([items[axis] for axis in order])


def ranks(order: Sequence[int]) -> Order:
    """The permutation that sorts `order`, and so undoes it."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def outermost_first(runs: Sequence[Run]) -> Order:
    """Each stride is a multiple of the next smaller one, so their order is the same at all sizes."""
    return ranks([-estimate(stride) for _, stride in runs])


def _divides(divisor: int, size: int) -> bool:
    return exact_quotient(size, divisor) is not None


def runs_by_axis(shape: Shape, runs: tuple[Run, ...]) -> list[list[Run]] | None:
    """None where an axis ends in the middle of a run's step."""
    pending = list(reversed(runs))
    axes: list[list[Run]] = []
    for extent in shape:
        axes.append([])
        while extent > 1:
            count, stride = pending.pop()
            if not _divides(count, extent):
                if not _divides(extent, count):
                    return None
                pending.append((count // extent, stride))
                count, stride = extent, stride * count // extent
            axes[-1].append((count, stride))
            extent //= count
    return axes


def _transposed(shape: Shape, runs: tuple[Run, ...], order: Order) -> tuple[Shape, tuple[Run, ...]] | None:
    axes = runs_by_axis(shape, runs)
    if axes is None:
        return None
    runs = _joined(run for axis in order for run in axes[axis])
    return (permuted(shape, order), runs) if len(runs) <= limits.MAX_RANK else None


def _stored_order(shape: Shape, runs: tuple[Run, ...], base: Shape) -> Order:
    strides = {
        axis: min(estimate(run[1]) for run in own) for axis, own in enumerate(runs_by_axis(shape, runs) or ()) if own
    }
    order = sorted(strides, key=strides.__getitem__, reverse=True)
    if (matched := _matching_order(order, shape, base)) is not None:
        return matched
    return tuple(range(len(shape))) if order == sorted(order) else _units_first(order, shape)


def _joined(runs: Iterable[Run]) -> tuple[Run, ...]:
    joined: list[Run] = []
    for count, stride in runs:
        if joined and surely_equal(joined[-1][1], count * stride):
            count *= joined.pop()[0]
        joined.append((count, stride))
    return tuple(joined)


def _matching_order(order: list[int], shape: Shape, wanted: Shape) -> Order | None:
    """`order`, with the axes of extent 1 that it leaves out put in so that `shape` becomes `wanted`."""
    if len(shape) != len(wanted) or not surely_equal(permuted(shape, order), [size for size in wanted if size > 1]):
        return None
    long, units = iter(order), (axis for axis, extent in enumerate(shape) if extent == 1)
    return tuple([next(long if extent > 1 else units) for extent in wanted])


def _units_first(order: list[int], shape: Shape) -> Order:
    return *(axis for axis, extent in enumerate(shape) if extent == 1), *order
