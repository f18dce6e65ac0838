"""Pooling of images, and its reverse."""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Unpack

import numpy as np

from .. import ops
from ..errors import ArgumentError, ShapeError
from ..geometry import DimensionRoundingType, PadStrideInfo, Pair, ceil_div
from ..ir.program import Value
from ..ops import PoolingType
from ..ops.base import require_real
from ..types import Array, DataLayout, DataType, Shape, TensorInfo
from .arguments import PairLike, expect, member, pair
from .function import Configure, Function, Validate
from .indexing import index_source, zeros
from .infos import PoolingLayerInfo
from .layer import Layer, Operand, Options, known_info
from .terms import Term


class Pooled(enum.Enum):
    """What a layer takes of each window. `PoolingType` has only those that are operators."""

    MAX = "max"
    AVG = "avg"
    L2 = "l2"

    @classmethod
    def of(cls, pool_type: PoolingType | str) -> Pooled:
        return member(pool_type.value if isinstance(pool_type, PoolingType) else pool_type, cls, "pool_type")

    @property
    def by(self) -> PoolingType:
        return PoolingType.MAX if self is Pooled.MAX else PoolingType.AVG


def pooling(
    layer: Layer,
    src: Operand,
    dst: Operand | None,
    pool_info: PoolingLayerInfo,
    indices: Operand | None = None,
    *,
    dilation: PairLike = 1,
    **options: Unpack[Options],
) -> None:
    image = layer.image("src", src)
    kind, op = _windows(pool_info, (image.shape[1], image.shape[2]), dilation)
    if kind is Pooled.L2:
        require_real(image.info)
        result = layer.like(root_mean_square(Term.real(layer, image), partial(layer.add, op)), image, dst)
    else:
        quantization = layer.quantization(dst, image) if kind is Pooled.AVG else None
        result = layer.add(op.changed(quantization=quantization), image)
    layer.store_image(result, dst)
    if indices is not None:
        if kind is not Pooled.MAX:
            raise ArgumentError("only max pooling has indices")
        layer.store_indices(_places_of_maxima(layer, op, image), indices, "indices")


class PoolingLayer(Function):
    """The maximum, the average or the root of the mean square (L2) of each window.

    `indices` gets the place of each first maximum among the elements of its image, counted in the source's layout.
    """

    validate = Validate(pooling)
    configure = Configure(pooling)


def unpooling(
    layer: Layer,
    src: Operand,
    indices: Operand,
    dst: Operand | None,
    pool_info: PoolingLayerInfo,
    **options: Unpack[Options],
) -> None:
    source, places, wanted = layer.source("src", src), index_source(layer, indices), known_info(dst)
    batch, *sides, channels = layer.channels_last(source).shape
    if places.shape != source.shape:
        raise ShapeError(f"the indices must have the shape of src, not {places.shape}")
    if wanted is not None and wanted.rank == 4:
        height, width = wanted.shape[2:] if layer.layout is DataLayout.NCHW else wanted.shape[1:3]
    elif expect(pool_info, PoolingLayerInfo, "pool_info").pool_size is None:
        raise ArgumentError("the result's size is unknown: give dst an info with 4 axes, or pool_info a size")
    else:
        op = _windows(pool_info, (1, 1), 1)[1]
        height, width = (
            (side - 1) * stride + kernel - sum(padding)
            for side, stride, kernel, padding in zip(sides, op.stride, op.kernel, op.padding)
        )
    kind, op = _windows(pool_info, (height, width), 1)
    if kind is not Pooled.MAX:
        raise ArgumentError("only max pooling can be reversed")
    if list(op.infer([TensorInfo((batch, height, width, channels))])[0].shape[1:3]) != sides:
        raise ShapeError(f"pooling {height} x {width} pixels does not give the {sides[0]} x {sides[1]} of src")
    shape = (channels, height, width) if layer.layout is DataLayout.NCHW else (height, width, channels)
    if ops.ScatterElements not in layer.native:
        return layer.store(_unpooled_by_search(layer, op, source, places, shape), dst)
    lines = ops.Reshape((batch, math.prod(source.shape[1:])))
    blank = zeros(layer, source.info.with_shape((batch, math.prod(shape))))
    filled = layer.add(ops.ScatterElements(1), blank, layer.add(lines, places), layer.add(lines, source))
    layer.store(layer.add(ops.Reshape((batch, *shape)), filled), dst)


class MaxUnpoolingLayer(Function):
    """Puts each element where `PoolingLayer`'s indices say that it came from, among zeros.

    An empty `dst` gets the smallest size that the pooling's windows fit whole.
    """

    validate = Validate(unpooling)
    configure = Configure(unpooling)


def _unpooled_by_search(layer: Layer, op: ops.Pool2D, source: Value, places: Value, shape: Shape) -> Value:
    """For a back end that cannot scatter: each element looks for its own index in the windows that hold it."""
    first_axis = 2 if layer.layout is DataLayout.NCHW else 1

    def choices(axis: int) -> list[ops.Take]:
        """Each takes one of the windows around each pixel of `axis`, the earliest first."""
        last = (np.arange(shape[first_axis + axis - 1]) + op.padding[axis][0]) // op.stride[axis]
        backs = np.arange(ceil_div(op.kernel[axis], op.stride[axis]))[::-1, None]
        windows = np.clip(last - backs, 0, source.shape[first_axis + axis] - 1)
        return [ops.Take(first_axis + axis, tuple(row)) for row in windows.tolist()]

    numbering = TensorInfo(shape, places.data_type)
    own = layer.derived("places", numbering, lambda: np.arange(numbering.size, dtype=numbering.dtype).reshape(shape))
    result = zeros(layer, source.info.with_shape(()))
    for down, across in itertools.product(choices(0), choices(1)):
        values, indices = (layer.add(across, layer.add(down, each)) for each in (source, places))
        result = layer.add(ops.Where(), layer.add(ops.Compare(ops.CompareKind.EQUAL), indices, own), values, result)
    return result


def root_mean_square(values: Term, mean: Callable[[Value], Value]) -> Value:
    return Term(values.layer, mean(values.activated("square").value)).activated("sqrt").value


def _places_of_maxima(layer: Layer, op: ops.Pool2D, image: Value) -> Value:
    batch, height, width, channels = image.shape
    shape, taps = op.infer([image.info])[0].shape, math.prod(op.kernel)
    windows = shape[1] * shape[2]

    def lines(axis: int) -> Array:
        """(windows, taps) along one axis. A tap in the padding repeats the nearest real one."""
        starts, gap = np.arange(shape[1 + axis])[:, None] * op.stride[axis] - op.padding[axis][0], op.dilation[axis]
        last = image.shape[1 + axis] - 1
        steps = np.clip(np.arange(op.kernel[axis]), -(starts // gap), (last - starts) // gap)
        return np.asarray(np.clip(starts + steps * gap, 0, last), np.int32)

    def pixels_of_taps() -> Array:
        return np.ravel(lines(0)[:, None, :, None] * width + lines(1)[:, None])

    pixels = Term(layer, layer.derived("taps", TensorInfo((windows * taps,), DataType.S32), pixels_of_taps))
    candidates = Term(layer, image).reshaped(batch, height * width, channels).through(ops.Gather(1), pixels)
    winners = candidates.reshaped(batch, windows, taps, channels).through(ops.ArgMax(2, data_type=DataType.S32))
    found = pixels.through(ops.Gather(), winners + np.arange(windows)[:, None] * taps).reshaped(*shape)
    if layer.layout is DataLayout.NCHW:
        return layer.in_layout((found + np.arange(channels) * height * width).value)
    return (found * channels + np.arange(channels)).value


def _windows(pool_info: PoolingLayerInfo, whole: Pair, dilation: PairLike) -> tuple[Pooled, ops.Pool2D]:
    kind = Pooled.of(expect(pool_info, PoolingLayerInfo, "pool_info").pool_type)
    geometry = expect(pool_info.pad_stride_info, PadStrideInfo, "pad_stride_info")
    return kind, ops.Pool2D(
        kind.by,
        pair(whole if pool_info.pool_size is None else pool_info.pool_size, "pool_size"),
        geometry.stride,
        geometry.padding,
        pair(dilation, "dilation"),
        ceil_mode=geometry.rounding is DimensionRoundingType.CEIL,
        count_padding=kind is not Pooled.MAX and not pool_info.exclude_padding,
    )
