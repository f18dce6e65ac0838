"""Reference operators that sample an image at places which another tensor gives."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ... import limits, ops
from ...errors import ArgumentError, LimitError
from ...ops import Interpolation, PaddingMode
from ...ops.resize import cubic_weight
from ...types import Array
from .call import Call

_CUBIC_A = -0.75


def grid_sample(op: ops.GridSample, call: Call) -> Array:
    pixels, grid = call.stored(0), call.wide(1)
    sides = pixels.shape[1:-1]
    images = np.arange(len(pixels)).reshape(-1, *[1] * len(sides))
    total = np.zeros(call.output.shape)
    for corner in itertools.product(*(_taps(op, grid[..., -1 - axis], size) for axis, size in enumerate(sides))):
        indices, weights = zip(*corner)
        weight = np.prod(weights, axis=0)[..., None]
        np.add(total, pixels[images, *indices] * weight, out=total, where=weight != 0)
    return total


def _taps(op: ops.GridSample, places: Array, size: int) -> list[tuple[Array, Array]]:
    """The index and the weight of each pixel along one axis that adds to the samples at `places`."""
    low, span = (0, size - 1) if op.align_corners else (-0.5, size)  # where -1 lies, and how far from it 1

    def padded(at: Array) -> Array:
        if op.padding is PaddingMode.REFLECT and span:
            at = low + span - np.abs((at - low) % (2 * span) - span)
        return at if op.padding is PaddingMode.CONSTANT else np.clip(at, 0, size - 1)

    at = low + (places + 1) / 2 * span
    if op.interpolation is Interpolation.NEAREST:
        first, weights = np.rint(padded(at)), [np.ones_like(at)]
    elif op.interpolation is Interpolation.LINEAR:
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


def roi_align(op: ops.RoiAlign, call: Call) -> Array:
    pixels, images = call.stored(0), call.stored(2)
    if ((images < 0) | (images >= len(pixels))).any():
        raise ArgumentError(f"a batch index lies outside the {len(pixels)} image(s)")
    # The corners are F32, as in other engines, because a region's size decides how many samples it takes.
    corners = call.stored(1).astype(np.float32) * np.float32(op.scale) - np.float32(0.5 * op.half_pixel)
    reach = 0 if op.samples else 2 * float(np.abs(corners).max())
    if not reach + max(op.bins) * max(op.samples, 1) <= limits.MAX_REGION_SAMPLES:
        raise LimitError(f"a region may take at most {limits.MAX_REGION_SAMPLES} samples along a side")
    result = np.empty(call.output.shape, call.output.dtype)
    for index, (left, top, right, bottom) in enumerate(corners):
        height, width = (side if op.half_pixel else np.maximum(side, 1) for side in (bottom - top, right - left))
        rows, down = _bin_taps(top, height, op.bins[0], op.samples, pixels.shape[1])
        columns, across = _bin_taps(left, width, op.bins[1], op.samples, pixels.shape[2])
        result[index] = (_means if op.averages else _maxima)(pixels[images[index]], rows, down, columns, across)
    return result


def _bin_taps(start: float, length: float, bins: int, samples: int, size: int) -> tuple[Array, Array]:
    """Along one axis, for each bin: the two pixels of each of its samples, and their weights."""
    samples = samples or max(0, math.ceil(length / bins))
    places = start + (np.arange(bins * samples) + 0.5) * (length / max(bins * samples, 1))
    inside = (places >= -1) & (places <= size)
    first, fraction = np.divmod(np.clip(np.where(inside, places, 0), 0, size - 1), 1)
    pixels = np.stack([first, np.minimum(first + 1, size - 1)], 1).astype(np.intp)
    weights = np.stack([1 - fraction, fraction], 1) * inside[:, None]
    return pixels.reshape(bins, 2 * samples), weights.reshape(bins, 2 * samples)


def _means(image: Array, rows: Array, down: Array, columns: Array, across: Array) -> Array:
    def shares(pixels: Array, weights: Array) -> tuple[Array, Array]:
        """The pixels that a region touches, and the share of each in each bin's mean."""
        touched, places = np.unique(pixels, return_inverse=True)
        matrix = np.zeros((len(pixels), len(touched)))
        np.add.at(matrix, (np.arange(len(pixels))[:, None], places.reshape(pixels.shape)), weights)
        return touched, matrix / max(pixels.shape[1] // 2, 1)

    (rows, down), (columns, across) = shares(rows, down), shares(columns, across)
    return np.asarray(across @ np.tensordot(down, image[rows[:, None], columns], 1))


def _maxima(image: Array, rows: Array, down: Array, columns: Array, across: Array) -> Array:
    if not rows.size or not columns.size:
        return np.zeros(())
    tallest = (image[rows] * down[..., None, None]).max(axis=1)  # no weight is negative, so the axes can go in turn
    return np.asarray((tallest[:, columns] * across[..., None]).max(axis=2))
