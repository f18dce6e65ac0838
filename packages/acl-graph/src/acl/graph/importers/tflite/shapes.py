"""Operators that change or report a tensor's shape, or rearrange all of it."""

from __future__ import annotations

import math

from acl.core import ArgumentError, DataType, LimitError, ModelError, ShapeError, Value, limits, ops
from acl.core.geometry import ceil_div, checked_extent
from acl.core.ops.base import broadcast as broadcast_shapes

from ..operands import axis_of, listed_shape, scalar
from .rules import Call, rule, shape_of


@rule("RESHAPE", 2, "Reshape")
def reshape(call: Call) -> Value:
    source, given = call[0], call.optional(1)
    if given is not None and given.info.rank == 1 and given.data_type in (DataType.S32, DataType.S64):
        return call.emit.reshape_to_fit(source, listed_shape(given))
    shape = call.options["NewShape"] or call.operator.outputs[0].shape
    if len(shape) > limits.MAX_RANK:
        raise LimitError(f"the new shape has {len(shape)} axes; the limit is {limits.MAX_RANK}")
    is_scalar = shape == (0,) and source.info.size == 1  # as the first converters wrote one
    return call.emit.reshape_to_fit(source, () if is_scalar else shape)


@rule("SQUEEZE", 1, "Squeeze")
def squeeze(call: Call) -> Value:
    return call.emit.squeeze(
        call[0], sorted({axis_of(axis, call[0].info.rank) for axis in call.options["SqueezeDims"]})
    )


@rule("EXPAND_DIMS", 2)
def expand_dims(call: Call) -> Value:
    return call.emit.unsqueeze(call[0], call.integers(1, 1))


@rule("TRANSPOSE", 2)
def transpose(call: Call) -> Value:
    rank = call[0].info.rank
    return call.emit.transpose(call[0], (axis_of(axis, rank) for axis in call.integers(1, rank)))


@rule("SHAPE", 1)
def report_shape(call: Call) -> Value:
    if call.output_type not in (DataType.S32, DataType.S64):
        raise ModelError(f"a shape is INT32 or INT64, not {call.output_type.name}")
    return call.emit.sizes(call[0].shape, call.output_type)


@rule("RANK", 1)
def report_rank(call: Call) -> Value:
    return call.emit.constant(call[0].info.rank, DataType.S32)


@rule("BROADCAST_ARGS", 2)
def common_shape(call: Call) -> Value:
    return call.emit.sizes(broadcast_shapes(listed_shape(call[0]), listed_shape(call[1])), call[0].data_type)


@rule("ZEROS_LIKE", 1)
def zeros_like(call: Call) -> Value:
    return call.emit.broadcast(call.zero(call[0]), call[0].shape)


@rule("RANGE", 3)
def count_through(call: Call) -> Value:
    is_float = call[0].data_type.is_float
    start, limit, step = (scalar(call[at], f"input {at}") if is_float else call.sizes(at, 1)[0] for at in range(3))
    if not (start <= limit if step > 0 else step < 0 and start >= limit):
        raise ArgumentError(f"steps of {step} do not lead from {start} to {limit}")
    if is_float:
        real = call[0].info.dtype.type
        count = math.ceil((real(limit) - real(start)) / real(step))
    else:
        count = ceil_div(limit - start, step) if step > 0 else ceil_div(start - limit, -step)
    return call.emit(ops.Range(count), call[0], call[2])


@rule("BROADCAST_TO", 2)
def broadcast(call: Call) -> Value:
    return call.emit.broadcast(call[0], listed_shape(call[1]))


@rule("FILL", 2)
def fill(call: Call) -> Value:
    return call.emit.broadcast(call.emit.reshape(call[1], ()), listed_shape(call[0]))


@rule("TILE", 2)
def tile(call: Call) -> Value:
    return call.emit.tile(call[0], call.sizes(1, call[0].info.rank))


@rule("DEPTH_TO_SPACE", 1, "DepthToSpace")
def depth_to_space(call: Call) -> Value:
    batch, height, width, channels = shape_of(call[0], 4)
    block = checked_extent("the block size", call.options["BlockSize"], 1)
    depth = _divide(call[0], channels, block * block)
    swapped = _permute(call, call[0], (batch * height, width, block, block * depth), (0, 2, 1, 3))
    return call.emit.reshape(swapped, (batch, height * block, width * block, depth))


@rule("SPACE_TO_DEPTH", 1, "SpaceToDepth")
def space_to_depth(call: Call) -> Value:
    batch, height, width, channels = shape_of(call[0], 4)
    block = checked_extent("the block size", call.options["BlockSize"], 1)
    rows, columns = _divide(call[0], height, block), _divide(call[0], width, block)
    swapped = _permute(call, call[0], (batch * rows, block, columns, block * channels), (0, 2, 1, 3))
    return call.emit.reshape(swapped, (batch, rows, columns, block * block * channels))


@rule("SPACE_TO_BATCH_ND", 3)
def space_to_batch(call: Call) -> Value:
    blocks = _blocks(call)
    count = len(blocks)
    padded = call.emit(ops.Pad(((0, 0), *call.pairs(2, count), *[(0, 0)] * (call[0].info.rank - 1 - count))), call[0])
    batch, rest = padded.shape[0], padded.shape[1 + count :]
    sizes = [_divide(padded, size, block) for size, block in zip(padded.shape[1:], blocks)]
    split = (batch, *(extent for pair in zip(sizes, blocks) for extent in pair), math.prod(rest))
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
    return call.emit.reshape(_permute(call, padded, split, order), (batch * math.prod(blocks), *sizes, *rest))


@rule("BATCH_TO_SPACE_ND", 3)
def batch_to_space(call: Call) -> Value:
    source, blocks = call[0], _blocks(call)
    count = len(blocks)
    batch = _divide(source, source.shape[0], math.prod(blocks))
    sizes, rest = source.shape[1 : 1 + count], source.shape[1 + count :]
    order = (count, *(axis for block in range(count) for axis in (count + 1 + block, block)), 2 * count + 1)
    merged = _permute(call, source, (*blocks, batch, *sizes, math.prod(rest)), order)
    whole = call.emit.reshape(merged, (batch, *(size * block for size, block in zip(sizes, blocks)), *rest))
    crops = ((0, 0), *call.pairs(2, count), *[(0, 0)] * len(rest))
    if any(min(crop) < 0 or sum(crop) > size for crop, size in zip(crops, whole.shape)):
        raise ArgumentError(f"crops {crops} do not fit shape {whole.shape}")
    cuts = {axis: slice(crop[0], whole.shape[axis] - crop[1]) for axis, crop in enumerate(crops) if any(crop)}
    return call.emit.slice(whole, cuts)


def _blocks(call: Call) -> list[int]:
    blocks = [checked_extent("a block size", block, 1) for block in listed_shape(call[1])]
    if len(blocks) >= call[0].info.rank:
        raise ShapeError(f"blocks of {blocks} do not fit shape {call[0].shape}")
    return blocks


def _divide(source: Value, size: int, block: int) -> int:
    if size % block:
        raise ShapeError(f"the extent {size} of shape {source.shape} does not divide into blocks of {block}")
    return size // block


def _permute(call: Call, source: Value, shape: tuple[int, ...], order: tuple[int, ...]) -> Value:
    return call.emit.transpose(call.emit.reshape(source, shape), order)
