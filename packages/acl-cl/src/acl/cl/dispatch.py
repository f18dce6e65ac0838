"""A kernel with its arguments set, and the cheapest way to queue it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
from collections.abc import Callable, Sequence

import pyopencl as cl

from acl.core.gpu import Launch

from .source import argument_vectors

_Sizes = ctypes.c_size_t * 3


class ClDispatch:
    """`enqueue()` returns OpenCL's status, and makes no event, which saves a sixth of a launch's time."""

    def __init__(self, queue: cl.CommandQueue, launch: Launch, kernel: cl.Kernel) -> None:
        self._kernel = kernel
        self._sizes = (launch.groups[0] * launch.group_size, *launch.groups[1:]), (launch.group_size, 1, 1)
        self._buffers: Sequence[cl.Buffer] = ()  # a kernel does not keep its arguments alive
        for index, vector in enumerate(argument_vectors(launch), len(launch.slots)):
            kernel.set_arg(index, vector)
        self.enqueue: Callable[[], int]
        if function := _enqueue_function():
            handles = ctypes.c_void_p(queue.int_ptr), ctypes.c_void_p(kernel.int_ptr)
            grid = (_Sizes(*sizes) for sizes in self._sizes)
            self.enqueue = functools.partial(function, *handles, 3, None, *grid, 0, None, None)
        else:
            self.enqueue = functools.partial(_enqueue_plainly, queue, kernel, *self._sizes)

    def bind(self, buffers: Sequence[cl.Buffer]) -> None:
        for index, buffer in enumerate(buffers):
            self._kernel.set_arg(index, buffer)
        self._buffers = buffers

    def enqueue_with_event(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self._kernel, *self._sizes)


def _enqueue_plainly(queue: cl.CommandQueue, kernel: cl.Kernel, total: tuple[int, ...], group: tuple[int, ...]) -> int:
    cl.enqueue_nd_range_kernel(queue, kernel, total, group)
    return 0


@functools.cache
def _enqueue_function() -> Callable[..., int] | None:
    """The very function that pyopencl calls: a preloaded one, or else that of the library it is linked to."""
    for library in (None, inspect.getfile(cl.Kernel)):
        with contextlib.suppress(OSError, AttributeError, TypeError):
            return ctypes.CDLL(library).clEnqueueNDRangeKernel
    return None
