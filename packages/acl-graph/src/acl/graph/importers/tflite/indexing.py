"""Operators that read, write or find elements by their indices."""

from __future__ import annotations

import functools

import numpy as np

from acl.core import ArgumentError, DataType, ShapeError, Value, ops
from acl.core.ops import BinaryKind, CompareKind, ReduceKind
from acl.core.ops.distinct import Unique
from acl.core.sizes import index_range

from ..compositions import reverse_sequences
from ..operands import axes_of, axis_of, free_sizes, listed_shape, require_least_rank
from .linear import signed_weights
from .rules import Call, Survey, rule, shape_of

_SEGMENT_REDUCTIONS = {"SUM": BinaryKind.ADD, "PROD": BinaryKind.MUL, "MAX": BinaryKind.MAX, "MIN": BinaryKind.MIN}


@rule("GATHER", 2, "Gather")
def gather(call: Call) -> Value:
    source, indices, batch_axes = call[0], call.indices(1), call.options["BatchDims"]
    axis = axis_of(call.options["Axis"], source.info.rank)
    if batch_axes == 0:
        return call.emit.gather(source, indices, axis)
    return call.emit(ops.Gather(axis, batch_axes + indices.info.rank * (batch_axes < 0)), source, indices)


@rule("GATHER_ND", 2)
def gather_nd(call: Call) -> Value:
    return call.emit(ops.GatherND(), call[0], call.indices(1))


@rule("EMBEDDING_LOOKUP", 2)
def look_up(call: Call) -> Value:
    """Only the rows that are picked are dequantized."""
    emit, indices, table = call.emit, call.indices(0), call[1]
    require_least_rank(table, 2)
    if not call.output_type.is_float:
        return emit.gather(emit.as_stored(table), indices, 0)
    table = signed_weights(call, table)
    quantization = table.info.quantization
    if quantization is None or not quantization.per_channel:
        return call.as_output(emit.gather(table, indices, 0))
    rows = emit.cast(emit.gather(emit.as_stored(table), indices, 0), DataType.F32)
    scales, zero_points = (emit.constant(each, DataType.F32) for each in quantization.along_axis(table.info.rank))
    if quantization.axis == 0:
        scales, zero_points = emit.gather(scales, indices, 0), emit.gather(zero_points, indices, 0)
    steps = emit.subtract(rows, zero_points) if any(quantization.zero_points) else rows
    return call.as_output(emit.multiply(steps, scales))


@rule("REVERSE_V2", 2)
def reverse(call: Call) -> Value:
    shape = call[0].shape
    axes = axes_of(call.integers(1), len(shape))
    return call.emit.slice(call[0], {axis: index_range(shape[axis] - 1, -1, -1) for axis in axes})


@rule("REVERSE_SEQUENCE", 2, "ReverseSequence")
def reverse_beginnings(call: Call) -> Value:
    axes = axes_of([call.options["BatchDim"], call.options["SeqDim"]], call[0].info.rank)
    return reverse_sequences(call.emit, call[0], call.indices(1), *axes)


@rule("ONE_HOT", 4, "OneHot")
def one_hot(call: Call) -> Value:
    emit, indices, (depth,) = call.emit, call.indices(0), call.sizes(1, 1)
    axis = axis_of(call.options["Axis"], indices.info.rank + 1)
    classes = emit.reshape(emit.indices(depth), (depth, *[1] * (indices.info.rank - axis)))
    is_hot = emit.compare(CompareKind.EQUAL, emit.unsqueeze(emit.cast(indices, DataType.S64), [axis]), classes)
    return emit.where(is_hot, call.stored_scalar(2), call.stored_scalar(3))


@rule("MATRIX_DIAG", 1)
def diagonal_matrix(call: Call) -> Value:
    diagonal = call.emit.as_stored(call[0])
    require_least_rank(diagonal, 1)
    size = diagonal.shape[-1]
    return call.emit.where(_is_diagonal(call, size, size), call.emit.unsqueeze(diagonal, [-1]), call.zero(diagonal))


@rule("MATRIX_SET_DIAG", 2)
def set_diagonal(call: Call) -> Value:
    emit, source, diagonal = call.emit, call.emit.as_stored(call[0]), call.emit.as_stored(call[1])
    require_least_rank(source, 2)
    *batch, rows, columns = source.shape
    if diagonal.shape != (*batch, min(rows, columns)):
        raise ShapeError(f"a diagonal of shape {diagonal.shape} does not fit input {source.shape}")
    spread = emit.unsqueeze(diagonal, [-1 if rows <= columns else -2])
    return emit.where(_is_diagonal(call, rows, columns), spread, source)


def _is_diagonal(call: Call, rows: int, columns: int) -> Value:
    emit = call.emit
    return emit.compare(CompareKind.EQUAL, emit.reshape(emit.indices(rows), (rows, 1)), emit.indices(columns))


@rule("SCATTER_ND", 3)
def scatter(call: Call) -> Value:
    """Updates of one place add up."""
    updates = call.emit.as_stored(call[1])
    zeros = call.emit.broadcast(call.zero(updates), listed_shape(call[2]))
    reduction = BinaryKind.MAX if updates.data_type is DataType.BOOL else BinaryKind.ADD
    return call.emit(ops.ScatterND(reduction), zeros, call.indices(0), updates)


@rule("SPARSE_TO_DENSE", 4)
def sparse_to_dense(call: Call) -> Value:
    emit, indices = call.emit, call.indices(0)
    if indices.info.rank < 2:
        indices = emit.reshape(indices, (indices.info.size, 1))
    values = emit.broadcast(emit.as_stored(call[2]), indices.shape[:1])
    return emit(ops.ScatterND(), emit.broadcast(call.stored_scalar(3), listed_shape(call[1])), indices, values)


@rule("DYNAMIC_UPDATE_SLICE", 3)
def update_slice(call: Call) -> Value:
    """A start that would push the update outside is moved back. No size depends on it, so it needs no stage."""
    emit, source, update = call.emit, call.emit.as_stored(call[0]), call.emit.as_stored(call[1])
    room = [size - part for size, part in zip(source.shape, update.shape)]
    if update.info.rank != source.info.rank or call[2].shape != (len(room),) or any(spare < 0 for spare in room):
        raise ShapeError(f"an update of shape {update.shape} and starts {call[2].shape} do not fit {source.shape}")
    depth = max((axis + 1 for axis, spare in enumerate(room) if spare != 0), default=0)
    if depth == 0:
        return update
    starts = emit.slice(emit.cast(call.indices(2), DataType.S64), {0: slice(0, depth)})
    starts = emit.binary(BinaryKind.MAX, emit.binary(BinaryKind.MIN, starts, emit.sizes(room[:depth])), 0)
    grid = update.shape[:depth]
    ramps = (emit.reshape(emit.indices(size), (size, *[1] * (depth - axis))) for axis, size in enumerate(grid))
    places = emit.concatenate([emit.broadcast(ramp, (*grid, 1)) for ramp in ramps], depth)
    return emit(ops.ScatterND(), source, emit.add(places, starts), update)


def _count_segments(call: Call) -> list[Value]:
    with_none = call.emit(ops.Pad(((1, 0),), value=-1), call.indices(1))
    return [call.emit.add(call.emit.reduce(ReduceKind.MAX, with_none, [0]), 1)]


@rule("SEGMENT_SUM", 2, survey=Survey(_count_segments, 1))
def sum_segments(call: Call) -> Value:
    return _reduce_segments(BinaryKind.ADD, call, call.findings[0])


def _reduce_unsorted_segments(kind: BinaryKind, call: Call) -> Value:
    return _reduce_segments(kind, call, call[2])


def _reduce_segments(kind: BinaryKind, call: Call, segment_count: Value) -> Value:
    emit, data, segments = call.emit, call[0], call.indices(1)
    (count,) = free_sizes(segment_count, "the number of segments", 1)
    if count < 0:
        raise ArgumentError(f"the number of segments is {count}")
    if kind in (BinaryKind.ADD, BinaryKind.MUL):
        neutral: float = kind is BinaryKind.MUL
    else:
        extremes = np.finfo(data.info.dtype) if data.data_type.is_float else np.iinfo(data.info.dtype)
        neutral = extremes.min if kind is BinaryKind.MAX else extremes.max
    # A spare row in front takes the data whose segment is negative.
    start = emit.broadcast(emit.like(neutral, data), (count + 1, *data.shape[segments.info.rank :]))
    rows = emit.add(emit.binary(BinaryKind.MAX, emit.cast(segments, DataType.S64), -1), 1)
    return emit.slice(emit(ops.ScatterND(kind), start, emit.unsqueeze(rows, [-1]), data), {0: slice(1, count + 1)})


for _name, _kind in _SEGMENT_REDUCTIONS.items():
    rule(f"UNSORTED_SEGMENT_{_name}", 3)(functools.partial(_reduce_unsorted_segments, _kind))


def _find_non_zero(call: Call) -> tuple[Value, ...]:
    return call.emit.several(ops.NonZero(zero_fill=False), call.emit.as_stored(call[0]))


@rule("WHERE", 1, survey=Survey(_find_non_zero, 2))
def where(call: Call) -> Value:
    padded, count = call.findings
    return call.emit.swap_last_axes(call.emit.slice(padded, {1: slice(0, free_sizes(count, "the count", 1)[0])}))


def _find_distinct(call: Call) -> tuple[Value, ...]:
    shape_of(call[0], 1)
    return call.emit.several(Unique(), call.emit.unsqueeze(call[0], [1]))


@rule("UNIQUE", 1, survey=Survey(_find_distinct, 4))
def unique(call: Call) -> tuple[Value, Value]:
    emit, (firsts, places, _, count) = call.emit, call.findings
    firsts = emit.slice(firsts, {0: slice(0, free_sizes(count, "the count", 1)[0])})
    return emit.gather(call[0], firsts, 0), emit.cast(places, call.operator.outputs[-1].data_type or DataType.S32)


@rule("DILATE", 3)
def dilate(call: Call) -> Value:
    emit, result = call.emit, call.emit.as_stored(call[0])
    for axis, step in enumerate(call.integers(1, result.info.rank)):
        if step < 1:
            raise ArgumentError(f"a dilation must be at least 1, not {step}")
        before, size, after = result.shape[:axis], result.shape[axis], result.shape[axis + 1 :]
        if step > 1 and size > 1:
            gaps = emit.broadcast(call.stored_scalar(2), (*before, size, step - 1, *after))
            spread = emit.concatenate([emit.unsqueeze(result, [axis + 1]), gaps], axis + 1)
            spread = emit.reshape(spread, (*before, size * step, *after))
            result = emit.slice(spread, {axis: slice(0, (size - 1) * step + 1)})
    return result
