import ctypes
import mmap

import numpy as np
import pytest


@pytest.fixture
def against_guard_page():
    """Copies an array so that it ends at a page that cannot be read."""

    def place(array):
        size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + size), mmap.PAGESIZE, 0) == 0
        placed = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
        placed[...] = array
        return placed

    return place
