"""Copies between NumPy arrays and buffers: through pinned memory, or not at all where the two share their memory."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import pyopencl as cl

from acl.core.geometry import round_up
from acl.core.gpu import Limits
from acl.core.gpu.driver import staging
from acl.core.types import Array

from .pinning import Pins

_SMALL_AREA_BYTES = 2**22
_PIECE_BYTES = 2**19  # the device fetches one piece while the host copies the next
_ALIGNMENT = 16  # of the kernels' widest loads
_READ, _BYTE = cl.map_flags.READ, np.dtype(np.uint8)
_LOCKED_SHARES = 1, 3  # the first layers start on the first piece, and last until the second is there


class Buffer(cl.Buffer):
    """Unlike its base, it allows weak references."""

    is_borrowed = False


class Transfers:
    """Pieces are placed one after the other in a staging area, which starts over whenever the queue is idle."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._staging = _pinned(queue, _SMALL_AREA_BYTES)
        self._pins = Pins(queue)
        self._used = 0
        # Until the queue is idle. Dropping a copy's event would wait for it, and a borrowed array could be freed.
        self._events: list[cl.Event] = []
        self._borrowed: list[Buffer] = []

    def borrow(self, array: Array, *, is_output: bool) -> Buffer | None:
        if array.ctypes.data % _ALIGNMENT:
            return None
        access = cl.mem_flags.READ_WRITE if is_output else cl.mem_flags.READ_ONLY
        buffer = Buffer(self._queue.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=_bytes_of(array))
        buffer.is_borrowed = True
        self._borrowed.append(buffer)
        return buffer

    def write_in_pieces(self, buffer: cl.Buffer, array: Array, limits: Limits) -> Iterator[int]:
        data = _bytes_of(array)
        if data.size <= staging.LARGE_BYTES:
            self._write_small(buffer, data, 0)
        elif not limits.is_discrete:
            cl.enqueue_copy(self._queue, buffer, data)
        else:
            self.finish()  # kernels may still read the buffer
            queue = self._copy_queue if limits.overlaps_transfers else self._queue
            if locked := self._pins.locked_part(array):
                yield from self._write_locked(queue, buffer, data, locked)
            else:
                yield from self._write_staged(queue, buffer, data)
        yield data.size

    def _write_locked(self, queue: cl.CommandQueue, buffer: cl.Buffer, data: Array, locked: range) -> Iterator[int]:
        pieces = [locked[start:end] for start, end in staging.pieces_of(len(locked), _LOCKED_SHARES)]
        self._write_small(buffer, data[: locked.start], 0)
        self._write_small(buffer, data[locked.stop :], locked.stop)
        self._queue.flush()
        events = [self._send(queue, buffer, data[piece.start : piece.stop], piece.start) for piece in pieces]
        for end, event in zip((*(piece.stop for piece in pieces[:-1]), data.size), events):
            event.wait()
            yield end

    def _write_staged(self, queue: cl.CommandQueue, buffer: cl.Buffer, data: Array) -> Iterator[int]:
        area = self._large.area
        for offset in range(0, data.size, area.size):
            for start, end in self._large.fill(data[offset : offset + area.size]):
                self._send(queue, buffer, area[start:end], offset + start).wait()
                yield offset + end

    def _send(self, queue: cl.CommandQueue, buffer: cl.Buffer, data: Array, offset: int) -> cl.Event:
        event = cl.enqueue_copy(queue, buffer, data, dst_offset=offset, is_blocking=False)
        queue.flush()
        return event

    def _write_small(self, buffer: cl.Buffer, data: Array, start: int) -> None:
        for offset, piece in _pieces(data):
            if self._is_full(piece):
                self.finish()
            staged = self._place(piece)
            staged[:] = piece
            event = cl.enqueue_copy(self._queue, buffer, staged, dst_offset=start + offset, is_blocking=False)
            self._events.append(event)

    def read(self, buffers: Sequence[cl.Buffer], arrays: Sequence[Array]) -> None:
        arriving: list[tuple[Array, Array]] = []

        def collect() -> None:
            self.finish()
            for piece, staged in arriving:
                piece[:] = staged
            arriving.clear()

        for buffer, array in zip(buffers, arrays):
            if isinstance(buffer, Buffer) and buffer.is_borrowed:
                # Mapping brings the array up to date, where the driver kept a copy or the device a cache.
                mapped, _ = cl.enqueue_map_buffer(self._queue, buffer, _READ, 0, (array.nbytes,), _BYTE)
                mapped.base.release(self._queue)
                continue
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
        self._borrowed.clear()
        self._used = 0

    @functools.cached_property
    def _large(self) -> staging.Staging:
        return staging.Staging(_pinned(self._queue, staging.AREA_BYTES))

    @functools.cached_property
    def _copy_queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self._queue.context, self._queue.device)

    def _is_full(self, piece: Array) -> bool:
        return self._used + piece.size > self._staging.size or len(self._events) >= 256

    def _place(self, piece: Array) -> Array:
        start, self._used = self._used, self._used + round_up(piece.size, 64)
        return self._staging[start : start + piece.size]


def _pinned(queue: cl.CommandQueue, nbytes: int) -> Array:
    size = min(nbytes, queue.device.max_mem_alloc_size)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
    flags = cast(cl.map_flags, _READ | cl.map_flags.WRITE)
    return cast(Array, cl.enqueue_map_buffer(queue, buffer, flags, 0, (size,), _BYTE)[0])


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _pieces(array: Array) -> Iterator[tuple[int, Array]]:
    data = _bytes_of(array)
    return ((offset, data[offset : offset + _PIECE_BYTES]) for offset in range(0, data.size, _PIECE_BYTES))
