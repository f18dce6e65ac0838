"""Cuts a grid into dispatches that a driver accepts, and that end before its watchdog resets the GPU."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from ...geometry import ceil_div

Triple = tuple[int, int, int]


class Watched(Protocol):
    watchdog_share: float


W = TypeVar("W", bound=Watched)


def within_watchdog(dispatches: Sequence[W]) -> Iterator[Sequence[W]]:
    """The runs to flush one by one: a watchdog may time all that a flush hands over."""
    start, share = 0, 0.0
    for position, dispatch in enumerate(dispatches):
        if share > 0 and share + dispatch.watchdog_share > 1:
            yield dispatches[start:position]
            start, share = position, 0
        share += dispatch.watchdog_share
    yield dispatches[start:]


def split_grid(groups: Sequence[int], limit: Sequence[int], most: int | None = None) -> Iterator[tuple[Triple, Triple]]:
    """The first group and the group counts of each part: up to `limit` along each axis, and `most` in all."""
    steps: list[int] = []
    for count, allowed in zip(groups, limit):
        steps.append(max(1, min(count, allowed, count if most is None else most // math.prod(steps))))
    for x, y, z in itertools.product(*(range(0, count, step) for count, step in zip(groups, steps))):
        yield (x, y, z), (min(steps[0], groups[0] - x), min(steps[1], groups[1] - y), min(steps[2], groups[2] - z))


def groups_of_images(groups: int, abreast: int, images: range, batch: int) -> range:
    """Those along the first axis that compute any of `images`. The last ones of the grid may be partly empty."""
    rows = groups // abreast
    return range(images.start * (rows - 1) // batch * abreast, ceil_div(images.stop * rows, batch) * abreast)
