"""Integers that are narrower than a byte."""

from __future__ import annotations

import numpy as np

from ..types import Array


def unpack_bits(data: Array, bits: int) -> Array:
    """A byte for each field of `bits` along the last axis. The lowest field of a byte comes first."""
    fields = np.empty((*data.shape, 8 // bits), np.uint8)
    for place in range(8 // bits):
        fields[..., place] = data >> place * bits & (1 << bits) - 1
    return fields.reshape(*data.shape[:-1], data.shape[-1] * (8 // bits))
