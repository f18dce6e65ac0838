"""Reductions, and the search for extremes."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from acl.core import ActivationFunction as F
from acl.core import ActivationInfo, DataType, Value, ops
from acl.core.ops import ReduceKind
from acl.core.ops.base import require_float

from ...compositions import mirrored, positions, product
from ...emitter import Emitter
from ...operands import Ints, axes_of, axis_of, free_sizes, integers
from .table import operator

Reduction = Callable[[Emitter, Value, Ints, bool], Value]


def _define(name: str, reduction: Reduction, axes_are_input_since: int = 18) -> None:
    @operator(name)
    def by_attribute(emit: Emitter, x: Value, *, axes: Ints = (), keepdims: int = 1) -> Value:
        return reduction(emit, x, tuple(sorted(axes_of(axes or range(x.info.rank), x.info.rank))), bool(keepdims))

    @operator(name, since=axes_are_input_since)
    def by_input(
        emit: Emitter, x: Value, axes: Value | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Value:
        listed = () if axes is None else integers(axes, "the axes")
        if noop_with_empty_axes and not listed:
            return reduction(emit, x, (), True)
        return by_attribute(emit, x, axes=listed, keepdims=keepdims)


def _plain(kind: ReduceKind) -> Reduction:
    return lambda emit, x, axes, keep: emit.reduce(kind, x, axes, keep)


_sum = _plain(ReduceKind.SUM)


def _sum_of(function: F) -> Reduction:
    return lambda emit, x, axes, keep: _sum(emit, emit.apply(function, x), axes, keep)


def _mean(emit: Emitter, x: Value, axes: Ints, keep: bool) -> Value:
    if x.data_type.is_float:
        return emit.reduce(ReduceKind.MEAN, x, axes, keep)
    total = _sum(emit, emit.cast(x, DataType.S64), axes, keep)
    return emit.cast(emit.divide(total, math.prod(x.shape[axis] for axis in axes)), x.data_type)


def _log_sum_exp(emit: Emitter, x: Value, axes: Ints, keep: bool) -> Value:
    require_float(x.info)
    wide = emit.widened(x)
    largest = float(np.finfo(wide.info.dtype).max)
    # An infinite peak would turn its own term into NaN.
    peak = emit.apply(ActivationInfo.clamp(-largest, largest), emit(ops.Reduce(ReduceKind.MAX, axes), wide))
    total = _sum(emit, emit.apply(F.EXP, emit.subtract(wide, peak)), axes, keep)
    return emit.cast(emit.add(emit.apply(F.LOG, total), emit.reshape(peak, total.shape)), x.data_type)


def _euclidean_norm(emit: Emitter, x: Value, axes: Ints, keep: bool) -> Value:
    if not x.data_type.is_float:
        norms = emit(ops.IntegerNorm(axes), x)
        return emit.squeeze(norms, axes) if axes and not keep else norms
    squares = _sum(emit, emit.apply(F.SQUARE, emit.widened(x)), axes, keep)  # they would overflow F16
    return emit.cast(emit.apply(F.SQRT, squares), x.data_type)


def _log_sum(emit: Emitter, x: Value, axes: Ints, keep: bool) -> Value:
    return emit.cast(emit.apply(F.LOG, _sum(emit, emit.widened(x), axes, keep)), x.data_type)


_define("ReduceSum", _sum, axes_are_input_since=13)
_define("ReduceMean", _mean)
_define("ReduceMax", _plain(ReduceKind.MAX))
_define("ReduceMin", _plain(ReduceKind.MIN))
_define("ReduceL1", _sum_of(F.ABS))
_define("ReduceL2", _euclidean_norm)
_define("ReduceSumSquare", _sum_of(F.SQUARE))
_define("ReduceProd", product)
_define("ReduceLogSum", _log_sum)
_define("ReduceLogSumExp", _log_sum_exp)


@operator("CumSum")
def cumulative_sum(emit: Emitter, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
    (along,) = integers(axis, "the axis", 1)
    return emit(ops.CumSum(axis_of(along, x.info.rank), bool(exclusive), bool(reverse)), x)


@operator("CumProd")
def cumulative_product(emit: Emitter, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
    """Each round multiplies by the products that end twice as far back as in the one before."""
    along = axis_of(integers(axis, "the axis", 1)[0], x.info.rank)
    size = x.shape[along]

    def delayed(products: Value, count: int) -> Value:
        sides = (0, count) if reverse else (count, 0)
        padded = emit(
            ops.Pad(tuple(sides if each == along else (0, 0) for each in range(x.info.rank)), value=1), products
        )
        return emit.slice(padded, {along: slice(sides[1], sides[1] + size)})

    result, reach = emit.widened(x) if x.data_type.is_float else x, 1
    while reach < size:
        result, reach = emit.multiply(result, delayed(result, reach)), 2 * reach
    return emit.cast(delayed(result, 1) if exclusive else result, x.data_type)


@operator("Hardmax")
def flattened_hardmax(emit: Emitter, x: Value, *, axis: int = 1) -> Value:
    axis = axis_of(axis, x.info.rank)
    return emit.reshape(hardmax(emit, emit.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))), x.shape)


@operator("Hardmax", since=13)
def hardmax(emit: Emitter, x: Value, *, axis: int = -1) -> Value:
    places = positions(emit, x, axis_of(axis, x.info.rank))
    return emit.cast(emit.compare(ops.CompareKind.EQUAL, arg_max(emit, x, axis=axis), places), x.data_type)


@operator("ArgMax")
def arg_max(emit: Emitter, x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
    return emit(ops.ArgMax(axis_of(axis, x.info.rank), bool(keepdims), bool(select_last_index)), x)


@operator("ArgMin")
def arg_min(emit: Emitter, x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
    return arg_max(emit, mirrored(emit, x), axis=axis, keepdims=keepdims, select_last_index=select_last_index)


@operator("TopK")
def top_k_by_attribute(emit: Emitter, x: Value, *, k: int, axis: int = -1) -> tuple[Value, ...]:
    return top_k(emit, x, emit.constant([k]), axis=axis)


@operator("TopK", since=10)
def top_k(emit: Emitter, x: Value, k: Value, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Value, ...]:
    """Where `sorted` is 0 any order will do, so the sorted one does."""
    (count,) = free_sizes(k, "k", 1)
    return emit.several(ops.TopK(axis_of(axis, x.info.rank), count, bool(largest)), x)
