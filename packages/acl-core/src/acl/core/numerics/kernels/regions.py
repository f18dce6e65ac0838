"""Reference kernels for regions and their boxes."""

from __future__ import annotations

import numpy as np

from ...errors import ArgumentError
from ...ops.regions import PoolRegions
from ...types import Array
from .call import Call


def pool_regions(op: PoolRegions, call: Call) -> Array:
    pixels, images = call.wide(0), call.stored(1)
    if not ((images >= 0) & (images < len(pixels))).all():
        raise ArgumentError(f"a region's image lies outside the batch of {len(pixels)}")
    result = np.empty(call.output.shape)
    for region, image in enumerate(images):
        rows = _pool_bins(op, pixels[int(image)], call.stored(2)[region], op.most_samples[0])
        result[region] = _pool_bins(op, rows.swapaxes(0, 1), call.stored(3)[region], op.most_samples[1]).swapaxes(0, 1)
    return result


def _pool_bins(op: PoolRegions, lines: Array, spans: Array, most_samples: int) -> Array:
    """Pools along the first axis."""
    pooled = np.zeros((len(spans), *lines.shape[1:]))
    for index, (first, step, count) in enumerate(spans):
        if count >= 1:
            places = first + np.arange(int(min(count, most_samples)), dtype=np.float32) * step
            before, fractions = np.divmod(np.fmin(np.fmax(places, 0), len(lines) - 1).astype(np.float64), 1)
            samples, between = lines[before.astype(np.intp)], fractions > 0
            if op.averages:
                shares = fractions[between, None, None]
                samples[between] = samples[between] * (1 - shares) + lines[before[between].astype(np.intp) + 1] * shares
            pooled[index] = samples.mean(axis=0) if op.averages else samples.max(axis=0)
    return pooled
