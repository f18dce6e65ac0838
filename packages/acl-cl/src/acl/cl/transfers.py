"""Copies between NumPy arrays and buffers, through pinned memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import pyopencl as cl

from acl.core.geometry import round_up
from acl.core.types import Array

_STAGING_BYTES = 2**22
_PIECE_BYTES = 2**19  # the device fetches one piece while the host copies the next


class Transfers:
    """Pieces are placed one after the other in a staging area, which starts over whenever the queue is idle."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        size = min(_STAGING_BYTES, queue.device.max_mem_alloc_size)
        self._pinned = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
        flags = cast(cl.map_flags, cl.map_flags.READ | cl.map_flags.WRITE)
        self._staging: Array = cl.enqueue_map_buffer(queue, self._pinned, flags, 0, (size,), np.dtype(np.uint8))[0]
        self._used = 0
        self._events: list[cl.Event] = []  # dropping a copy's event would wait for it

    def write(self, buffer: cl.Buffer, array: Array) -> None:
        if array.nbytes > self._staging.size:  # the driver's own way is faster for so much
            cl.enqueue_copy(self._queue, buffer, array.reshape(-1).view(np.uint8))
            return
        for offset, piece in _pieces(array):
            if self._is_full(piece):
                self.finish()
            staged = self._place(piece)
            staged[:] = piece
            self._events.append(cl.enqueue_copy(self._queue, buffer, staged, dst_offset=offset, is_blocking=False))

    def read(self, buffers: Sequence[cl.Buffer], arrays: Sequence[Array]) -> None:
        arriving: list[tuple[Array, Array]] = []

        def collect() -> None:
            self.finish()
            for piece, staged in arriving:
                piece[:] = staged
            arriving.clear()

        for buffer, array in zip(buffers, arrays):
            for offset, piece in _pieces(array):
                if self._is_full(piece):
                    collect()
                staged = self._place(piece)
                arriving.append((piece, staged))
                self._events.append(cl.enqueue_copy(self._queue, staged, buffer, src_offset=offset, is_blocking=False))
        collect()

    def finish(self) -> None:
        self._queue.finish()
        self._events.clear()
        self._used = 0

    def _is_full(self, piece: Array) -> bool:
        return self._used + piece.size > self._staging.size or len(self._events) >= 256

    def _place(self, piece: Array) -> Array:
        start, self._used = self._used, self._used + round_up(piece.size, 64)
        return self._staging[start : start + piece.size]


def _pieces(array: Array) -> Iterator[tuple[int, Array]]:
    data = array.reshape(-1).view(np.uint8)
    return ((offset, data[offset : offset + _PIECE_BYTES]) for offset in range(0, data.size, _PIECE_BYTES))
