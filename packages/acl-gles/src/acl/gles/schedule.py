"""Where memory barriers go, and how a grid is cut into dispatches that GL accepts."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence, Set

Triple = tuple[int, int, int]


class Hazards:
    """The buffers in use since the last barrier. GL is free to overlap dispatches that no barrier separates."""

    __slots__ = ("_used", "_written")

    def __init__(self) -> None:
        self._used: set[int] = set()
        self._written: set[int] = set()

    def must_wait(self, used: Set[int], written: Set[int]) -> bool:
        """Record a dispatch's buffers, and tell whether a barrier must come before it."""
        # Buffers are reused, so overwriting what an earlier dispatch reads or writes is a dependency too.
        waits = not (self._used.isdisjoint(written) and self._written.isdisjoint(used))
        if waits:
            self.clear()
        self._used |= used
        self._written |= written
        return waits

    def clear(self) -> None:
        self._used.clear()
        self._written.clear()


def split_grid(groups: Sequence[int], limit: Sequence[int]) -> Iterator[tuple[Triple, Triple]]:
    """The first group and the group counts of dispatches that cover `groups`. GL ignores one beyond its limit."""
    for x, y, z in itertools.product(*(range(0, count, most) for count, most in zip(groups, limit))):
        yield (x, y, z), (min(limit[0], groups[0] - x), min(limit[1], groups[1] - y), min(limit[2], groups[2] - z))
