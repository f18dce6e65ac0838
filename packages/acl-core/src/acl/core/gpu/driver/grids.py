"""Cuts a grid into dispatches that a driver accepts, and that end before its watchdog resets the GPU."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

Triple = tuple[int, int, int]


def split_grid(groups: Sequence[int], limit: Sequence[int], most: int | None = None) -> Iterator[tuple[Triple, Triple]]:
    """The first group and the group counts of each part: up to `limit` along each axis, and `most` in all."""
    steps: list[int] = []
    for count, allowed in zip(groups, limit):
        steps.append(max(1, min(count, allowed, count if most is None else most // math.prod(steps))))
    for x, y, z in itertools.product(*(range(0, count, step) for count, step in zip(groups, steps))):
        yield (x, y, z), (min(steps[0], groups[0] - x), min(steps[1], groups[1] - y), min(steps[2], groups[2] - z))
