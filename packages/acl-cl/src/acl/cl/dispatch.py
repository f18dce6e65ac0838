"""A kernel with its arguments set, and the cheapest way to queue it."""

from __future__ import annotations

import ctypes
import functools
import operator
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import pyopencl as cl

from acl.core.gpu import Element, Launch
from acl.core.gpu.driver.grids import groups_of_images, split_grid
from acl.core.types import Array

from .entry_points import entry_point
from .source import argument_vectors

_Sizes = ctypes.c_size_t * 3
_Array: TypeAlias = "ctypes.Array[ctypes.c_size_t]"
_CHANNEL_TYPES = {
    Element.F32: cl.channel_type.FLOAT,
    Element.F16: cl.channel_type.HALF_FLOAT,
    Element.S16: cl.channel_type.SIGNED_INT16,
    Element.S32: cl.channel_type.SIGNED_INT32,
}


class ClDispatch:
    """`enqueue()` returns OpenCL's status, and makes no event, which saves a sixth of a launch's time."""

    enqueue: Callable[[], int]

    def __init__(self, queue: cl.CommandQueue, launch: Launch, kernel: cl.Kernel) -> None:
        self._queue, self._kernel, self._launch = queue, kernel, launch
        self.group = launch.group_size, 1, 1
        self.is_cut, self.watchdog_share = launch.is_cut, launch.watchdog_share
        self._buffers: Sequence[cl.Buffer] = ()  # a kernel does not keep its arguments alive
        self._image: cl.Image | None = None
        for index, vector in enumerate(argument_vectors(launch), len(launch.slots)):
            kernel.set_arg(index, vector)
        self._cover(_Sizes(launch.groups[0] * launch.group_size, *launch.groups[1:]))

    @property
    def kernel_and_grid(self) -> tuple[object, ...]:
        """As OpenCL's functions take them."""
        return ctypes.c_void_p(self._kernel.int_ptr), 3, None, self._total, _Sizes(*self.group)

    def bind(self, buffers: Sequence[cl.Buffer]) -> None:
        for index, buffer in enumerate(buffers):
            self._kernel.set_arg(index, buffer)
        self._buffers = buffers
        if (texel := self._launch.texel) is not None and self._image is None:
            params = buffers[list(self._launch.slots).index("params")]
            layout = cl.ImageFormat(cl.channel_order.RGBA, _CHANNEL_TYPES[texel])
            shape = (params.size // (4 * texel.size),)
            self._image = cl.create_image(self._queue.context, cl.mem_flags.READ_ONLY, layout, shape, buffer=params)
            self._kernel.set_arg(self._kernel.num_args - 1, self._image)

    def follow(self, sizes: cl.Buffer, start: int, total: Array) -> None:
        """From now on, take the free arguments from word `start` of `sizes`, and the work-items from `total`."""
        self._cover(_Sizes.from_buffer(total.data))
        if self._launch.free_arguments:
            vectors, first = argument_vectors(self._launch), len(self._launch.slots)
            self._kernel.set_arg(first, struct.pack("i", start) + vectors[0][4:])
            self._kernel.set_arg(first + len(vectors), sizes)
            self._sizes = sizes

    def enqueue_images(self, images: range, batch: int) -> int:
        (items, *others), size, abreast = self._total, self.group[0], self._launch.abreast
        assert abreast is not None
        groups = groups_of_images(items // size, abreast, images, batch)
        total, offset = _Sizes(len(groups) * size, *others), _Sizes(groups.start * size, 0, 0)
        return enqueuer(self._queue, self._kernel, total, self.group, offset)() if groups else 0

    def enqueue_with_events(self, queue: cl.CommandQueue) -> list[cl.Event]:
        """One event for each part of the grid."""
        if not self._launch.is_cut:
            event = cl.enqueue_nd_range_kernel(queue, self._kernel, tuple(self._total), self.group)
            if self.watchdog_share:
                queue.flush()
            return [event]
        return _enqueue_parts(queue, self._kernel, self._total, self._launch)

    def _cover(self, total: _Array) -> None:
        self._total = total
        if self._launch.is_cut:
            self.enqueue = functools.partial(_enqueue_cut, self._queue, self._kernel, total, self._launch)
        else:
            self.enqueue = enqueuer(self._queue, self._kernel, total, self.group)


def enqueuer(
    queue: cl.CommandQueue,
    kernel: cl.Kernel,
    total: _Array,
    group: tuple[int, ...],
    offset: _Array | None = None,
) -> Callable[[], int]:
    """Each call queues as many work-items as `total` then holds."""
    if function := entry_point("clEnqueueNDRangeKernel"):
        handles = ctypes.c_void_p(queue.int_ptr), ctypes.c_void_p(kernel.int_ptr)
        return functools.partial(function, *handles, 3, offset, total, _Sizes(*group), 0, None, None)
    return functools.partial(_enqueue_plainly, queue, kernel, total, group, offset)


def enqueue_all(enqueues: Iterable[Callable[[], int]]) -> int:
    """The status of the first that fails, or 0. No Python code runs between two launches."""
    return next(filter(None, map(operator.call, enqueues)), 0)


def _enqueue_plainly(
    queue: cl.CommandQueue, kernel: cl.Kernel, total: _Array, group: tuple[int, ...], offset: _Array | None
) -> int:
    cl.enqueue_nd_range_kernel(queue, kernel, tuple(total), group, tuple(offset) if offset else None)
    return 0


def _enqueue_parts(queue: cl.CommandQueue, kernel: cl.Kernel, total: _Array, launch: Launch) -> list[cl.Event]:
    size, events = launch.group_size, []
    groups = total[0] // size, total[1], total[2]
    for (x, *first), (count, *counts) in split_grid(groups, groups, launch.most_groups):
        items, offset = (count * size, *counts), (x * size, *first)
        events.append(cl.enqueue_nd_range_kernel(queue, kernel, items, (size, 1, 1), offset))
        queue.flush()  # a watchdog times all that one flush hands over
    return events


def _enqueue_cut(queue: cl.CommandQueue, kernel: cl.Kernel, total: _Array, launch: Launch) -> int:
    _enqueue_parts(queue, kernel, total, launch)
    return 0
