"""A kernel with its arguments set, and the cheapest way to queue it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
from collections.abc import Callable, Sequence

import pyopencl as cl

from acl.core.gpu import Launch
from acl.core.types import Array

from .source import VECTOR_WORDS, argument_vectors

_Sizes = ctypes.c_size_t * 3
_Vector = ctypes.c_int32 * VECTOR_WORDS


class ClDispatch:
    """`enqueue()` returns OpenCL's status, and makes no event, which saves a sixth of a launch's time."""

    enqueue: Callable[[], int]

    def __init__(self, queue: cl.CommandQueue, launch: Launch, kernel: cl.Kernel) -> None:
        self._queue, self._kernel, self._first_vector = queue, kernel, len(launch.slots)
        self.group = launch.group_size, 1, 1
        self._buffers: Sequence[cl.Buffer] = ()  # a kernel does not keep its arguments alive
        for index, vector in enumerate(argument_vectors(launch), self._first_vector):
            kernel.set_arg(index, vector)
        free = (index for index, name in enumerate(launch.arguments) if name in launch.free_arguments)
        self._free_vectors = {index // VECTOR_WORDS for index in free}
        self._cover(_Sizes(launch.groups[0] * launch.group_size, *launch.groups[1:]))

    def bind(self, buffers: Sequence[cl.Buffer]) -> None:
        for index, buffer in enumerate(buffers):
            self._kernel.set_arg(index, buffer)
        self._buffers = buffers

    def follow(self, words: Array, total: Array) -> list[Callable[[], int | None]]:
        """Read the work-items from `total` at each launch. The calls set the free arguments from `words`."""
        self._cover(_Sizes.from_buffer(total.data))
        vectors = words.reshape(-1, VECTOR_WORDS)
        return [self._setter(self._first_vector + index, vectors[index]) for index in self._free_vectors]

    def enqueue_with_event(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self._kernel, tuple(self._total), self.group)

    def _cover(self, total: ctypes.Array[ctypes.c_size_t]) -> None:
        self._total = total
        if library := _library():
            handles = ctypes.c_void_p(self._queue.int_ptr), ctypes.c_void_p(self._kernel.int_ptr)
            grid = total, _Sizes(*self.group)
            self.enqueue = functools.partial(library.clEnqueueNDRangeKernel, *handles, 3, None, *grid, 0, None, None)
        else:
            self.enqueue = functools.partial(_enqueue_plainly, self._queue, self._kernel, total, self.group)

    def _setter(self, index: int, vector: Array) -> Callable[[], int | None]:
        if library := _library():
            handle, size = ctypes.c_void_p(self._kernel.int_ptr), ctypes.c_size_t(vector.nbytes)
            return functools.partial(library.clSetKernelArg, handle, index, size, _Vector.from_buffer(vector.data))
        return functools.partial(self._kernel.set_arg, index, vector)


def _enqueue_plainly(
    queue: cl.CommandQueue, kernel: cl.Kernel, total: ctypes.Array[ctypes.c_size_t], group: tuple[int, ...]
) -> int:
    cl.enqueue_nd_range_kernel(queue, kernel, tuple(total), group)
    return 0


@functools.cache
def _library() -> ctypes.CDLL | None:
    """Where pyopencl's own calls go: to a preloaded library, or else to the one that it is linked to."""
    for path in (None, inspect.getfile(cl.Kernel)):
        with contextlib.suppress(OSError, TypeError):
            library = ctypes.CDLL(path)
            if hasattr(library, "clEnqueueNDRangeKernel") and hasattr(library, "clSetKernelArg"):
                return library
    return None
