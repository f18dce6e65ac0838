"""Operators that put windows back in their places, or read them from places that the data gives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from acl.core import ActivationFunction, ActivationInfo, DataType, ShapeError, Value, ops
from acl.core.geometry import checked_extent, window_count

from ...emitter import Emitter
from ...operands import Ints, integers, listed_shape, require_least_rank, require_one_type
from .table import operator
from .windows import Axis, axes_over, kernel_of, window_axes


@operator("MaxUnpool", since=9)
def max_unpool(
    emit: Emitter,
    x: Value,
    indices: Value,
    output_shape: Value | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = window_axes(x, kernel_shape, strides, (), pads, "NOTSET")
    if indices.shape != x.shape:
        raise ShapeError(f"indices {indices.shape} do not fit input {x.shape}")
    sizes = [(size - 1) * axis.stride - sum(axis.padding) + axis.kernel for size, axis in zip(x.shape[2:], axes)]
    output = x.info.with_shape(listed_shape(output_shape) if output_shape else (*x.shape[:2], *sizes))
    if output.rank != x.info.rank:
        raise ShapeError(f"output_shape {output.shape} does not fit input {x.shape}")
    zeros = emit.broadcast(emit.like(0, x), (output.size,))
    flat = (emit.reshape(each, (x.info.size,)) for each in (indices, x))
    return emit.reshape(emit(ops.ScatterElements(0), zeros, *flat), output.shape)


@operator("Col2Im", since=18)
def col2im(
    emit: Emitter,
    x: Value,
    image_shape: Value,
    block_shape: Value,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    sizes, kernel = listed_shape(image_shape), integers(block_shape, "block_shape")
    axes = axes_over(sizes, kernel, strides, dilations, pads, "NOTSET")
    counts, taps = _window_counts(sizes, axes), math.prod(kernel)
    if x.info.rank != 3 or x.shape[1] % taps or x.shape[2] != math.prod(counts):
        raise ShapeError(f"input {x.shape} does not hold {counts} blocks of shape {kernel} for each channel")
    padded = [size + sum(axis.padding) for size, axis in zip(sizes, axes)]
    places = emit.constant(0)
    for index, size in enumerate(padded):
        places = emit.add(emit.multiply(places, size), _coordinates(emit, axes, counts, index))
    batch, channels = x.shape[0], x.shape[1] // taps
    blocks = emit.transpose(emit.reshape(x, (batch * channels, taps * x.shape[2])), (1, 0))
    zeros = emit.broadcast(emit.like(0, x), (math.prod(padded), batch * channels))
    sums = emit(ops.ScatterND(ops.BinaryKind.ADD), zeros, emit.reshape(places, (blocks.shape[0], 1)), blocks)
    images = emit.reshape(emit.transpose(sums, (1, 0)), (batch, channels, *padded))
    cuts = [slice(axis.padding[0], axis.padding[0] + size) for size, axis in zip(sizes, axes)]
    return emit.slice(images, dict(enumerate(cuts, 2)))


@operator("DeformConv", since=19)
def deform_conv(
    emit: Emitter,
    x: Value,
    weights: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """Each tap is interpolated between its neighbours, and a pointwise convolution then sums taps and channels."""
    require_least_rank(x, 3)
    require_one_type(*filter(None, (x, weights, offsets, bias, mask)))
    axes = window_axes(x, kernel_of(x, weights, kernel_shape), strides, dilations, pads, "NOTSET")
    (batch, channels, *sizes), rank, taps = x.shape, len(axes), math.prod(weights.shape[2:])
    counts, sets = _window_counts(sizes, axes), checked_extent("offset_group", offset_group, 1)
    if channels % sets or weights.shape[1] * group != channels:
        raise ShapeError(f"input {x.shape} does not fit weights {weights.shape}, group={group}, offset_group={sets}")
    for name, given, each in ("offsets", offsets, rank), ("mask", mask, 1):
        if given is not None and given.shape != (wanted := (batch, sets * taps * each, *counts)):
            raise ShapeError(f"the {name} must have shape {wanted}, not {given.shape}")
    pixels, depth = math.prod(counts), channels // sets

    def by_pixel(value: Value) -> Value:
        return emit.swap_last_axes(emit.reshape(emit.cast(value, DataType.F32), (batch * sets, taps, pixels)))

    shifts, neighbours = emit.reshape(offsets, (batch * sets * taps, rank, pixels)), []
    for index, (size, axis) in enumerate(zip(sizes, axes)):
        regular = emit.broadcast(_coordinates(emit, axes, counts, index), (*weights.shape[2:], *counts))
        regular = emit.subtract(emit.swap_last_axes(emit.reshape(regular, (taps, pixels))), axis.padding[0])
        moved = emit.add(by_pixel(emit.slice(shifts, {1: slice(index, index + 1)})), emit.cast(regular, DataType.F32))
        neighbours.append(_neighbours(emit, moved, size))
    images = emit.channels_last(emit.reshape(emit.cast(x, DataType.F32), (batch * sets, depth, *sizes)))
    bordered = emit(ops.Pad(((0, 0), *[(1, 1)] * rank, (0, 0))), images)
    table, total = emit.reshape(bordered, (batch * sets, math.prod(bordered.shape[1:-1]), depth)), None
    for corner in itertools.product(*neighbours):
        place, share = corner[0]
        for size, (coordinate, factor) in zip(sizes[1:], corner[1:]):
            place, share = emit.add(emit.multiply(place, size + 2), coordinate), emit.multiply(share, factor)
        share = emit.multiply(share, by_pixel(mask)) if mask else share
        term = emit.multiply(emit(ops.Gather(1, batch_axes=1), table, place), emit.unsqueeze(share, [3]))
        total = emit.add(total, term) if total else term
    assert total is not None
    columns = emit.transpose(emit.reshape(total, (batch, sets, pixels, taps, depth)), (0, 2, 3, 1, 4))
    columns = emit.transpose(emit.reshape(columns, (batch * pixels, taps, group, channels // group)), (0, 2, 1, 3))
    columns = emit.cast(emit.reshape(columns, (batch, pixels, 1, taps * channels)), x.data_type)
    filters = emit.reshape(emit.channels_last(weights), (weights.shape[0], 1, 1, taps * weights.shape[1]))
    result = emit(ops.Conv2D(groups=group), columns, filters, bias)
    return emit.channels_first(emit.reshape(result, (batch, *counts, weights.shape[0])))


def _neighbours(emit: Emitter, positions: Value, size: int) -> list[tuple[Value, Value]]:
    """The two places around each position, in an axis with a border of one element, and their shares."""
    positions = emit.binary(ops.BinaryKind.MIN, emit.apply(ActivationInfo.clamp(-1), positions), size)
    below = emit.apply(ActivationFunction.FLOOR, positions)
    share = emit.subtract(positions, below)
    first = emit.binary(ops.BinaryKind.MAX, emit.add(emit.cast(below, DataType.S32), 1), 0)  # also where it is NaN
    second = emit.binary(ops.BinaryKind.MIN, emit.add(first, 1), size + 1)
    return [(first, emit.apply(ActivationInfo.linear(-1, 1), share)), (second, share)]


def _window_counts(sizes: Sequence[int], axes: Sequence[Axis]) -> Ints:
    for side in (side for axis in axes for side in axis.padding):
        checked_extent("pads", side, 0)
    return tuple(
        window_count(size, axis.kernel, axis.stride, axis.padding, axis.dilation) for size, axis in zip(sizes, axes)
    )


def _coordinates(emit: Emitter, axes: Sequence[Axis], counts: Ints, index: int) -> Value:
    """Where the taps lie along one padded axis. It broadcasts to (*kernel, *counts)."""
    axis, ones = axes[index], [1] * (len(axes) - index - 1)
    taps = emit.constant((np.arange(axis.kernel) * axis.dilation).reshape(-1, *ones, *[1] * len(axes)))
    starts = emit.multiply(emit.indices(counts[index]), axis.stride)
    return emit.add(taps, emit.reshape(starts, (counts[index], *ones)))
