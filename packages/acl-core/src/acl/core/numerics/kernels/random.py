"""Reference random numbers, which define those of every back end."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...types import Array
from .call import Call

_STEP = np.uint64(0x9E3779B97F4A7C15)
_UNIT = 2.0**-24


def draw(op: ops.Random, call: Call) -> Array:
    """Each element has 64 bits of a SplitMix64 sequence, whose start is a hash of the seed and the draw."""
    seed = call.stored(0).reshape(1).astype(np.uint64)
    start = _mixed(_mixed(seed + _STEP) + np.uint64(op.draw) * _STEP)
    bits = _mixed(start + np.arange(call.output.size, dtype=np.uint64) * _STEP)
    high, low = (bits >> np.uint64(40)) * _UNIT, (bits & np.uint64(0xFFFFFF)) * _UNIT
    if op.distribution is ops.Distribution.UNIFORM:
        return np.asarray(high)
    return np.asarray(np.sqrt(-2 * np.log(1 - high)) * np.cos(2 * np.pi * low))  # Box and Muller's transform


def _mixed(bits: Array) -> Array:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
