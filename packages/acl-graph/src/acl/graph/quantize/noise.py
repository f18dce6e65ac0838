"""Signal-to-noise ratios."""

from __future__ import annotations

import math

import numpy as np

from acl.core.types import Array


class Noise:
    """Sums the power of exact values, and that of the errors in their stand-ins."""

    def __init__(self) -> None:
        self._signal = self._error = 0.0

    def add(self, exact: Array, result: Array) -> Noise:
        """A result of another shape, as after a detector's suppression, is all noise."""
        if isinstance(exact, list) and len(exact) == len(result):  # a sequence
            for pair in zip(exact, result):
                self.add(*pair)
        elif isinstance(exact, np.ndarray):
            is_finite = np.isfinite(exact)
            signal = exact[is_finite].astype(np.float64)
            errors = signal - (result[is_finite] if np.shape(result) == exact.shape else 0)
            self._signal += float(signal @ signal)
            self._error += float(np.nan_to_num(errors @ errors, nan=math.inf))
        return self

    @property
    def share(self) -> float:
        return self._error / self._signal if self._signal else math.inf if self._error else 0.0

    @property
    def decibels(self) -> float:
        return -10 * math.log10(self.share) if self.share else math.inf
