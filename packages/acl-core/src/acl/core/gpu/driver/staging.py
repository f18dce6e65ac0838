"""Fills pinned memory from several threads, since one core copies at a fraction of the bus's rate."""

from __future__ import annotations

import itertools
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from queue import SimpleQueue

from ...types import Array

LARGE_BYTES = 2**22  # below this, waking threads takes longer than they save
AREA_BYTES = 2**25

# In a virtual machine each hand-over of the GIL takes as long as copying a megabyte, so threads and pieces are few.
_MOST_THREADS = 5  # with the caller's
_SHARES = 2, 3

Piece = tuple[int, int]  # its start and end


def pieces_of(nbytes: int, shares: Sequence[int]) -> list[Piece]:
    ends = [nbytes * share // sum(shares) for share in itertools.accumulate(shares)]
    return [(start, end) for start, end in itertools.pairwise((0, *ends)) if start < end]


class _Fill:
    """One array's copy, in `count` slices to each piece. Whichever thread is free takes the next slice."""

    def __init__(self, area: Array, data: Array, count: int) -> None:
        self._area, self._data, self._count = area, data, count
        self.done = {piece: threading.Event() for piece in pieces_of(data.size, _SHARES)}
        self.slices = iter([(piece, at) for piece in self.done for at in range(count)])
        self._copied = {piece: itertools.count(1) for piece in self.done}

    def copy(self, piece: Piece, at: int) -> None:
        start, end = (piece[0] + (piece[1] - piece[0]) * each // self._count for each in (at, at + 1))
        self._area[start:end] = self._data[start:end]
        if next(self._copied[piece]) == self._count:
            self.done[piece].set()


class Staging:
    """`area` is bytes that the device can fetch. The threads end when this is collected.

    They are no `ThreadPoolExecutor`, which takes longer to start them, and refuses once the main thread has returned.
    """

    def __init__(self, area: Array) -> None:
        self.area, self._is_idle = area, True
        count = max(1, min(_MOST_THREADS, os.cpu_count() or 1) - 1)
        self._inboxes: list[SimpleQueue[_Fill | threading.Event | None]] = [SimpleQueue() for _ in range(count)]
        for inbox in self._inboxes:
            threading.Thread(target=_serve, args=[inbox], name="acl-staging", daemon=True).start()
            weakref.finalize(self, inbox.put, None).atexit = False

    def fill(self, data: Array) -> Iterator[Piece]:
        """Copy `data` to the area's start, and give each piece in turn, once it is there."""
        for inbox in () if self._is_idle else self._inboxes:  # the copies of an interrupted call must end first
            inbox.put(reached := threading.Event())
            reached.wait()
        self._is_idle, fill = False, _Fill(self.area, data, len(self._inboxes) + 1)
        own = next(fill.slices)
        for inbox in self._inboxes:
            inbox.put(fill)
        fill.copy(*own)
        for piece, done in fill.done.items():
            done.wait()
            yield piece
        self._is_idle = True


def _serve(inbox: SimpleQueue[_Fill | threading.Event | None]) -> None:
    while message := inbox.get():
        if isinstance(message, _Fill):
            for piece, at in message.slices:
                message.copy(piece, at)
        else:
            message.set()
        del message  # the caller's array must not be kept alive
