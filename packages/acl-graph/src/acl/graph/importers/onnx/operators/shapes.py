"""Operators that read shapes, make tensors from them, or rearrange elements."""

from __future__ import annotations

import math

from acl.core import (
    ActivationFunction,
    DataType,
    LimitError,
    ModelError,
    PaddingMode,
    ShapeError,
    TensorInfo,
    Value,
    ops,
)
from acl.core.geometry import ceil_div, checked_extent
from acl.core.ops.base import broadcast, require_rank
from acl.core.sizes import surely_equal

from ...emitter import Emitter
from ...operands import (
    Ints,
    axes_of,
    axis_of,
    free_sizes,
    integers,
    listed_shape,
    require_choice,
    require_length,
    require_one_type,
    scalar,
)
from .table import operator

MAX_RANGE_ELEMENTS = 2**26


@operator("Shape")
def shape_of(emit: Emitter, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return emit.sizes(x.shape[start:end])


@operator("Size")
def size_of(emit: Emitter, x: Value) -> Value:
    return emit.sizes(x.info.size)


@operator("ConstantOfShape")
def constant_of_shape(emit: Emitter, shape: Value, *, value: Value | None = None) -> Value:
    element = emit.constant(0, DataType.F32) if value is None else emit.reshape(value, ())
    return emit.broadcast(element, listed_shape(shape))


@operator("Range")
def arange(emit: Emitter, start: Value, limit: Value, delta: Value, *, stash_type: int = 1) -> Value:
    require_choice("stash_type", stash_type, (1, 11))  # steps are taken in float64
    require_one_type(start, limit, delta)
    count = _range_length(emit, start, limit, scalar(delta, "delta"))
    if count > MAX_RANGE_ELEMENTS:
        raise LimitError(f"a range of {count} elements exceeds the limit of {MAX_RANGE_ELEMENTS}")
    return emit(ops.Range(count), start, delta)


def _range_length(emit: Emitter, start: Value, limit: Value, step: float) -> int:
    if not start.data_type.is_float:
        first, end = (free_sizes(value, "an end of the range", 1)[0] for value in (start, limit))
    elif start.data_type is DataType.F32 and limit.constant is None and (scalar(start, "start"), step) == (0, 1):
        return max(0, *free_sizes(emit.cast(emit.apply(ActivationFunction.CEIL, limit), DataType.S64), "the limit", 1))
    else:
        first, end = scalar(start, "start"), scalar(limit, "limit")
    if step == 0 or (start.data_type.is_float and not all(map(math.isfinite, (first, end, step)))):
        raise ModelError(f"there is no range from {first} to {end} in steps of {step}")
    distance = max(0, end - first if step > 0 else first - end)
    return math.ceil(distance / abs(step)) if start.data_type.is_float else ceil_div(distance, abs(int(step)))


@operator("Reshape", since=5)
def reshape(emit: Emitter, x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    copied = () if allowzero else x.shape
    sizes = (
        copied[axis] if size == 0 and axis < len(copied) else size for axis, size in enumerate(listed_shape(shape))
    )
    return emit.reshape_to_fit(x, sizes)


@operator("Flatten")
def flatten(emit: Emitter, x: Value, *, axis: int = 1) -> Value:
    axis = axis if axis == x.info.rank else axis_of(axis, x.info.rank)
    return emit.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@operator("Squeeze")
def squeeze_by_attribute(emit: Emitter, x: Value, *, axes: Ints = ()) -> Value:
    return emit.squeeze(x, axes)


@operator("Squeeze", since=13)
def squeeze(emit: Emitter, x: Value, axes: Value | None = None) -> Value:
    return emit.squeeze(x, () if axes is None else integers(axes, "the axes"))


@operator("Unsqueeze")
def unsqueeze_by_attribute(emit: Emitter, x: Value, *, axes: Ints) -> Value:
    return emit.unsqueeze(x, axes)


@operator("Unsqueeze", since=13)
def unsqueeze(emit: Emitter, x: Value, axes: Value) -> Value:
    return emit.unsqueeze(x, integers(axes, "the axes"))


@operator("Transpose")
def transpose(emit: Emitter, x: Value, *, perm: Ints = ()) -> Value:
    return emit.transpose(x, axes_of(perm, x.info.rank) or reversed(range(x.info.rank)))


@operator("Expand")
def expand(emit: Emitter, x: Value, shape: Value) -> Value:
    return emit.broadcast(x, broadcast(x.shape, TensorInfo(listed_shape(shape)).shape))


@operator("Tile", since=6)
def tile(emit: Emitter, x: Value, repeats: Value) -> Value:
    return emit.tile(x, free_sizes(repeats, f"for input {x.shape}, the repeats", x.info.rank))


@operator("Concat")
def concatenate(emit: Emitter, first: Value, *rest: Value, axis: int) -> Value:
    return emit.concatenate((first, *rest), axis_of(axis, first.info.rank))


@operator("Split")
def split_by_attribute(emit: Emitter, x: Value, *, axis: int = 0, split: Ints = ()) -> list[Value]:
    axis = axis_of(axis, x.info.rank)
    sizes = split or (x.shape[axis] // len(emit.outputs),) * len(emit.outputs)
    _require_parts(emit, len(sizes))
    return emit.split(x, axis, sizes)


@operator("Split", since=13)
def split(
    emit: Emitter, x: Value, sizes: Value | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> list[Value]:
    listed = () if sizes is None else free_sizes(sizes, "the sizes")
    if num_outputs is not None:
        if listed:
            raise ModelError("it has both sizes and num_outputs")
        _require_parts(emit, num_outputs)
        total = x.shape[axis_of(axis, x.info.rank)]
        part = ceil_div(total, num_outputs)
        listed = tuple(max(0, min(part, total - index * part)) for index in range(num_outputs))
    return split_by_attribute(emit, x, axis=axis, split=listed)


def _require_parts(emit: Emitter, count: int) -> None:
    """A part may go to an empty name."""
    if not emit.output_count <= count <= len(emit.outputs):
        raise ModelError(f"it splits into {count} parts, but has {len(emit.outputs)} outputs")


@operator("Pad", since=2)
def pad_by_attributes(emit: Emitter, x: Value, *, pads: Ints, mode: str = "constant", value: float = 0.0) -> Value:
    return _pad(emit, x, tuple(range(x.info.rank)), pads, mode, value)


@operator("Pad", since=11)
def pad(
    emit: Emitter,
    x: Value,
    pads: Value,
    fill: Value | None = None,
    axes: Value | None = None,
    *,
    mode: str = "constant",
) -> Value:
    padded = axes_of(range(x.info.rank) if axes is None else integers(axes, "the axes"), x.info.rank)
    value = 0 if fill is None or fill.info.size == 0 else scalar(fill, "the constant value")
    return _pad(emit, x, padded, free_sizes(pads, "the pads"), mode, value)


def _pad(emit: Emitter, x: Value, axes: Ints, pads: Ints, mode: str, value: float) -> Value:
    require_choice("mode", mode, ("constant", "edge", "reflect", "wrap"))
    require_length(pads, 2 * len(axes), f"for input {x.shape}, the pads")
    padding, cuts = [(0, 0)] * x.info.rank, {}
    for axis, before, after in zip(axes, pads, pads[len(axes) :]):
        if before >= 0 and after >= 0:
            padding[axis] = before, after
            continue
        size = x.shape[axis] + before + after
        if size < 0:
            raise ShapeError(f"the pads {pads} crop more than the input of shape {x.shape} has")
        first, kept = max(0, -before), max(0, x.shape[axis] + min(0, before) + min(0, after))
        leading = min(size, max(0, before))  # a crop that passes the far edge eats into the padding there
        cuts[axis], padding[axis] = (
            slice(first, first + kept) if kept else slice(0, 0),
            (leading, size - leading - kept),
        )
    x = emit.slice(x, cuts)
    return (
        emit(ops.Pad(tuple(padding), PaddingMode(mode), value), x)
        if not surely_equal(padding, [(0, 0)] * x.info.rank)
        else x
    )


@operator("CenterCropPad", since=18)
def center_crop_pad(emit: Emitter, x: Value, shape: Value, *, axes: Ints = ()) -> Value:
    axes = axes_of(axes or range(x.info.rank), x.info.rank)
    gains = [size - x.shape[axis] for axis, size in zip(axes, free_sizes(shape, "the shape", len(axes)))]
    before = [gain // 2 if gain > 0 else -(-gain // 2) for gain in gains]
    return _pad(emit, x, axes, (*before, *(gain - first for gain, first in zip(gains, before))), "constant", 0)


@operator("DepthToSpace")
def depth_to_space(emit: Emitter, x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    batch, channels, height, width = _block_image(x, blocksize, mode)
    depth, block = channels // blocksize**2, (blocksize, blocksize)
    if channels % blocksize**2:
        raise ShapeError(f"the channels of input {x.shape} do not divide into blocks of {block}")
    split, order = ((*block, depth), (0, 1, 3, 2, 4, 5)) if mode == "DCR" else ((depth, *block), (0, 1, 4, 2, 5, 3))
    blocks = emit.transpose(emit.reshape(emit.channels_last(x), (batch, height, width, *split)), order)
    return emit.channels_first(emit.reshape(blocks, (batch, height * blocksize, width * blocksize, depth)))


@operator("SpaceToDepth")
def space_to_depth(emit: Emitter, x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    batch, channels, height, width = _block_image(x, blocksize, mode)
    if height % blocksize or width % blocksize:
        raise ShapeError(f"input {x.shape} does not divide into blocks of {blocksize} pixels")
    rows, columns = height // blocksize, width // blocksize
    blocks = emit.reshape(emit.channels_last(x), (batch, rows, blocksize, columns, blocksize, channels))
    stacked = emit.transpose(blocks, (0, 1, 3, 2, 4, 5) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return emit.channels_first(emit.reshape(stacked, (batch, rows, columns, channels * blocksize**2)))


def _block_image(x: Value, blocksize: int, mode: str) -> Ints:
    require_choice("mode", mode, ("DCR", "CRD"))
    require_rank(x.info, 4, "the input")
    checked_extent("blocksize", blocksize, 1)
    return x.shape
