"""Scaling, padding, borders, concatenation and means."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from .. import ops
from ..errors import ArgumentError, ShapeError
from ..ir.program import Value
from ..ops import Coordinates, Interpolation, NearestRounding, PaddingMode, PoolingType
from ..types import DataLayout, DataType, QuantizationInfo
from .arguments import PairLike, axes_of, axis_of, expect, margins, member, pair
from .function import Configure, Function, Validate
from .infos import BorderMode, InterpolationPolicy, SamplingPolicy, ScaleKernelInfo
from .layer import Layer, Operand, Options, known_info
from .terms import Term

_BILINEAR = ScaleKernelInfo()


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
    policy, size = member(policy, InterpolationPolicy, "the interpolation"), pair(size, "size")
    sampling = member(scale_info.sampling_policy, SamplingPolicy, "the sampling policy")
    coordinates, rounding = Coordinates.HALF_PIXEL, NearestRounding.ROUND_PREFER_CEIL
    if scale_info.align_corners:
        coordinates = Coordinates.ALIGN_CORNERS
    elif sampling is SamplingPolicy.TOP_LEFT:
        coordinates, rounding = Coordinates.ASYMMETRIC, NearestRounding.FLOOR
    op = ops.Resize(size, Interpolation.NEAREST, coordinates, rounding=rounding)
    if policy is not InterpolationPolicy.AREA:
        layer.store_image(layer.add(op.changed(interpolation=Interpolation(policy.value)), image), dst)
    elif scale_info.align_corners:
        raise ArgumentError("area interpolation cannot align the corners")
    elif image.data_type is DataType.U8:
        levels = layer.add(ops.Reinterpret(DataType.QASYMM8, QuantizationInfo(1)), image)
        layer.store_image(layer.add(ops.Reinterpret(DataType.U8), _by_area(layer, op, levels, None)), dst)
    else:
        layer.store_image(_by_area(layer, op, image, dst), dst)


def _by_area(layer: Layer, nearest: ops.Resize, image: Value, dst: Operand | None) -> Value:
    nearest.infer([image.info])
    old, new = image.shape[1:3], nearest.size
    if old[0] <= new[0] and old[1] <= new[1]:
        return layer.add(nearest, image)
    if old[0] % new[0] == old[1] % new[1] == 0:
        box = old[0] // new[0], old[1] // new[1]
        return layer.add(ops.Pool2D(PoolingType.AVG, box, box, quantization=layer.quantization(dst, image)), image)
    return layer.in_f32(image, dst, lambda x: _mean_along(layer, _mean_along(layer, x, 1, new[0]), 2, new[1]))


def _mean_along(layer: Layer, image: Value, axis: int, count: int) -> Value:
    """Each of `count` pixels is the mean of the stretch of `axis` that it covers."""
    before, size, after = image.shape[:axis], image.shape[axis], image.shape[axis + 1 :]
    starts = np.arange(count)[:, None] * size  # in steps of 1 / count pixels
    first, last = starts // count, (starts + size - 1) // count
    # A stretch of fewer pixels repeats its last, since a weight of zero would let a neighbour's NaN in.
    taps = np.minimum(first + np.arange((last - first).max() + 1), last)
    covered = np.minimum((taps + 1) * count, starts + size) - np.maximum(taps * count, starts)
    weights = covered / size / np.where(taps == last, (taps == last).sum(axis=1, keepdims=True), 1)
    pixels = Term(layer, layer.add(ops.Take(axis, tuple(taps.ravel().tolist())), image))
    weighted: Term = pixels.reshaped(math.prod(before), *taps.shape, math.prod(after)) * weights[..., None]
    return weighted.reduced(ops.ReduceKind.SUM, 2).reshaped(*before, count, *after).value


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
    parts = sources_of(layer, sources)
    layer.store(joined(layer, parts, axis_of(axis, parts[0].info.rank), dst), dst)


def sources_of(layer: Layer, sources: Sequence[Operand]) -> list[Value]:
    if not isinstance(sources, list | tuple) or not sources:
        raise ArgumentError("the sources must be a list of one tensor or more")
    parts = [layer.source(f"sources[{index}]", source) for index, source in enumerate(sources)]
    layer.adopt_layout(sources)
    return parts


def joined(layer: Layer, parts: Sequence[Value], axis: int, dst: Operand | None) -> Value:
    alike = (layer.like(part, parts[0], dst) if part.data_type is parts[0].data_type else part for part in parts)
    return layer.add(ops.Concat(axis), *alike)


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
    source = layer.source("src", src)
    op = ops.Reduce(
        ops.ReduceKind.MEAN, axes_of(axes, source.info.rank), bool(keep_dims), layer.quantization(dst, source)
    )
    layer.store(layer.add(op, source), dst)


class ReduceMean(Function):
    """The mean over `axes`, counted as in NumPy."""

    validate = Validate(mean_of)
    configure = Configure(mean_of)


def _real(value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise ArgumentError(f"the constant must be a number, not {value!r}")
    return float(value)
