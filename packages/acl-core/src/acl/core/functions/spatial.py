"""Pooling, scaling, padding, borders, concatenation and means."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Unpack

from .. import ops
from ..errors import ArgumentError, ShapeError
from ..geometry import DimensionRoundingType, PadStrideInfo
from ..ops import Coordinates, Interpolation, NearestRounding, PaddingMode, PoolingType
from ..types import DataLayout
from .arguments import PairLike, axis_of, expect, items, margins, member, pair
from .function import Configure, Function, Validate
from .infos import BorderMode, InterpolationPolicy, PoolingLayerInfo, SamplingPolicy, ScaleKernelInfo
from .layer import Layer, Operand, Options, known_info

_BILINEAR = ScaleKernelInfo()


def pooling(
    layer: Layer,
    src: Operand,
    dst: Operand | None,
    pool_info: PoolingLayerInfo,
    *,
    dilation: PairLike = 1,
    **options: Unpack[Options],
) -> None:
    image = layer.image("src", src)
    kind = member(expect(pool_info, PoolingLayerInfo, "pool_info").pool_type, PoolingType, "pool_type")
    geometry = expect(pool_info.pad_stride_info, PadStrideInfo, "pad_stride_info")
    op = ops.Pool2D(
        kind,
        pair(image.shape[1:3] if pool_info.pool_size is None else pool_info.pool_size, "pool_size"),
        geometry.stride,
        geometry.padding,
        pair(dilation, "dilation"),
        ceil_mode=geometry.rounding is DimensionRoundingType.CEIL,
        count_padding=kind is PoolingType.AVG and not pool_info.exclude_padding,
        quantization=layer.quantization(dst, image) if kind is PoolingType.AVG else None,
    )
    layer.store_image(layer.add(op, image), dst)


class PoolingLayer(Function):
    """The maximum or the average of each window."""

    validate = Validate(pooling)
    configure = Configure(pooling)


def scaling(
    layer: Layer,
    src: Operand,
    dst: Operand | None,
    scale_info: ScaleKernelInfo = _BILINEAR,
    *,
    size: PairLike | None = None,
    **options: Unpack[Options],
) -> None:
    image, wanted = layer.image("src", src), known_info(dst)
    if size is None:
        if wanted is None or wanted.rank != 4:
            raise ArgumentError("the new size is unknown: give dst an info with 4 axes, or pass size=")
        size = wanted.shape[2:] if wanted.layout is DataLayout.NCHW else wanted.shape[1:3]
    policy = expect(scale_info, ScaleKernelInfo, "scale_info").interpolation_policy
    interpolation = Interpolation(member(policy, InterpolationPolicy, "the interpolation").value)
    sampling = member(scale_info.sampling_policy, SamplingPolicy, "the sampling policy")
    coordinates, rounding = Coordinates.HALF_PIXEL, NearestRounding.ROUND_PREFER_CEIL
    if scale_info.align_corners:
        coordinates = Coordinates.ALIGN_CORNERS
    elif sampling is SamplingPolicy.TOP_LEFT:
        coordinates, rounding = Coordinates.ASYMMETRIC, NearestRounding.FLOOR
    op = ops.Resize(pair(size, "size"), interpolation, coordinates, rounding=rounding)
    layer.store_image(layer.add(op, image), dst)


class Scale(Function):
    """Resizes an image to the height and width of `dst`, or to `size`. Beyond the edge, pixels repeat."""

    validate = Validate(scaling)
    configure = Configure(scaling)


def padding_of(
    layer: Layer,
    src: Operand,
    dst: Operand | None,
    padding: int | Sequence[PairLike],
    constant_value: float = 0,
    mode: PaddingMode | str = PaddingMode.CONSTANT,
    **options: Unpack[Options],
) -> None:
    source = layer.source("src", src)
    op = ops.Pad(
        margins(padding, source.info.rank, "padding"), member(mode, PaddingMode, "mode"), _real(constant_value)
    )
    layer.store(layer.add(op, source), dst)


class PadLayer(Function):
    """Adds (before, after) elements along each axis, like `numpy.pad`. The constant is a real number in any type."""

    validate = Validate(padding_of)
    configure = Configure(padding_of)


def border(
    layer: Layer,
    tensor: Operand,
    border_size: int | Sequence[PairLike],
    border_mode: BorderMode | str = BorderMode.CONSTANT,
    constant_value: float = 0,
    **options: Unpack[Options],
) -> None:
    source = layer.source("tensor", tensor)
    rank = source.info.rank
    if rank not in (2, 4):
        raise ShapeError(f"the tensor must be one plane or have 4 axes, not shape {source.shape}")
    first = 1 if rank == 4 and layer.layout is DataLayout.NHWC else rank - 2
    sides = ((0, 0),) * first + margins(border_size, 2, "border_size") + ((0, 0),) * (rank - 2 - first)
    inside = tuple(range(before, size - after) for size, (before, after) in zip(source.shape, sides))
    if not all(inside):
        raise ShapeError(f"a border of {sides[first : first + 2]} leaves nothing inside shape {source.shape}")
    constant = member(border_mode, BorderMode, "border_mode") is BorderMode.CONSTANT
    pad = ops.Pad(sides, PaddingMode.CONSTANT if constant else PaddingMode.EDGE, _real(constant_value))
    layer.store(layer.add(pad, layer.add(ops.Slice(inside), source)), tensor)


class FillBorder(Function):
    """Overwrites a tensor's own outermost rows and columns, with a constant or with the nearest pixel inside them.

    `border_size` is one number, (rows, columns) or ((top, bottom), (left, right)).
    """

    validate = Validate(border)
    configure = Configure(border)


def concatenation(
    layer: Layer, sources: Sequence[Operand], dst: Operand | None, axis: int, **options: Unpack[Options]
) -> None:
    if not isinstance(sources, list | tuple) or not sources:
        raise ArgumentError("the sources must be a list of one tensor or more")
    parts = [layer.source(f"sources[{index}]", source) for index, source in enumerate(sources)]
    layer.adopt_layout(sources)
    shared = layer.quantization(dst, parts[0]) or parts[0].info.quantization
    for index, part in enumerate(parts):
        if part.data_type is parts[0].data_type and part.info.quantization != shared:
            parts[index] = layer.add(ops.Convert(part.data_type, shared), part)
    layer.store(layer.add(ops.Concat(axis_of(axis, parts[0].info.rank)), *parts), dst)


class ConcatenateLayer(Function):
    """Joins tensors along `axis`, counted as in NumPy. 8-bit ones are requantized to match `dst`, or the first."""

    validate = Validate(concatenation)
    configure = Configure(concatenation)


def mean_of(
    layer: Layer,
    src: Operand,
    axes: int | Sequence[int],
    keep_dims: bool,
    dst: Operand | None,
    **options: Unpack[Options],
) -> None:
    source, listed = layer.source("src", src), items(axes)
    ordered = tuple(sorted(axis_of(axis, source.info.rank) for axis in ([axes] if listed is None else listed)))
    op = ops.Reduce(ops.ReduceKind.MEAN, ordered, bool(keep_dims), layer.quantization(dst, source))
    layer.store(layer.add(op, source), dst)


class ReduceMean(Function):
    """The mean over `axes`, counted as in NumPy."""

    validate = Validate(mean_of)
    configure = Configure(mean_of)


def _real(value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise ArgumentError(f"the constant must be a number, not {value!r}")
    return float(value)
