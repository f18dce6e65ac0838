"""Where memory barriers go."""

from __future__ import annotations

from collections.abc import Set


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
