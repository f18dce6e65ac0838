"""Rounds weights, and picks the range in which an activation is rounded."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acl.core.types import Array

_MOST_STEPS = 127  # leaving out -128 lets kernels add two products in 16 bits
_SHRINKINGS = np.geomspace(1, 1 / 16, 64)
_BLOCK_SHRINKINGS = 1, 0.95, 0.9, 0.85
_CHANNELS_AT_ONCE = 64
BLOCK = 32


class Rounded(NamedTuple):
    steps: Array
    scales: Array  # they broadcast over the steps
    zero_points: Array | None = None

    @property
    def real(self) -> Array:
        centred = self.steps.astype(np.float32) - (0 if self.zero_points is None else self.zero_points)
        return np.asarray(centred * self.scales, np.float32)


class Range(NamedTuple):
    """Of a uint8 activation. It holds zero."""

    low: float
    high: float

    @property
    def scale(self) -> float:
        return float(np.float32(max((self.high - self.low) / 255, 2.0**-60) if self.high > self.low else 1))

    @property
    def zero_point(self) -> int:
        return round(-self.low / self.scale)


def round_filters(filters: Array, least_scales: Array | float = 0, covariance: Array | None = None) -> Rounded:
    """To int8, with a scale for each of (groups, filters, channels, taps). `covariance` is that of the channels."""
    scales = np.maximum(abs(filters).max(axis=(2, 3), keepdims=True) / _MOST_STEPS, least_scales)
    scales = np.maximum(scales, 2.0**-60).astype(np.float32)
    exact = filters / scales
    steps = _nearest(exact) if covariance is None else _compensated(exact[0], covariance)[None]
    return Rounded(steps.astype(np.int8), scales)


def _nearest(windows: Array) -> Array:
    """Neighbouring pixels are alike, so it is the sum of a window's errors that counts most. Rounding the other way,
    where that costs least, brings it within half a step.
    """
    steps: Array = np.rint(windows)
    if windows.shape[-1] > 1:
        errors = steps - windows
        excess = np.rint(errors.sum(axis=-1, keepdims=True))
        ranks = np.argsort(np.argsort(-errors * np.sign(excess)))
        steps -= np.sign(excess) * (ranks < abs(excess))
    return steps.clip(-_MOST_STEPS, _MOST_STEPS)


def _compensated(exact: Array, covariance: Array) -> Array:
    """Rounds one channel after another, and lets the later ones make up for its error as far as they vary with it."""
    order = np.argsort(-np.diag(covariance), kind="stable")
    # With the covariance as U U^T and U upper triangular, the error of the result is that of the weights times U.
    factor = np.linalg.cholesky(covariance[np.ix_(order[::-1], order[::-1])])[::-1, ::-1]
    shares = (factor / np.diag(factor)).astype(np.float32)
    windows = np.ascontiguousarray(exact.swapaxes(0, 1)[order])
    steps, errors = np.empty_like(windows), np.zeros((len(order), windows[0].size), np.float32)
    for start in range(0, len(order), _CHANNELS_AT_ONCE):
        carried = shares[:start, start : start + _CHANNELS_AT_ONCE].T @ errors[:start]
        for channel, earlier in enumerate(carried, start):
            owed = earlier + shares[start:channel, channel] @ errors[start:channel]
            steps[order[channel]] = rounded = _nearest(windows[channel] + owed.reshape(windows[0].shape))
            errors[channel] = (windows[channel] - rounded).ravel()
    return steps.swapaxes(0, 1)


def round_blocks(blocks: Array) -> Rounded:
    """To 0..15, with a scale and a zero point for each block along the last axis, in the range that errs least."""
    low, high = blocks.min(axis=-1, keepdims=True, initial=0), blocks.max(axis=-1, keepdims=True, initial=0)

    def within(share: Array | float) -> Rounded:
        scales = np.maximum((high - low) * share / 15, 2.0**-60).astype(np.float32)
        zero_points = np.rint(-low * share / scales)
        return Rounded((np.rint(blocks / scales) + zero_points).clip(0, 15), scales, zero_points)

    errors = [np.square(within(share).real - blocks).sum(axis=-1, keepdims=True) for share in _BLOCK_SHRINKINGS]
    return within(np.array(_BLOCK_SHRINKINGS, np.float32)[np.argmin(errors, axis=0)])


def least_error_range(values: Array, counts: Array, whole: Range) -> Range:
    """The part of `whole` in which rounding and clipping a histogram's values gives the least squared error."""

    def error(candidate: Range) -> float:
        clipped = values - values.clip(*candidate)
        return float(counts @ (np.square(clipped) + np.minimum(np.square(values), candidate.scale**2 / 12)))

    best = whole
    for _ in range(2):
        best = min((best._replace(high=whole.high * share) for share in _SHRINKINGS), key=error)
        best = min((best._replace(low=whole.low * share) for share in _SHRINKINGS), key=error) if whole.low else best
    return best
