"""Operators that sample an image at places which another tensor gives."""

from __future__ import annotations

from acl.core import ActivationFunction as F
from acl.core import DataType, PaddingMode, ShapeError, Value, ops
from acl.core.geometry import checked_extent
from acl.core.ops.base import require_float, require_rank
from acl.core.ops.regions import PoolRegions

from ...emitter import Emitter
from ...operands import Ints, listed_shape, require_choice, require_least_rank, require_length
from .table import operator

_PADDINGS = {"zeros": PaddingMode.CONSTANT, "border": PaddingMode.EDGE, "reflection": PaddingMode.REFLECT}


@operator("GridSample", since=16)
def grid_sample(
    emit: Emitter, x: Value, grid: Value, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Value:
    require_choice("mode", mode, ("linear", "nearest", "cubic", "bilinear", "bicubic"))
    require_choice("padding_mode", padding_mode, _PADDINGS)
    require_least_rank(x, 3)
    op = ops.GridSample(ops.Interpolation(mode.removeprefix("bi")), _PADDINGS[padding_mode], bool(align_corners))
    return emit.channels_first(emit(op, emit.channels_last(x), grid))


@operator("AffineGrid", since=20)
def affine_grid(emit: Emitter, theta: Value, size: Value, *, align_corners: int = 0) -> Value:
    shape = listed_shape(size)
    sides, rank = shape[2:], len(shape) - 2
    require_float(theta.info, "theta")
    if rank not in (2, 3) or theta.shape != (shape[0], rank, rank + 1):
        raise ShapeError(f"theta of shape {theta.shape} does not fit images of shape {shape}")
    *factors, grid = emit.split(emit.widened(theta), 2, [1] * (rank + 1))
    spread = shape[0], *[1] * rank, rank
    grid = emit.reshape(grid, spread)
    for axis, (side, factor) in enumerate(zip(sides, reversed(factors))):  # a point lists its last axis first
        doubled = emit.cast(emit.add(emit.multiply(emit.indices(side), 2), 1 - side), grid.data_type)
        places = emit.divide(doubled, max(1, side - 1) if align_corners else side)
        grid = emit.add(
            grid, emit.multiply(emit.reshape(places, (side, *[1] * (rank - axis))), emit.reshape(factor, spread))
        )
    return emit.cast(grid, theta.data_type)


def _define_roi_align(since: int, default_coordinates: str) -> None:
    @operator("RoiAlign", since)
    def roi_align(
        emit: Emitter,
        x: Value,
        regions: Value,
        images: Value,
        *,
        coordinate_transformation_mode: str = default_coordinates,
        mode: str = "avg",
        output_height: int = 1,
        output_width: int = 1,
        sampling_ratio: int = 0,
        spatial_scale: float = 1.0,
    ) -> Value:
        coordinates = coordinate_transformation_mode
        require_choice("coordinate_transformation_mode", coordinates, ("half_pixel", "output_half_pixel"))
        require_choice("mode", mode, ("avg", "max"))
        require_least_rank(x, 4)
        bins = output_height, output_width
        op = ops.RoiAlign(bins, sampling_ratio, spatial_scale, coordinates == "half_pixel", mode == "avg")
        return emit.channels_first(emit(op, emit.channels_last(x), regions, images))


_define_roi_align(10, "output_half_pixel")
_define_roi_align(16, "half_pixel")


@operator("MaxRoiPool")
def max_roi_pool(emit: Emitter, x: Value, regions: Value, *, pooled_shape: Ints, spatial_scale: float = 1.0) -> Value:
    require_rank(x.info, 4, "the input")
    require_length(pooled_shape, 2, "pooled_shape")
    if regions.shape[1:] != (5,):
        raise ShapeError(f"regions must be rows of (image, left, top, right, bottom), not of shape {regions.shape}")
    images, corners = emit.split(emit.cast(regions, DataType.F32), 1, (1, 4))
    corners = emit.multiply(corners, spatial_scale)
    corners = emit.multiply(emit.apply(F.FLOOR, emit.add(emit.apply(F.ABS, corners), 0.5)), emit.apply(F.SIGN, corners))
    left, top, right, bottom = emit.split(corners, 1, (1,) * 4)
    rows, columns = map(_whole_pixel_bins, (emit, emit), (top, left), (bottom, right), pooled_shape, x.shape[2:])
    op = PoolRegions((x.shape[2], x.shape[3]), averages=False)
    return emit.channels_first(emit(op, emit.channels_last(x), emit.squeeze(images, [1]), rows, columns))


def _whole_pixel_bins(emit: Emitter, first: Value, last: Value, count: int, size: int) -> Value:
    """As `PoolRegions` takes them. A bin has every pixel of the image that it touches."""
    length = emit.binary(ops.BinaryKind.MAX, emit.add(emit.subtract(last, first), 1), 1)
    indices = emit.cast(emit.indices(checked_extent("pooled_shape", count, 1)), DataType.F32)

    def edges(rounding: F, offset: int) -> Value:
        places = emit.add(
            emit.apply(rounding, emit.multiply(emit.divide(length, count), emit.add(indices, offset))), first
        )
        return emit.unsqueeze(emit.binary(ops.BinaryKind.MIN, emit.apply(F.RELU, places), size), [2])

    starts, ends = edges(F.FLOOR, 0), edges(F.CEIL, 1)
    return emit.concatenate(
        [starts, emit.broadcast(emit.like(1, starts), starts.shape), emit.subtract(ends, starts)], 2
    )
