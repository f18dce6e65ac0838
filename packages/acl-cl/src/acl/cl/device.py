"""One OpenCL queue, as the shared host logic sees it."""

from __future__ import annotations

import atexit
import functools
import itertools
import operator
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import pyopencl as cl

from acl.core import AclError, DeviceError
from acl.core.gpu import Device, Launch, Limits
from acl.core.gpu.driver.device import GroupSizeError
from acl.core.gpu.driver.families import family_of
from acl.core.gpu.driver.grids import within_watchdog
from acl.core.gpu.driver.launch import Slot
from acl.core.types import Array

from .command_buffers import CommandBuffer, Functions
from .convoys import Convoy, Member
from .dispatch import ClDispatch, enqueue_all
from .forking import kept_in_children
from .programs import Programs
from .transfers import Buffer, Transfers

_OUT_OF_MEMORY = cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY
_Queued = ClDispatch | Member | CommandBuffer
# By compute capability: how many groups with 48 KiB of local memory a unit holds. The others hold two.
_RESIDENT_GROUPS = {(8, 0): 3, (8, 7): 3, (9, 0): 4, (10, 0): 4}


class ClDevice(Device[cl.Buffer]):
    def __init__(self, queue: cl.CommandQueue) -> None:
        device, platform = queue.device, queue.device.platform
        identity = f"OpenCL; {platform.name}; {platform.version}; {device.name}; {device.driver_version}"
        super().__init__(device.name.strip(), identity, _limits(device))
        self.queue = queue
        self._programs = Programs(queue, identity, self.limits)
        self._transfers = Transfers(queue)
        self._command_buffers = Functions.of(device)
        kept_in_children(self)
        # A daemon thread that is inside pyopencl when Python ends aborts the process.
        atexit.register(_retire, weakref.ref(self))

    @contextmanager
    def entered(self) -> Iterator[None]:
        try:
            yield
        except cl.Error as error:
            raise self._failure(cast(Any, error).code, str(error)) from None

    def new_buffer(self, nbytes: int) -> Buffer:
        return kept_in_children(Buffer(self.queue.context, cl.mem_flags.READ_WRITE, nbytes))

    def write(self, buffer: cl.Buffer, array: Array) -> None:
        for _ in self.write_in_pieces(buffer, array):
            pass

    def write_in_pieces(self, buffer: cl.Buffer, array: Array) -> Iterator[int]:
        return self._transfers.write_in_pieces(buffer, array, self.limits)

    def borrow(self, array: Array, *, is_output: bool) -> Buffer | None:
        buffer = None if self.limits.is_discrete else self._transfers.borrow(array, is_output=is_output)
        return None if buffer is None else kept_in_children(buffer)

    def read(self, buffers: Sequence[cl.Buffer], arrays: Sequence[Array]) -> None:
        self._transfers.read(buffers, arrays)

    def prepare(self, launches: Sequence[Launch]) -> list[ClDispatch | Member]:
        runs = [
            list(run)
            for _, run in itertools.groupby(launches, lambda each: each.seat.convoy if each.seat else object())
        ]
        try:
            kernels = self._programs.kernels(runs)
        except (OSError, sqlite3.Error) as error:
            raise DeviceError(f"pyopencl cannot write its own cache ({error}); set PYOPENCL_NO_CACHE=1") from None
        dispatches: list[ClDispatch | Member] = []
        for run, kernel in zip(runs, kernels):
            if (allowed := self.largest_group(kernel)) < max(launch.group_size for launch in run):
                raise GroupSizeError(kernel.function_name, allowed)
            if len(run) == 1:
                dispatches.append(kept_in_children(ClDispatch(self.queue, run[0], kernel)))
            else:
                convoy = kept_in_children(Convoy(self.queue, run, kernel, self.upload(np.zeros(1, np.int32))))
                dispatches += [Member(convoy, position, launch) for position, launch in enumerate(run)]
        return dispatches

    def largest_group(self, kernel: cl.Kernel) -> int:
        return kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.queue.device)

    def follow(
        self, families: Sequence[Sequence[ClDispatch | Member]], words: Array, groups: Array
    ) -> Callable[[], None]:
        group_sizes = np.array([family[0].group for family in families], np.intp).reshape(-1, 3)
        totals = np.empty_like(group_sizes)
        sizes = self.allocate(words.nbytes) if families else None
        for row, (family, total) in enumerate(zip(families, totals)):
            for dispatch in family:
                if isinstance(dispatch, Member):
                    dispatch.convoy.follow(dispatch.position, cast(Buffer, sizes), row * words.shape[1], row)
                else:
                    dispatch.follow(cast(Buffer, sizes), row * words.shape[1], total)
        convoys = {each.convoy for family in families for each in family if isinstance(each, Member)}

        def update() -> None:
            np.multiply(groups, group_sizes, out=totals)
            rows = groups.tolist()
            for convoy in convoys:
                convoy.resize(rows)
            if sizes is not None and words.size:
                self.write(sizes, words)

        update()
        return update

    def recorded(self, dispatches: Sequence[Any]) -> list[_Queued]:
        if any(isinstance(each, Member) for each in dispatches):
            return [each for each in dispatches if not (isinstance(each, Member) and each.position)]
        result: list[_Queued] = []
        for is_cut, group in itertools.groupby(dispatches, operator.attrgetter("is_cut")):
            functions = None if is_cut else self._command_buffers
            for run in within_watchdog(list(group)):
                buffer = CommandBuffer.of(functions, self.queue, run) if functions and len(run) > 1 else None
                result += [buffer] if buffer else run
        return result

    def submit_images(self, dispatches: Sequence[ClDispatch], images: range, batch: int) -> None:
        self._flush(functools.partial(dispatch.enqueue_images, images, batch) for dispatch in dispatches)

    def submit(self, dispatches: Sequence[_Queued]) -> None:
        for run in within_watchdog(dispatches) if self.limits.family else [dispatches]:
            self._flush(map(operator.attrgetter("enqueue"), run))

    def finish(self) -> None:
        self._transfers.finish()

    def time(self, dispatches: Sequence[ClDispatch | Member]) -> list[float]:
        self.finish()
        queue = self._timed_queue
        for _ in range(min(len(dispatches) // 4 + 1, 64) if self.limits.is_gpu else 0):
            self._delay.enqueue_with_events(queue)
        events = [dispatch.enqueue_with_events(queue) for dispatch in dispatches]
        queue.finish()
        return [sum(event.profile.end - event.profile.start for event in parts) * 1e-9 for parts in events]

    def _flush(self, enqueues: Iterable[Callable[[], int]]) -> None:
        if status := enqueue_all(enqueues):
            name = cast(Any, cl.status_code).to_string(status, "status %d")
            raise self._failure(status, f"a launch gave {name}")
        self.queue.flush()

    def _failure(self, status: int, detail: str) -> AclError:
        if status in _OUT_OF_MEMORY:
            return self.memory_error(detail)
        return DeviceError(
            f"{self.name} failed: {detail}; try a smaller batch, a newer driver or another device (ACL_CL_DEVICE)"
        )

    @functools.cached_property
    def _delay(self) -> ClDispatch | Member:
        """About as long as it takes to queue eight launches."""
        constants = {"SRC_T": 0, "DST_T": 0, "SUM_T": 0, "V": 1, "WG": 1}
        [dispatch] = self.prepare([Launch("delay", constants, {"ITERATIONS": 32000}, {}, {"dst": Slot(4)}, (1, 1, 1))])
        dispatch.bind([self.allocate(4)])
        return dispatch

    @functools.cached_property
    def _timed_queue(self) -> cl.CommandQueue:
        """A second queue, since time stamps slow every launch down."""
        return cl.CommandQueue(self.queue.context, self.queue.device, cl.command_queue_properties.PROFILING_ENABLE)


def _retire(reference: weakref.ref[ClDevice]) -> None:
    if device := reference():
        device.retire()


def _limits(device: cl.Device) -> Limits:
    is_nvidia = "cl_nv_device_attribute_query" in device.extensions
    capability = (device.compute_capability_major_nv, device.compute_capability_minor_nv) if is_nvidia else (0, 0)
    family, matrix_units = family_of(device.name), capability >= (8, 0)
    return Limits(
        group_size=min(device.max_work_group_size, device.max_work_item_sizes[0]),
        local_bytes=device.local_mem_size - 128,  # NVIDIA's compiler keeps a word, and a convoy aligns what follows
        buffer_bytes=device.max_mem_alloc_size // 16 * 16,
        buffers=16,
        memory_bytes=device.global_mem_size,
        compute_units=device.max_compute_units,
        is_gpu=not device.type & cl.device_type.CPU,
        is_discrete=bool(device.type & cl.device_type.GPU) and not device.host_unified_memory,
        fast_local_memory=device.local_mem_type == cl.device_local_mem_type.LOCAL and family is None,
        matrix_units=matrix_units,
        byte_products=matrix_units or (not is_nvidia and "cl_khr_integer_dot_product" in device.extensions),
        half_arithmetic="cl_khr_fp16" in device.extensions,
        image_texels=device.image_max_buffer_size if device.image_support else 0,
        overlaps_transfers=is_nvidia,
        convoy_groups=_RESIDENT_GROUPS.get(capability, 2) if matrix_units else 0,
        family=family,
    )
