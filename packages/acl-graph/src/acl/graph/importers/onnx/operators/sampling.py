"""GridSample and RoiAlign, which NumPy computes on the host."""

from __future__ import annotations

import itertools
import math

import numpy as np

from acl.core import LimitError, ShapeError, Value
from acl.core.geometry import checked_extent
from acl.core.ops.base import require_float, require_rank
from acl.core.ops.resize import cubic_weight
from acl.core.types import Array

from ....graph import known
from ...emitter import Emitter
from ...operands import require_choice, require_least_rank
from .table import operator

_CUBIC_A = -0.75
_MAX_REGION_SAMPLES = 2**14  # along one side


@operator("GridSample", since=16)
def grid_sample(
    emit: Emitter, x: Value, grid: Value, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Value:
    require_choice("mode", mode, ("linear", "nearest", "cubic", "bilinear", "bicubic"))
    require_choice("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    require_float(x.info)
    require_float(grid.info, "the grid")
    require_least_rank(x, 3)
    sizes = x.shape[2:]
    if grid.info.rank != x.info.rank or (grid.shape[0], grid.shape[-1]) != (x.shape[0], len(sizes)) or 0 in sizes:
        raise ShapeError(f"a grid of shape {grid.shape} does not fit input {x.shape}")
    options = mode.removeprefix("bi"), padding_mode, bool(align_corners)

    def compute(array: Array, places: Array) -> Array:
        pixels = np.moveaxis(array, 1, -1).astype(np.float32, order="C")
        images = np.arange(len(array)).reshape(-1, *[1] * len(sizes))
        # The grid lists the last axis first.
        taps = [_taps(places[..., -1 - axis].astype(np.float64), size, *options) for axis, size in enumerate(sizes)]
        total = np.zeros((*places.shape[:-1], array.shape[1]), np.float32)
        for corner in itertools.product(*taps):
            indices, weights = zip(*corner)
            weight = np.prod(weights, axis=0, dtype=np.float32)[..., None]
            total += np.where(weight == 0, 0, pixels[images, *indices] * weight)
        return np.moveaxis(total, -1, 1)

    return emit.derive(("grid sample", options), x.info.with_shape((*x.shape[:2], *grid.shape[1:-1])), compute, x, grid)


def _taps(places: Array, size: int, mode: str, padding: str, align_corners: bool) -> list[tuple[Array, Array]]:
    """The index and the weight of each pixel along one axis that adds to the samples at `places`."""
    low, span = (0, size - 1) if align_corners else (-0.5, size)  # where -1 lies, and how far from it 1

    def padded(at: Array) -> Array:
        if padding == "reflection" and span:
            at = low + span - np.abs((at - low) % (2 * span) - span)
        return at if padding == "zeros" else np.clip(at, 0, size - 1)

    at = low + (places + 1) / 2 * span
    if mode == "nearest":
        first, weights = np.rint(padded(at)), [np.ones_like(at)]
    elif mode == "linear":
        first, fraction = np.divmod(padded(at), 1)
        weights = [1 - fraction, fraction]
    else:
        first, fraction = np.divmod(at - 1, 1)
        weights = [cubic_weight(np.abs(fraction - offset), _CUBIC_A) for offset in range(-1, 3)]
    taps = []
    for offset, weight in enumerate(weights):
        index = padded(first + offset)
        inside = (index >= 0) & (index < size)
        taps.append((np.where(inside, index, 0).astype(np.intp), np.where(inside, weight, 0)))
    return taps


@operator("RoiAlign", since=10)
def roi_align_from_corners(
    emit: Emitter,
    x: Value,
    regions: Value,
    images: Value,
    *,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Value:
    return roi_align(
        emit,
        x,
        regions,
        images,
        coordinate_transformation_mode="output_half_pixel",
        mode=mode,
        output_height=output_height,
        output_width=output_width,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )


@operator("RoiAlign", since=16)
def roi_align(
    emit: Emitter,
    x: Value,
    regions: Value,
    images: Value,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Value:
    require_choice("mode", mode, ("avg",))
    require_choice(
        "coordinate_transformation_mode", coordinate_transformation_mode, ("half_pixel", "output_half_pixel")
    )
    require_choice("the batch indices' type", images.data_type.name, ("S64",))
    require_float(x.info)
    require_float(regions.info, "the regions")
    require_rank(x.info, 4, "the input")
    if images.info.rank != 1 or regions.shape != (*images.shape, 4) or 0 in x.shape[2:]:
        raise ShapeError(f"regions {regions.shape} and batch indices {images.shape} do not fit input {x.shape}")
    if ((known(images) < 0) | (known(images) >= x.shape[0])).any():
        raise ShapeError(f"a batch index lies outside shape {x.shape}")
    bins = checked_extent("output_height", output_height, 1), checked_extent("output_width", output_width, 1)
    ratio, centred = checked_extent("sampling_ratio", sampling_ratio, 0), coordinate_transformation_mode == "half_pixel"
    reach = 0 if ratio else float(np.abs(known(regions)).max(initial=0)) * 2 * abs(spatial_scale)
    if not reach + max(bins) * max(ratio, 1) <= _MAX_REGION_SAMPLES:
        raise LimitError(f"a region may take at most {_MAX_REGION_SAMPLES} samples along a side")
    info = x.info.with_shape((*images.shape, x.shape[1], *bins))

    def compute(array: Array, boxes: Array, owners: Array) -> Array:
        result = np.empty(info.shape, np.float32)
        corners = boxes.astype(np.float32) * np.float32(spatial_scale) - np.float32(0.5 * centred)
        for index, (left, top, right, bottom) in enumerate(corners):
            height, width = (side if centred else np.maximum(side, 1) for side in (bottom - top, right - left))
            rows, down = _bin_weights(top, height, bins[0], ratio, x.shape[2])
            columns, across = _bin_weights(left, width, bins[1], ratio, x.shape[3])
            result[index] = down @ array[owners[index]][:, rows[:, None], columns] @ across.T
        return result

    return emit.derive(("roi align", ratio, centred, spatial_scale), info, compute, x, regions, images)


def _bin_weights(start: float, length: float, bins: int, ratio: int, size: int) -> tuple[Array, Array]:
    """Along one axis: the pixels that a region touches, and the share of each in each bin's mean."""
    samples = ratio or max(0, math.ceil(length / bins))
    places = start + (np.arange(bins * samples) + 0.5) * (length / max(bins * samples, 1))
    inside = (places >= -1) & (places <= size)
    places = np.clip(np.where(inside, places, 0), 0, size - 1)
    pixels = np.union1d(np.floor(places), np.ceil(places))
    shares = np.maximum(0, 1 - np.abs(places[:, None] - pixels)) * inside[:, None] / max(samples, 1)
    return pixels.astype(np.intp), shares.reshape(bins, samples, len(pixels)).sum(axis=1, dtype=np.float32)
