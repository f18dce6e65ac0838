"""One OpenCL queue, as the shared host logic sees it."""

from __future__ import annotations

import functools
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyopencl as cl

from acl.core import DeviceError
from acl.core.gpu import Device, Launch, Limits
from acl.core.types import Array

from .programs import Programs
from .transfers import Transfers

_OUT_OF_MEMORY = cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY


class Buffer(cl.Buffer):
    """Unlike its base, it allows weak references."""


class ClDispatch:
    __slots__ = ("buffers", "global_size", "kernel", "local_size")

    def __init__(self, launch: Launch, kernel: cl.Kernel) -> None:
        self.kernel = kernel
        self.local_size = launch.group_size, 1, 1
        self.global_size = launch.groups[0] * launch.group_size, *launch.groups[1:]
        self.buffers: Sequence[cl.Buffer] = ()  # a kernel does not keep its arguments alive
        for index, number in enumerate(launch.arguments.values(), len(launch.slots)):
            kernel.set_arg(index, struct.pack("f" if isinstance(number, float) else "i", number))

    def bind(self, buffers: Sequence[cl.Buffer]) -> None:
        for index, buffer in enumerate(buffers):
            self.kernel.set_arg(index, buffer)
        self.buffers = buffers


class ClDevice(Device):
    def __init__(self, queue: cl.CommandQueue) -> None:
        device, platform = queue.device, queue.device.platform
        identity = f"OpenCL; {platform.name}; {platform.version}; {device.name}; {device.driver_version}"
        super().__init__(device.name.strip(), identity, _limits(device))
        self.queue = queue
        self._programs = Programs(queue, identity, in_parallel=self.limits.is_gpu)
        self._transfers = Transfers(queue)

    @contextmanager
    def entered(self) -> Iterator[None]:
        try:
            yield
        except cl.Error as error:
            if error.code in _OUT_OF_MEMORY:
                raise self.memory_error(str(error)) from None
            raise DeviceError(
                f"{self.name} failed: {error}; try a smaller batch, a newer driver or another device (ACL_CL_DEVICE)"
            ) from None

    def new_buffer(self, nbytes: int) -> Buffer:
        return Buffer(self.queue.context, cl.mem_flags.READ_WRITE, nbytes)

    def write(self, buffer: cl.Buffer, array: Array) -> None:
        self._transfers.write(buffer, array)

    def read(self, buffers: Sequence[cl.Buffer], arrays: Sequence[Array]) -> None:
        self._transfers.read(buffers, arrays)

    def prepare(self, launches: Sequence[Launch]) -> list[ClDispatch]:
        return list(map(ClDispatch, launches, self._programs.kernels(launches)))

    def submit(self, dispatches: Sequence[ClDispatch]) -> None:
        queue, enqueue = self.queue, cl.enqueue_nd_range_kernel
        for dispatch in dispatches:
            enqueue(queue, dispatch.kernel, dispatch.global_size, dispatch.local_size)
        queue.flush()

    def finish(self) -> None:
        self._transfers.finish()

    def time(self, dispatches: Sequence[ClDispatch]) -> list[float]:
        self.finish()
        queue = self._timed_queue
        events = [cl.enqueue_nd_range_kernel(queue, d.kernel, d.global_size, d.local_size) for d in dispatches]
        queue.finish()
        return [(event.profile.end - event.profile.start) * 1e-9 for event in events]

    @functools.cached_property
    def _timed_queue(self) -> cl.CommandQueue:
        """A second queue, since time stamps slow every launch down."""
        return cl.CommandQueue(self.queue.context, self.queue.device, cl.command_queue_properties.PROFILING_ENABLE)


def _limits(device: cl.Device) -> Limits:
    is_nvidia = "cl_nv_device_attribute_query" in device.extensions
    return Limits(
        group_size=min(device.max_work_group_size, device.max_work_item_sizes[0]),
        local_bytes=device.local_mem_size - 16,  # NVIDIA's compiler keeps a word for itself
        buffer_bytes=device.max_mem_alloc_size // 16 * 16,
        memory_bytes=device.global_mem_size,
        compute_units=device.max_compute_units,
        is_gpu=not device.type & cl.device_type.CPU,
        fast_local_memory=device.local_mem_type == cl.device_local_mem_type.LOCAL,
        matrix_units=is_nvidia and device.compute_capability_major_nv >= 8,
    )
