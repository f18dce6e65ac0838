"""Operators that pick elements, or find which to pick."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from acl.core import DataType, ModelError, ShapeError, Value, ops
from acl.core.geometry import checked_extent
from acl.core.ops.base import require_rank
from acl.core.ops.distinct import Unique
from acl.core.sizes import is_free, smaller

from ....graph import known
from ...compositions import boolean, modulo, positions, reverse_sequences
from ...emitter import MAX_LISTED_INDICES, Emitter
from ...operands import (
    Ints,
    axes_of,
    axis_of,
    free_sizes,
    index_of,
    integers,
    require_choice,
    require_length,
)
from .table import operator


@operator("Slice")
def slice_by_attributes(emit: Emitter, x: Value, *, starts: Ints, ends: Ints, axes: Ints = ()) -> Value:
    return _slice(emit, x, starts, ends, axes, ())


@operator("Slice", since=10)
def slice_by_inputs(
    emit: Emitter, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    fixed = (() if value is None else integers(value, name) for name, value in (("axes", axes), ("steps", steps)))
    return _slice(emit, x, free_sizes(starts, "starts"), free_sizes(ends, "ends"), *fixed)


def _slice(emit: Emitter, x: Value, starts: Ints, ends: Ints, axes: Ints, steps: Ints) -> Value:
    axes, steps = axes_of(axes or range(len(starts)), x.info.rank), steps or (1,) * len(starts)
    for name, values in (("ends", ends), ("axes", axes), ("steps", steps)):
        require_length(values, len(starts), name)
    cuts = {}
    for axis, start, end, step in zip(axes, starts, ends, steps):
        if step == 0:
            raise ModelError("a step is 0")
        cuts[axis] = _cut(x.shape[axis], start, end, step)
    return emit.slice(x, cuts)


def _cut(size: int, start: int, end: int, step: int) -> slice:
    """Unlike Python, ONNX moves an early start onto index 0 even when it steps back."""
    start, end = (index + size if index < 0 else index for index in (start, end))
    last = size if step > 0 else size - 1
    start, end = min(max(start, 0), last), smaller(max(end, 0 if step > 0 else -1), last)
    distance = end - start if step > 0 else start - end
    if distance <= 0:
        return slice(0, 0)
    return slice(start, end, step) if step == 1 or distance > abs(step) else slice(start, start + 1)


@operator("Gather")
def gather(emit: Emitter, x: Value, indices: Value, *, axis: int = 0) -> Value:
    return emit.gather(x, indices, axis_of(axis, x.info.rank))


@operator("GatherND")
def gather_nd(emit: Emitter, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    op = ops.GatherND(batch_dims)
    (result,) = op.infer([x.info, indices.info])
    if batch_dims or indices.constant is None or indices.info.size > MAX_LISTED_INDICES * indices.shape[-1]:
        return emit(op, x, indices)
    # PyTorch exports some pads and pools so. As one index each, they stay on the back end.
    extents = x.shape[: indices.shape[-1]]
    places = known(indices).reshape(-1, len(extents))
    if is_free(extents):
        for corner in (places.min(axis=0), places.max(axis=0)) if places.size else ():
            list(map(index_of, corner.tolist(), extents))
        return emit(op, x, indices)
    steps = [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]
    flat = [
        sum(index_of(index, size) * step for index, size, step in zip(place, extents, steps))
        for place in places.tolist()
    ]
    rows = emit.reshape(x, (math.prod(extents), *x.shape[len(extents) :]))
    return emit.reshape(emit.gather(rows, emit.constant(flat), 0), result.shape)


@operator("GatherElements")
def gather_elements(emit: Emitter, x: Value, indices: Value, *, axis: int = 0) -> Value:
    return emit(ops.GatherElements(axis_of(axis, x.info.rank)), x, indices)


@operator("ScatterND")
def scatter_nd(emit: Emitter, x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    return _scatter(emit, ops.ScatterND, reduction, x, indices, updates)


@operator("Scatter", since=9)
@operator("ScatterElements", since=11)
def scatter_elements(
    emit: Emitter, x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    scatter = functools.partial(ops.ScatterElements, axis_of(axis, x.info.rank))
    return _scatter(emit, scatter, reduction, x, indices, updates)


def _scatter(
    emit: Emitter, kind: Callable[..., ops.Operator], reduction: str, x: Value, indices: Value, updates: Value
) -> Value:
    require_choice("reduction", reduction, ("none", "add", "mul", "max", "min", "mean"))
    if reduction != "mean":
        return emit(kind(None if reduction == "none" else ops.BinaryKind(reduction)), x, indices, updates)
    add, is_float = kind(ops.BinaryKind.ADD), x.data_type.is_float
    first, others = (emit.widened(each) if is_float else emit.cast(each, DataType.S64) for each in (x, updates))
    ones = [emit.broadcast(emit.like(1, each), each.shape) for each in (first, others)]
    sums, counts = emit(add, first, indices, others), emit(add, ones[0], indices, ones[1])
    return emit.cast(
        emit.binary(ops.BinaryKind.DIV if is_float else ops.BinaryKind.FLOOR_DIV, sums, counts), x.data_type
    )


@operator("TensorScatter", since=24)
def write_cache(
    emit: Emitter, cache: Value, update: Value, starts: Value | None = None, *, axis: int = -2, mode: str = "linear"
) -> Value:
    require_choice("mode", mode, ("linear", "circular"))
    axis = axis_of(axis, cache.info.rank)
    if axis == 0 or update.shape != (*cache.shape[:axis], *update.shape[axis : axis + 1], *cache.shape[axis + 1 :]):
        raise ShapeError(f"an update of shape {update.shape} does not fit axis {axis} of cache {cache.shape}")
    places = positions(emit, update, axis)
    if starts is not None:
        places = emit.add(places, emit.aligned(starts, 0, update))
    if mode == "circular":
        places = modulo(emit, places, emit.like(cache.shape[axis], places))
    return emit(ops.ScatterElements(axis), cache, emit.broadcast(places, update.shape), update)


@operator("ReverseSequence", since=10)
def reverse_sequence(emit: Emitter, x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0) -> Value:
    return reverse_sequences(emit, x, lengths, axis_of(batch_axis, x.info.rank), axis_of(time_axis, x.info.rank))


@operator("Trilu", since=14)
def triangle(emit: Emitter, x: Value, diagonal: Value | None = None, *, upper: int = 1) -> Value:
    return emit(ops.Trilu(bool(upper)), x, diagonal or emit.constant(0))


@operator("NonZero", padded_axis=1)
def non_zero(emit: Emitter, x: Value) -> tuple[Value, ...]:
    return emit.several(ops.NonZero(zero_fill=False), x)


def _compressed(emit: Emitter, x: Value, places: Value, count: Value, *, axis: int | None = None) -> Value:
    kept = emit.slice(emit.squeeze(places, [0]), {0: slice(0, free_sizes(count, "the count", 1)[0])})
    return emit.gather(x, kept, axis_of(axis or 0, x.info.rank))


@operator("Compress", since=9, then=_compressed, handed_on=3)
def compress(emit: Emitter, x: Value, condition: Value, *, axis: int | None = None) -> list[Value]:
    require_rank(boolean(condition).info, 1, "the condition")
    return [emit.reshape(x, [x.info.size]) if axis is None else x, *non_zero(emit, condition)]


def _distinct(emit: Emitter, x: Value, *found: Value, axis: int | None = None, sorted: int = 1) -> list[Value]:
    firsts, inverse, counts, count = found
    cut = {0: slice(0, free_sizes(count, "the count", 1)[0])}
    firsts, counts = emit.slice(firsts, cut), emit.slice(counts, cut)
    return [emit.gather(x, firsts, axis_of(axis or 0, x.info.rank)), firsts, inverse, counts]


@operator("Unique", since=11, then=_distinct, handed_on=5)
def unique(emit: Emitter, x: Value, *, axis: int | None = None, sorted: int = 1) -> list[Value]:
    x = emit.reshape(x, [x.info.size]) if axis is None else x
    axis = axis_of(axis or 0, x.info.rank)
    rows = emit.transpose(x, (axis, *range(axis), *range(axis + 1, x.info.rank)))
    return [x, *emit.several(Unique(bool(sorted)), emit.reshape(rows, (rows.shape[0], math.prod(rows.shape[1:]))))]


@operator("OneHot", since=9)
def one_hot(emit: Emitter, indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Value:
    if values.shape != (2,):
        raise ShapeError(f"the values must be a pair, not of shape {values.shape}")
    count = checked_extent("the depth", free_sizes(emit.cast(depth, DataType.S64), "the depth", 1)[0], 1)
    axis = axis_of(axis, indices.info.rank + 1)
    places = emit.reshape(emit.cast(indices, DataType.S64), (*indices.shape[:axis], 1, *indices.shape[axis:]))
    places = emit.where(emit.compare(ops.CompareKind.LESS, places, 0), emit.add(places, count), places)
    classes = emit.reshape(emit.indices(count), (count, *[1] * (indices.info.rank - axis)))
    off, on = (emit.slice(values, {0: range(index, index + 1)}) for index in range(2))
    return emit.where(emit.compare(ops.CompareKind.EQUAL, places, classes), on, off)


@operator("NonMaxSuppression", padded_axis=0)
def non_max_suppression(
    emit: Emitter,
    boxes: Value,
    scores: Value,
    max_per_class: Value | None = None,
    iou_threshold: Value | None = None,
    score_threshold: Value | None = None,
    *,
    center_point_box: int = 0,
) -> tuple[Value, ...]:
    require_choice("center_point_box", center_point_box, (0, 1))
    (most,) = (0,) if max_per_class is None else free_sizes(max_per_class, "max_output_boxes_per_class", 1)
    overlap = iou_threshold or emit.constant(0, DataType.F32)
    least = score_threshold or emit.constant(-math.inf, DataType.F32)
    return emit.several(
        ops.NonMaxSuppression(max(0, most), bool(center_point_box), zero_fill=False), boxes, scores, overlap, least
    )
