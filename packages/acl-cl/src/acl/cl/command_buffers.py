"""Many launches in one call, where the driver has cl_khr_command_buffer."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_int, c_uint, c_void_p
from typing import Any, NamedTuple

import pyopencl as cl

from .dispatch import ClDispatch, enqueue_all
from .entry_points import extension_function

_PENDING = cl.status_code.INVALID_OPERATION  # the last submission of the same buffer has not ended


class Functions(NamedTuple):
    """The extension is provisional. With their optional arguments null, these are the same in each version."""

    create: Any
    add_kernel: Any
    finalize: Any
    enqueue: Any
    release: Any

    @classmethod
    def of(cls, device: cl.Device) -> Functions | None:
        if "cl_khr_command_buffer" not in device.extensions.split():
            return None
        pointer = c_void_p
        signatures = {
            "clCreateCommandBufferKHR": (pointer, c_uint, *[pointer] * 3),
            "clCommandNDRangeKernelKHR": (c_int, *[pointer] * 4, c_uint, *[pointer] * 3, c_uint, *[pointer] * 3),
            "clFinalizeCommandBufferKHR": (c_int, pointer),
            "clEnqueueCommandBufferKHR": (c_int, c_uint, pointer, pointer, c_uint, pointer, pointer),
            "clReleaseCommandBufferKHR": (c_int, pointer),
        }
        functions = [extension_function(device.platform, name, *types) for name, types in signatures.items()]
        return cls(*functions) if all(functions) else None


class CommandBuffer:
    """It is queued as a dispatch is."""

    def __init__(self, functions: Functions, handle: int, dispatches: Sequence[ClDispatch]) -> None:
        self._functions, self._handle = functions, handle
        self._enqueues = [dispatch.enqueue for dispatch in dispatches]
        self.watchdog_share = sum(dispatch.watchdog_share for dispatch in dispatches)
        weakref.finalize(self, _release, functions.release, handle, os.getpid()).atexit = False

    @classmethod
    def of(cls, functions: Functions, queue: cl.CommandQueue, dispatches: Sequence[ClDispatch]) -> CommandBuffer | None:
        """None where the driver declines, as it may for a queue's properties."""
        handle = functions.create(1, byref(c_void_p(queue.int_ptr)), None, None)
        if not handle:
            return None
        buffer, earlier = cls(functions, handle, dispatches), None
        for dispatch in dispatches:
            point = byref(c_uint())  # early versions order the commands by these alone
            waits = (0, None) if earlier is None else (1, earlier)
            if functions.add_kernel(handle, None, None, *dispatch.kernel_and_grid, *waits, point, None):
                return None
            earlier = point
        return None if functions.finalize(handle) else buffer

    def enqueue(self) -> int:
        status: int = self._functions.enqueue(0, None, self._handle, 0, None, None)
        return enqueue_all(self._enqueues) if status == _PENDING else status


def _release(release: Callable[[int], int], handle: int, process: int) -> None:
    if os.getpid() == process:  # see `forking`
        release(handle)
