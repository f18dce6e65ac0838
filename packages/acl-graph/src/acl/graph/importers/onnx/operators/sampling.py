"""Operators that sample an image at places which another tensor gives."""

from __future__ import annotations

from acl.core import PaddingMode, ShapeError, Value, ops
from acl.core.ops.base import require_float

from ...emitter import Emitter
from ...operands import listed_shape, require_choice, require_least_rank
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
