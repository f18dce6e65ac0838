"""Cases for regions and their boxes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..ir.program import Value
from ..ops.regions import PoolRegions
from .case import F32, FLOATS, Case, Draft, each


def cases() -> Iterator[Case]:
    yield from each("regions-mean", FLOATS, partial(_pool, averages=True, channels=8))
    yield from each("regions-largest", FLOATS, partial(_pool, averages=False, channels=3))
    yield from each("regions-mean-with-nan", (F32,), partial(_pool, averages=True, channels=1, spoilt=True))
    yield from each("regions-largest-with-nan", (F32,), partial(_pool, averages=False, channels=4, spoilt=True))


def _pool(d: Draft, averages: bool, channels: int, spoilt: bool = False) -> Value:
    """Places are quarters of pixels, some of them beyond the edges. Some counts are zero, and some too large."""
    shape = 2, 5, 6, channels
    operands = [d.spoilt(*shape) if spoilt else d.tensor(*shape), d.given([1, 0, 1, 1], data_type=F32)]
    for bins in (3, 2):
        first, step, count = (d.random.randint(*reach, (4, bins)) for reach in ((-6, 26), (-3, 7), (0, 6)))
        spans = np.stack([first / 4, step / 4, count], axis=2)
        spans[0, 0] = (math.inf if spoilt else -1e30), 1, 2
        operands.append(d.given(spans, data_type=F32))
    return d.add(PoolRegions((3, 4), averages), *operands)
