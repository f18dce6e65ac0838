"""A kernel with its arguments set, and the cheapest way to queue it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
import struct
from collections.abc import Callable, Sequence

import pyopencl as cl

from acl.core.gpu import Launch
from acl.core.gpu.driver.grids import split_grid
from acl.core.types import Array

from .source import argument_vectors

_Sizes = ctypes.c_size_t * 3


class ClDispatch:
    """`enqueue()` returns OpenCL's status, and makes no event, which saves a sixth of a launch's time."""

    enqueue: Callable[[], int]

    def __init__(self, queue: cl.CommandQueue, launch: Launch, kernel: cl.Kernel) -> None:
        self._queue, self._kernel, self._launch = queue, kernel, launch
        self.group = launch.group_size, 1, 1
        self._buffers: Sequence[cl.Buffer] = ()  # a kernel does not keep its arguments alive
        for index, vector in enumerate(argument_vectors(launch), len(launch.slots)):
            kernel.set_arg(index, vector)
        self._cover(_Sizes(launch.groups[0] * launch.group_size, *launch.groups[1:]))

    def bind(self, buffers: Sequence[cl.Buffer]) -> None:
        for index, buffer in enumerate(buffers):
            self._kernel.set_arg(index, buffer)
        self._buffers = buffers

    def follow(self, sizes: cl.Buffer, start: int, total: Array) -> None:
        """From now on, take the free arguments from word `start` of `sizes`, and the work-items from `total`."""
        self._cover(_Sizes.from_buffer(total.data))
        if self._launch.free_arguments:
            vectors, first = argument_vectors(self._launch), len(self._launch.slots)
            self._kernel.set_arg(first, struct.pack("i", start) + vectors[0][4:])
            self._kernel.set_arg(first + len(vectors), sizes)
            self._sizes = sizes

    def enqueue_with_events(self, queue: cl.CommandQueue) -> list[cl.Event]:
        """One event for each part of the grid."""
        if not self._launch.is_cut:
            return [cl.enqueue_nd_range_kernel(queue, self._kernel, tuple(self._total), self.group)]
        return _enqueue_parts(queue, self._kernel, self._total, self._launch)

    def _cover(self, total: ctypes.Array[ctypes.c_size_t]) -> None:
        self._total = total
        if self._launch.is_cut:
            self.enqueue = functools.partial(_enqueue_cut, self._queue, self._kernel, total, self._launch)
        elif function := _enqueue_function():
            handles = ctypes.c_void_p(self._queue.int_ptr), ctypes.c_void_p(self._kernel.int_ptr)
            grid = total, _Sizes(*self.group)
            self.enqueue = functools.partial(function, *handles, 3, None, *grid, 0, None, None)
        else:
            self.enqueue = functools.partial(_enqueue_plainly, self._queue, self._kernel, total, self.group)


def _enqueue_plainly(
    queue: cl.CommandQueue, kernel: cl.Kernel, total: ctypes.Array[ctypes.c_size_t], group: tuple[int, ...]
) -> int:
    cl.enqueue_nd_range_kernel(queue, kernel, tuple(total), group)
    return 0


def _enqueue_parts(
    queue: cl.CommandQueue, kernel: cl.Kernel, total: ctypes.Array[ctypes.c_size_t], launch: Launch
) -> list[cl.Event]:
    size, events = launch.group_size, []
    groups = total[0] // size, total[1], total[2]
    for (x, *first), (count, *counts) in split_grid(groups, groups, launch.most_groups):
        items, offset = (count * size, *counts), (x * size, *first)
        events.append(cl.enqueue_nd_range_kernel(queue, kernel, items, (size, 1, 1), offset))
        queue.flush()  # a watchdog times all that one flush hands over
    return events


def _enqueue_cut(
    queue: cl.CommandQueue, kernel: cl.Kernel, total: ctypes.Array[ctypes.c_size_t], launch: Launch
) -> int:
    _enqueue_parts(queue, kernel, total, launch)
    return 0


@functools.cache
def _enqueue_function() -> Callable[..., int] | None:
    """The very function that pyopencl calls: a preloaded one, or else that of the library it is linked to."""
    for library in (None, inspect.getfile(cl.Kernel)):
        with contextlib.suppress(OSError, AttributeError, TypeError):
            return ctypes.CDLL(library).clEnqueueNDRangeKernel
    return None
