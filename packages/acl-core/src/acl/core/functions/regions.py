"""Crops, aligns and pools regions of an image. Each function only says where its bins' samples lie."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from .. import limits
from ..errors import ArgumentError
from ..geometry import Pair, ceil_div, checked_extent
from ..ir.program import Value
from ..ops.base import require_real
from ..ops.regions import PoolRegions
from ..types import DataType
from .arguments import PairLike, expect, finite, member, pair, positive
from .function import Configure, Function, Validate
from .infos import InterpolationPolicy
from .layer import Layer, Operand, Options
from .terms import Term, TermLike, require_shape


@dataclass(frozen=True)
class ROIPoolingLayerInfo:
    """`spatial_scale` turns a region's corners into pixels of the source.

    `sampling_ratio` is the number of samples that `ROIAlignLayer` takes along a side of a bin; 0 is one for each pixel.
    """

    pooled_width: int
    pooled_height: int
    spatial_scale: float
    sampling_ratio: int = 0


def roi_align(
    layer: Layer,
    src: Operand,
    rois: Operand,
    dst: Operand | None,
    pool_info: ROIPoolingLayerInfo,
    **options: Unpack[Options],
) -> None:
    image, regions, bins, scale = _regions(layer, src, rois, pool_info)
    if (ratio := checked_extent("sampling_ratio", pool_info.sampling_ratio, 0)) > limits.MAX_REGION_SAMPLES:
        raise ArgumentError(f"sampling_ratio must be at most {limits.MAX_REGION_SAMPLES}, not {ratio}")
    # A sample for each pixel, for regions up to twice the image's size.
    most = [ratio or ceil_div(2 * size, count) for size, count in zip(image.shape[1:3], bins)]

    def spans(axis: int) -> Term:
        start, length = _stretch(regions, axis)
        length, size, count = (length * scale).at_least(1), image.shape[1 + axis], bins[axis]
        width = length / count
        edges = (width * np.arange(count + 1) + start * scale).clamped(0, size)
        samples = width.alike(ratio) if ratio else _ceil_quotient(length, count).at_most(most[axis])
        starts, step = edges.columns(0, count), width / samples
        return _spans(starts + step * 0.5, step, samples * _is_positive(edges.columns(1, count + 1) - starts))

    op = PoolRegions((most[0], most[1]))
    layer.store_image(_pooled(layer, op, image, regions.column(0), spans(0), spans(1), dst), dst)


class ROIAlignLayer(Function):
    """Divides each region into bins, and averages a grid of bilinear samples in each.

    `rois` has a row (image, left, top, right, bottom) for each region. The result is an image for each.
    """

    validate = Validate(roi_align)
    configure = Configure(roi_align)


def roi_pooling(
    layer: Layer,
    src: Operand,
    rois: Operand,
    dst: Operand | None,
    pool_info: ROIPoolingLayerInfo,
    **options: Unpack[Options],
) -> None:
    image, regions, bins, scale = _regions(layer, src, rois, pool_info)

    def spans(axis: int) -> Term:
        (start, length), count = _stretch(regions, axis), bins[axis]
        shares = np.arange(count + 1, dtype=np.float32) / np.float32(count)
        edges = ((length * scale).rounded().at_least(1) * shares).activated("floor") + (start * scale).rounded()
        edges = edges.clamped(0, image.shape[1 + axis])
        starts = edges.columns(0, count)
        return _spans(starts, 1, edges.columns(1, count + 1) - starts)

    op = PoolRegions((image.shape[1], image.shape[2]), averages=False)
    layer.store_image(_pooled(layer, op, image, regions.column(0), spans(0), spans(1), dst), dst)


class ROIPoolingLayer(Function):
    """Rounds each region to pixels, divides it into bins, and takes the maximum of each. An empty bin gives zero.

    `rois` is as for `ROIAlignLayer`.
    """

    validate = Validate(roi_pooling)
    configure = Configure(roi_pooling)


def crop_resize(
    layer: Layer,
    src: Operand,
    boxes: Operand,
    box_ind: Operand,
    dst: Operand | None,
    crop_size: PairLike,
    method: InterpolationPolicy | str = InterpolationPolicy.BILINEAR,
    extrapolation_value: float = 0,
    **options: Unpack[Options],
) -> None:
    image, size = Term.real(layer, layer.image("src", src)), pair(crop_size, "crop_size")
    corners, images = layer.source("boxes", boxes), layer.source("box_ind", box_ind)
    require_shape(corners, "(boxes, 4)", None, 4)
    require_shape(images, "(boxes,)", corners.shape[0])
    method, outside = member(method, InterpolationPolicy, "method"), finite(extrapolation_value, "extrapolation_value")
    if method not in (InterpolationPolicy.BILINEAR, InterpolationPolicy.NEAREST_NEIGHBOR):
        raise ArgumentError(f"crops are resized by linear or nearest interpolation, not {method.value}")
    pixels = (Term.real(layer, corners) * [size - 1 for size in image.shape[1:3] * 2]).rounded()

    def spans(axis: int) -> tuple[Term, Term]:
        """Also the share of each result that the crop's own pixels have; the extrapolation value has the rest."""
        start, count, extent = pixels.columns(axis, axis + 1), size[axis], image.shape[1 + axis]
        reach = pixels.columns(axis + 2, axis + 3) - start
        direction, length = (reach * 2 + 1).clamped(-1, 1), reach.activated("abs") + 1
        scaled: Term = length * np.arange(count)
        before = ((scaled + 0.5) / count).activated("floor")  # the half keeps an inexact division from falling short

        def exists(offset: Term) -> Term:
            pixel: Term = start + direction * offset
            return (pixel + 1).at_most(extent - pixel).at_most(length - offset).clamped(0, 1)

        share = first = exists(before)
        if method is InterpolationPolicy.BILINEAR:
            fraction, second = (scaled - before * count) / count, exists(before + 1)
            share = first + (second - first) * fraction
            before += second * (first * fraction + (1 - first))
        return _spans(start + direction * before, 0, _is_positive(share)), share

    (rows, down), (columns, across), count = spans(0), spans(1), corners.shape[0]
    share = down.reshaped(count, size[0], 1, 1) * across.reshaped(count, 1, size[1], 1)
    result = image.through(PoolRegions((1, 1)), Term.real(layer, images), rows, columns) * share
    layer.store_image((result + (1 - share) * outside if outside else result).value, dst)


class CropResize(Function):
    """Cuts each box out of the image that `box_ind` names, and resizes it to `crop_size`. The result is F32.

    A box is (top, left, bottom, right) from 0 to 1, rounded to pixels; one whose ends are swapped is flipped.
    `extrapolation_value` lies beyond the image, and beyond the crop's last row and column.
    """

    validate = Validate(crop_resize)
    configure = Configure(crop_resize)


def _regions(layer: Layer, src: Operand, rois: Operand, info: ROIPoolingLayerInfo) -> tuple[Value, Term, Pair, float]:
    image, regions = layer.image("src", src), layer.source("rois", rois)
    require_real(image.info, "src")
    require_shape(regions, "(regions, 5)", None, 5)
    bins = pair((expect(info, ROIPoolingLayerInfo, "pool_info").pooled_height, info.pooled_width), "the pooled size")
    return image, Term.real(layer, regions), bins, positive(info.spatial_scale, "spatial_scale")


def _stretch(regions: Term, axis: int) -> tuple[Term, Term]:
    """Where each region starts, and its length: down for axis 0, and across for 1."""
    start = regions.columns(2 - axis, 3 - axis)
    return start, regions.columns(4 - axis, 5 - axis) - start


def _spans(first: Term, step: TermLike, count: Term) -> Term:
    shape = first.shape
    parts = [first.alike(part).spread(*shape).reshaped(*shape, 1) for part in (first, step, count)]
    return parts[0].beside(*parts[1:])


def _pooled(
    layer: Layer, op: PoolRegions, image: Value, images: Term, rows: Term, columns: Term, dst: Operand | None
) -> Value:
    floats = layer.converted(image, DataType.F32) if image.data_type.is_quantized else image
    return layer.like(layer.add(op, floats, images.value, rows.value, columns.value), image, dst)


def _is_positive(term: Term) -> Term:
    """1 or 0, without a comparison, which not every device has."""
    return term.clamped(0, 1).activated("ceil")


def _ceil_quotient(dividend: Term, divisor: int) -> Term:
    """Exact even where a device's division is not."""
    nearest = (dividend / divisor).rounded()
    return nearest + _is_positive(dividend - nearest * divisor)
