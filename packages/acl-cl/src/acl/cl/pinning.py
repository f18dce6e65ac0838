"""Locks the pages of arrays that a caller sends again and again, so that the device fetches them where they lie."""

from __future__ import annotations

import functools
import mmap
import os
import weakref
from ctypes import c_size_t, c_uint64, c_void_p
from typing import cast

import numpy as np
import pyopencl as cl

from acl.core.types import Array

from .entry_points import extension_function
from .forking import kept_in_children

_MOST_ARRAYS = 4
_MOST_BYTES = 2**28  # of each; the driver reserves as much on the device
_COPIES_BEFORE_LOCKING = 2  # locking and unlocking cost about as much as one copy
_PINNED_NV = 2


class _Entry:
    """An array's weak references end before its memory is freed, and keep NumPy from resizing it."""

    def __init__(self, owner: Array) -> None:
        self.copies = 0
        self.locks: list[cl.Buffer] = []  # at most one, whose contents are never used
        self.owner = weakref.ref(owner, functools.partial(_unlock, self.locks, os.getpid()))
        kept_in_children(self)


def _unlock(locks: list[cl.Buffer], process: int, owner: object) -> None:
    if os.getpid() == process:  # see `forking`
        locks.clear()


class Pins:
    """The latest large arrays. It needs cl_nv_create_buffer, and locks nothing without that."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._context, self._create = queue.context, None
        if "cl_nv_create_buffer" in queue.device.extensions.split():
            types = c_void_p, c_void_p, c_uint64, c_uint64, c_size_t, c_void_p, c_void_p
            self._create = extension_function(queue.device.platform, "clCreateBufferNV", *types)
        self._entries: list[_Entry] = []

    def locked_part(self, array: Array) -> range | None:
        """Count a copy of a contiguous `array`, and give those of its bytes that are locked: its whole pages."""
        owner = array if array.base is None else array.base
        # Only NumPy's own memory is known to stay mapped for as long as an object lives.
        is_whole = isinstance(owner, np.ndarray) and owner.flags.owndata and owner.nbytes == array.nbytes
        if not is_whole or array.nbytes > _MOST_BYTES:
            return None
        entry, address = self._entry(owner), array.ctypes.data
        part = range(-address % mmap.PAGESIZE, array.nbytes - (address + array.nbytes) % mmap.PAGESIZE)
        if entry.copies == _COPIES_BEFORE_LOCKING and (lock := self.lock(address + part.start, len(part))):
            entry.locks.append(lock)
        entry.copies += 1
        return part if entry.locks else None

    def lock(self, address: int, nbytes: int) -> cl.Buffer | None:
        """None where the driver declines."""
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
        handle = self._create and self._create(self._context.int_ptr, flags, _PINNED_NV, nbytes, address, None)
        return cast(cl.Buffer, cl.Buffer.from_int_ptr(handle, retain=False)) if handle else None

    def _entry(self, owner: Array) -> _Entry:
        entry = next((each for each in self._entries if each.owner() is owner), None)
        if entry is None:
            entry = _Entry(owner)
        others = [each for each in self._entries if each is not entry and each.owner() is not None]
        self._entries = [entry, *others[: _MOST_ARRAYS - 1]]
        return entry
