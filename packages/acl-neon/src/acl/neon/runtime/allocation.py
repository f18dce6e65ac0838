"""Aligned memory, on huge pages where it is large: streaming weights through small pages is bound by the TLB."""

from __future__ import annotations

import contextlib
import mmap
from typing import TYPE_CHECKING

import numpy as np

from acl.core import LimitError

if TYPE_CHECKING:
    from acl.core.types import Array

SLACK = 256  # bytes behind every block, which micro-kernels may read
_CACHE_LINE = 64
_HUGE_PAGE = 2 << 20
_SLAB = 32 << 20


def allocate(nbytes: int) -> Array:
    """`nbytes` zero bytes on a cache line, with slack behind them."""
    try:
        if nbytes < _HUGE_PAGE // 4:
            block, alignment = np.zeros(nbytes + SLACK + _CACHE_LINE, np.uint8), _CACHE_LINE
        else:
            pages = mmap.mmap(-1, nbytes + SLACK + 2 * _HUGE_PAGE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
            block, alignment = np.frombuffer(pages, np.uint8), _HUGE_PAGE
            # A huge page for the tail would be mostly waste. A system without huge pages is only slower.
            with contextlib.suppress(AttributeError, OSError):
                pages.madvise(mmap.MADV_HUGEPAGE, _misalignment(block, alignment), nbytes + _HUGE_PAGE // 4)
    except (MemoryError, OSError):
        raise LimitError(f"there is no memory for {nbytes >> 20} MiB more") from None
    return block[_misalignment(block, alignment) :][:nbytes]


def _misalignment(block: Array, alignment: int) -> int:
    return int(-block.__array_interface__["data"][0] % alignment)


class Slabs:
    """Hands out one program's packed weights side by side, so that small layers share huge pages."""

    def __init__(self) -> None:
        self._free: Array = np.empty(0, np.uint8)
        self._given = 0

    def allocate(self, nbytes: int) -> Array:
        self._given += nbytes
        if self._given < _HUGE_PAGE // 4 or nbytes > _SLAB // 4:
            return allocate(nbytes)
        if nbytes > len(self._free):
            self._free = allocate(_SLAB)  # pages that are never touched cost nothing
        block, self._free = self._free[:nbytes], self._free[nbytes + -nbytes % _CACHE_LINE :]
        return block
