"""What the float model's tensors hold on the samples."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from acl.core import ArgumentError
from acl.core.errors import printable
from acl.core.types import Array

from .network import Network
from .rounding import Range

Feed = dict[str, Array]

_ROWS_OF_A_SAMPLE = 256
_LEAST_DOUBT = 0.02
_DROPPED_BITS = 17  # a bin holds the floats that share a sign, an exponent and six more bits, so it needs no range
_BINS = 1 << (32 - _DROPPED_BITS)
BIN_VALUES = ((np.arange(_BINS, dtype=np.uint32) << _DROPPED_BITS) + (1 << _DROPPED_BITS - 1)).view(np.float32)


class Statistics:
    """Of each channel along `axis`. Without one, the whole tensor counts as a channel."""

    def __init__(self, axis: int | None = None, *, with_covariance: bool = False) -> None:
        self.axis, self.size = axis, 0
        self._with_covariance, self._rows, self._products = with_covariance, 0, np.zeros((), np.float32)
        self._extremes: list[Array] = []
        self.histogram = np.zeros(_BINS, np.int64)
        self.lows = self.highs = self._sums = self._squares = np.zeros(1)

    def add(self, array: Array) -> None:
        if array.size == 0:
            return
        axis = 0 if self.axis is None else self.axis % array.ndim
        channels = 1 if self.axis is None else array.shape[axis]
        lines = array.reshape(int(np.prod(array.shape[:axis])), channels, -1)
        self.size += array.size
        lows, highs = lines.min(axis=(0, 2), initial=0), lines.max(axis=(0, 2), initial=0)
        self.lows, self.highs = np.minimum(self.lows, lows), np.maximum(self.highs, highs)
        self._extremes.append(np.stack([-lows, highs]))
        self._sums = self._sums + np.einsum("ijk->j", lines)
        self._squares = self._squares + np.einsum("ijk,ijk->j", lines, lines)
        self.histogram += np.bincount(array.view(np.uint32).ravel() >> _DROPPED_BITS, minlength=_BINS)
        if self._with_covariance:
            count = array.size // channels
            places = np.random.default_rng(self._rows).choice(count, min(count, _ROWS_OF_A_SAMPLE), replace=False)
            rows = lines[places // lines.shape[2], :, places % lines.shape[2]] - self.means.astype(np.float32)
            self._rows, self._products = self._rows + len(rows), self._products + rows.T @ rows

    @property
    def covariance(self) -> Array | None:
        """The fewer rows there were for each channel, the less it trusts that channels vary together."""
        if self._products.ndim == 0 or not 0 < (variances := np.diag(self._products)).sum() < np.inf:
            return None
        doubt = (_LEAST_DOUBT + len(variances) / self._rows) * (variances + 0.1 * variances.mean())
        return np.asarray(self._products + np.diag(doubt.astype(np.float64)))

    @property
    def range(self) -> Range:
        return Range(float(self.lows.min()), float(self.highs.max()))

    @property
    def usual_range(self) -> Range:
        """The median of the samples' own ranges."""
        below, above = np.median([each.max(axis=1) for each in self._extremes] or [[0, 0]], axis=0).tolist()
        return Range(-below, above)

    @property
    def usual_peaks(self) -> Array:
        """The median over the samples of each channel's largest magnitude."""
        return np.asarray(np.median([each.max(axis=0) for each in self._extremes] or [[0]], axis=0), np.float64)

    @property
    def means(self) -> Array:
        return self._sums * len(self._sums) / max(1, self.size)

    @property
    def variances(self) -> Array:
        return np.maximum(0, self._squares * len(self._sums) / max(1, self.size) - np.square(self.means))


def observe(
    network: Network, statistics: Mapping[str, Statistics], feeds: Sequence[Feed], progress: Callable[[float], None]
) -> None:
    """Adds each sample's tensors to the `statistics` of their names."""
    with network.load(list(statistics)) as model:
        for number, feed in enumerate(feeds):
            for (name, each), array in zip(statistics.items(), model.run(feed)):
                each.add(array)
                if not np.isfinite(each.range).all():
                    raise ArgumentError(f"on sample {number}, tensor '{printable(name)}' holds NaN or infinity")
            progress((number + 1) / len(feeds))
