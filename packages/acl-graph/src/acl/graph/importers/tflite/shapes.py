"""Operators that change or report a tensor's shape, or rearrange all of it."""

from __future__ import annotations

import math

import numpy as np

from acl.core import ArgumentError, DataType, DataTypeError, LimitError, ShapeError, Value, limits, ops
from acl.core.geometry import checked_extent

from .rules import Call, axis_of, rule, shape_of


@rule("RESHAPE", 2, "ReshapeOptions", "NewShape")
def reshape(call: Call) -> Value:
    source, given = call[0], call.optional(1)
    if given is not None and given.info.rank == 1 and given.data_type in (DataType.S32, DataType.S64):
        shape = call.integers(1)
    else:
        shape = list(call.options["NewShape"] or call.operator.outputs[0].shape)
        if shape == [0] and source.info.size == 1:  # how the first converters wrote a scalar
            shape = []
        if len(shape) > limits.MAX_RANK:
            raise LimitError(f"the new shape has {len(shape)} axes; the limit is {limits.MAX_RANK}")
    if shape.count(-1) == 1:
        others = -math.prod(shape)
        if others <= 0 or source.info.size % others:
            raise ShapeError(f"shape {source.shape} cannot be reshaped to {tuple(shape)}")
        shape[shape.index(-1)] = source.info.size // others
    return call.reshape(source, shape)


@rule("SQUEEZE", 1, "SqueezeOptions", "SqueezeDims")
def squeeze(call: Call) -> Value:
    shape = call[0].shape
    axes = {axis_of(axis, len(shape)) for axis in call.options["SqueezeDims"]}
    if any(shape[axis] != 1 for axis in axes):
        raise ShapeError(f"axes {sorted(axes)} of shape {shape} are not all of size 1")
    return call.reshape(call[0], (size for axis, size in enumerate(shape) if (axis not in axes if axes else size != 1)))


@rule("EXPAND_DIMS", 2)
def expand_dims(call: Call) -> Value:
    return with_new_axis(call, call[0], axis_of(call.integers(1, 1)[0], call[0].info.rank + 1))


def with_new_axis(call: Call, value: Value, axis: int) -> Value:
    return call.reshape(value, (*value.shape[:axis], 1, *value.shape[axis:]))


@rule("TRANSPOSE", 2)
def transpose(call: Call) -> Value:
    rank = call[0].info.rank
    return call.add(ops.Transpose(tuple(axis_of(axis, rank) for axis in call.integers(1, rank))), call[0])


@rule("SHAPE", 1)
def report_shape(call: Call) -> Value:
    if call.output_type not in (DataType.S32, DataType.S64):
        raise DataTypeError(f"a shape is INT32 or INT64, not {call.output_type.name}")
    return call.constant(np.array(call[0].shape, call.output_type.dtype))


@rule("BROADCAST_TO", 2)
def broadcast(call: Call) -> Value:
    return call.add(ops.Broadcast(tuple(call.integers(1))), call[0])


@rule("FILL", 2)
def fill(call: Call) -> Value:
    return call.add(ops.Broadcast(tuple(call.integers(0))), call.reshape(call[1], ()))


@rule("TILE", 2)
def tile(call: Call) -> Value:
    result = call[0]
    for axis, count in enumerate(call.integers(1, result.info.rank)):
        if count != 1:
            before, (size, *after) = result.shape[:axis], result.shape[axis:]
            rows, columns = math.prod(before), size * math.prod(after)
            copies = call.add(ops.Broadcast((rows, count, columns)), call.reshape(result, (rows, 1, columns)))
            result = call.reshape(copies, (*before, count * size, *after))
    return result


@rule("DEPTH_TO_SPACE", 1, "DepthToSpaceOptions", "BlockSize")
def depth_to_space(call: Call) -> Value:
    batch, height, width, channels = shape_of(call[0], 4)
    block = checked_extent("the block size", call.options["BlockSize"], 1)
    depth = _divide(call[0], channels, block * block)
    swapped = _permute(call, call[0], (batch * height, width, block, block * depth), (0, 2, 1, 3))
    return call.reshape(swapped, (batch, height * block, width * block, depth))


@rule("SPACE_TO_DEPTH", 1, "SpaceToDepthOptions", "BlockSize")
def space_to_depth(call: Call) -> Value:
    batch, height, width, channels = shape_of(call[0], 4)
    block = checked_extent("the block size", call.options["BlockSize"], 1)
    rows, columns = _divide(call[0], height, block), _divide(call[0], width, block)
    swapped = _permute(call, call[0], (batch * rows, block, columns, block * channels), (0, 2, 1, 3))
    return call.reshape(swapped, (batch, rows, columns, block * block * channels))


@rule("SPACE_TO_BATCH_ND", 3)
def space_to_batch(call: Call) -> Value:
    blocks = _blocks(call)
    count = len(blocks)
    padded = call.add(ops.Pad(((0, 0), *call.pairs(2, count), *[(0, 0)] * (call[0].info.rank - 1 - count))), call[0])
    batch, rest = padded.shape[0], padded.shape[1 + count :]
    sizes = [_divide(padded, size, block) for size, block in zip(padded.shape[1:], blocks)]
    split = (batch, *(extent for pair in zip(sizes, blocks) for extent in pair), math.prod(rest))
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
    return call.reshape(_permute(call, padded, split, order), (batch * math.prod(blocks), *sizes, *rest))


@rule("BATCH_TO_SPACE_ND", 3)
def batch_to_space(call: Call) -> Value:
    source, blocks = call[0], _blocks(call)
    count = len(blocks)
    batch = _divide(source, source.shape[0], math.prod(blocks))
    sizes, rest = source.shape[1 : 1 + count], source.shape[1 + count :]
    order = (count, *(axis for block in range(count) for axis in (count + 1 + block, block)), 2 * count + 1)
    merged = _permute(call, source, (*blocks, batch, *sizes, math.prod(rest)), order)
    whole = call.reshape(merged, (batch, *(size * block for size, block in zip(sizes, blocks)), *rest))
    crops = ((0, 0), *call.pairs(2, count), *[(0, 0)] * len(rest))
    if any(min(crop) < 0 or sum(crop) > size for crop, size in zip(crops, whole.shape)):
        raise ArgumentError(f"crops {crops} do not fit shape {whole.shape}")
    ranges = tuple(range(before, size - after) for (before, after), size in zip(crops, whole.shape))
    return call.add(ops.Slice(ranges), whole)


def _blocks(call: Call) -> list[int]:
    blocks = [checked_extent("a block size", block, 1) for block in call.integers(1)]
    if len(blocks) >= call[0].info.rank:
        raise ShapeError(f"blocks of {blocks} do not fit shape {call[0].shape}")
    return blocks


def _divide(source: Value, size: int, block: int) -> int:
    if size % block:
        raise ShapeError(f"the extent {size} of shape {source.shape} does not divide into blocks of {block}")
    return size // block


def _permute(call: Call, source: Value, shape: tuple[int, ...], order: tuple[int, ...]) -> Value:
    return call.add(ops.Transpose(order), call.reshape(source, shape))
