"""Where memory barriers go, or the turns that stand in for them."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from .dispatch import GlesDispatch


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


class Wait(NamedTuple):
    """What comes before a dispatch: a barrier, or the end of `groups_before` of the `groups_in_all` that take turns."""

    has_barrier: bool
    groups_before: int = 0
    groups_in_all: int = 0


def waits(dispatches: Sequence[GlesDispatch]) -> Iterator[Wait]:
    """One for each. The count knows of no other dispatches, so a run that takes turns lies between barriers."""
    for number, (takes_turns, group) in enumerate(itertools.groupby(dispatches, operator.attrgetter("takes_turns"))):
        run, hazards = list(group), Hazards()
        firsts, before = [0, *itertools.accumulate(math.prod(each.parts[0][1]) for each in run)], 0
        for first, dispatch in zip(firsts, run):
            must_wait, starts_run = hazards.must_wait(dispatch.used, dispatch.written), first == 0
            if takes_turns:
                before = first if must_wait else before
                yield Wait(starts_run, before, firsts[-1])
            else:
                yield Wait(must_wait or (starts_run and number > 0))
