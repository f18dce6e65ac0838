"""GridSample, which NumPy computes on the host."""

from __future__ import annotations

import itertools

import numpy as np

from acl.core import ShapeError, Value
from acl.core.ops.base import require_float
from acl.core.types import Array

from ..emitter import Emitter, require_choice, require_least_rank
from .table import operator

_CUBIC_A = -0.75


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
        weights = [_cubic(np.abs(fraction - offset)) for offset in range(-1, 3)]
    taps = []
    for offset, weight in enumerate(weights):
        index = padded(first + offset)
        inside = (index >= 0) & (index < size)
        taps.append((np.where(inside, index, 0).astype(np.intp), np.where(inside, weight, 0)))
    return taps


def _cubic(distance: Array) -> Array:
    near = ((_CUBIC_A + 2) * distance - (_CUBIC_A + 3)) * distance**2 + 1
    far = _CUBIC_A * (((distance - 5) * distance + 8) * distance - 4)
    return np.asarray(np.where(distance <= 1, near, far))
