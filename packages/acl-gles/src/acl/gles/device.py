"""Buffers, shaders and dispatches on one OpenGL ES context."""

from __future__ import annotations

import functools
import itertools
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import moderngl

from acl.core import DeviceError
from acl.core.geometry import round_up
from acl.core.gpu import Device, Launch
from acl.core.gpu.driver import staging
from acl.core.gpu.driver.grids import split_grid, within_watchdog
from acl.core.types import Array

from . import source
from .blocks import to_pack
from .context import GUARANTEED_BINDINGS, STORAGE_BARRIER, TRANSFER_BARRIER, Context
from .dispatch import GlesDispatch, Owned, Shader
from .replay import Replay
from .schedule import Hazards

_IDLE_SHADERS = 256  # kept after their last plan is gone
_READBACK_BYTES = 2**22
_FIRST_FLUSH, _FLUSH_INTERVAL = 3, 8  # in dispatches; the GPU sees work only at a flush, and each costs two dispatches


class GlesDevice(Device[Owned]):
    """`context` must be current while this is made."""

    def __init__(self, context: Context, *, guaranteed_limits: bool = False) -> None:
        limits, self.group_limit = context.limits(guaranteed_only=guaranteed_limits)
        egl = context.egl
        identity = f"gles {egl.vendor} {egl.description}{' at minimum limits' if guaranteed_limits else ''}"
        self.context, self.bindings = context, GUARANTEED_BINDINGS if guaranteed_limits else context.bindings()
        super().__init__(egl.description, identity, replace(limits, buffers=self.bindings))
        self._is_entered = False
        self._garbage: list[Any] = []
        self._hazards = Hazards()
        self._shaders: weakref.WeakValueDictionary[object, Shader] = weakref.WeakValueDictionary()
        self._recent_shaders: OrderedDict[object, Shader] = OrderedDict()
        # Mapping a buffer makes a discrete GPU's driver move it to host memory for good, so reads go through this one.
        self._readback = context.readback_buffer(_READBACK_BYTES)
        context.check("starting")

    @contextmanager
    def entered(self) -> Iterator[None]:
        if self._is_entered:
            yield
            return
        with self.context.egl:
            try:
                self._is_entered = True
                yield
            finally:
                self._is_entered = False
                self._delete_garbage()

    def new_buffer(self, nbytes: int) -> Owned:
        self._delete_garbage()
        with self._checked(f"allocating {nbytes:,} bytes"):
            return Owned(self._garbage, self.context.gl.buffer(reserve=nbytes))

    def write(self, buffer: Owned, array: Array) -> None:
        with self._checked("receiving a tensor"):
            self.context.gl.memory_barrier(TRANSFER_BARRIER)
            if array.nbytes > staging.LARGE_BYTES and self.limits.is_discrete and self._pinned:
                self._write_through(*self._pinned, buffer, _bytes_of(array))
            else:
                buffer.gl.write(_bytes_of(array))

    def read(self, buffers: Sequence[Owned], arrays: Sequence[Array]) -> None:
        with self._checked("returning a tensor"):
            self._download(buffers, arrays)

    def prepare(self, launches: Sequence[Launch]) -> list[GlesDispatch]:
        with self._checked("compiling shaders"):
            return [self._prepare(launch) for launch in launches]

    def follow(self, families: Sequence[Sequence[GlesDispatch]], words: Array, groups: Array) -> Callable[[], None]:
        shared = []
        for row, (first, *others) in enumerate(families):
            start = row * words.strides[0]
            span = slice(start, start + first.kept_bytes - source.FIRST_GROUP.size)
            shared.append((first.parts, span, first.most_groups))
            for dispatch in others:
                dispatch.parts = first.parts
        origin, (most_x, most_y, most_z) = source.FIRST_GROUP.pack(0, 0, 0), self.group_limit

        def update() -> None:
            data = words.tobytes()
            for (parts, span, most), (x, y, z) in zip(shared, groups.tolist()):
                if most is None and x <= most_x and y <= most_y and z <= most_z:
                    parts[:] = [(origin + data[span], (x, y, z))]
                else:
                    grids = split_grid((x, y, z), self.group_limit, most)
                    parts[:] = [(source.FIRST_GROUP.pack(*first) + data[span], counts) for first, counts in grids]

        return update

    def recorded(self, dispatches: Sequence[GlesDispatch]) -> list[GlesDispatch | Replay]:
        result: list[GlesDispatch | Replay] = []
        for is_plain, group in itertools.groupby(dispatches, lambda each: len(each.parts) == 1 and not each.refills):
            run = list(group)
            result += [Replay(each, self) for each in within_watchdog(run)] if is_plain else run
        return result

    def submit(self, dispatches: Sequence[GlesDispatch | Replay]) -> None:
        with self._checked("running shaders"):
            self._submit(dispatches)

    def finish(self) -> None:
        with self._checked("running shaders"):
            self.context.finish()

    def time(self, dispatches: Sequence[GlesDispatch]) -> list[float]:
        with self._checked("running shaders"):
            return self._time(dispatches)

    @contextmanager
    def _checked(self, doing: str) -> Iterator[None]:
        assert self._is_entered, "GL would ignore these calls"
        try:
            yield
        except moderngl.Error as error:
            raise DeviceError(f"{self.name} failed while {doing}: {error}") from None
        finally:
            self.context.check(doing)

    def _delete_garbage(self) -> None:
        while self._garbage:
            self._garbage.pop().release()

    @functools.cached_property
    def _pinned(self) -> tuple[moderngl.Buffer, staging.Staging] | None:
        pinned = self.context.pinned_buffer(staging.AREA_BYTES)
        return pinned and (pinned[0], staging.Staging(pinned[1]))

    def _write_through(self, pinned: moderngl.Buffer, stage: staging.Staging, buffer: Owned, data: Array) -> None:
        for offset in range(0, data.size, stage.area.size):
            self.context.finish()  # the device may still be fetching from the area
            for start, end in stage.fill(data[offset : offset + stage.area.size]):
                self.context.gl.copy_buffer(buffer.gl, pinned, end - start, start, offset + start)
                self.context.flush()

    def _download(self, buffers: Sequence[Owned], arrays: Sequence[Array]) -> None:
        gl = self.context.gl
        gl.memory_barrier(TRANSFER_BARRIER)
        # Small outputs share the readback buffer, and so one wait.
        waiting: list[tuple[Array, int]] = []

        def collect() -> None:
            self.context.finish()
            for piece, offset in waiting:
                self._readback.read_into(piece, size=piece.size, offset=offset)
            waiting.clear()

        used = 0
        for buffer, array in zip(buffers, arrays):
            data = _bytes_of(array)
            for start in range(0, data.size, _READBACK_BYTES):
                piece = data[start : start + _READBACK_BYTES]
                if used + piece.size > _READBACK_BYTES:
                    collect()
                    used = 0
                gl.copy_buffer(self._readback, buffer.gl, piece.size, read_offset=start, write_offset=used)
                waiting.append((piece, used))
                used += round_up(piece.size, 16)
        collect()

    def _prepare(self, launch: Launch) -> GlesDispatch:
        grids = list(split_grid(launch.groups, self.group_limit, launch.most_groups))
        is_split = len(grids) > 1 or launch.is_free  # a free grid may outgrow one dispatch
        parts = [(source.pack_arguments(launch, first if is_split else None), counts) for first, counts in grids]
        packed = to_pack(launch, self.bindings)
        return GlesDispatch(self, self.context, launch, packed, self._shader(launch, packed, is_split), parts)

    def _shader(self, launch: Launch, packed: Sequence[str], is_split: bool) -> Shader:
        key = launch.variant, tuple(packed), is_split
        shader = self._shaders.get(key)
        if shader is None:
            text = source.specialise(
                launch, packed, is_split=is_split, is_es=self.context.egl.is_es, turn_binding=self.bindings - 1
            )
            try:
                shader = self._shaders[key] = Shader(self._garbage, self.context.gl.compute_shader(text))
            except moderngl.Error as error:
                raise DeviceError(
                    f"{self.name} cannot compile the shader {launch.kernel}; update its driver, or use another "
                    f"target. The driver says: {' '.join(str(error).split())[:2000]}"
                ) from None
        self._recent_shaders[key] = shader
        self._recent_shaders.move_to_end(key)
        if len(self._recent_shaders) > _IDLE_SHADERS:
            self._recent_shaders.popitem(last=False)
        return shader

    def _submit(self, dispatches: Sequence[GlesDispatch | Replay]) -> None:
        if self.limits.family is None:
            return self._queue(dispatches)
        for run in within_watchdog(dispatches):
            self._queue(run)
            self.context.flush()

    def _queue(self, dispatches: Sequence[GlesDispatch | Replay]) -> None:
        must_wait, barrier = self._hazards.must_wait, self.context.gl.memory_barrier
        bound: list[Owned | None] = [None] * self.bindings
        for position, dispatch in enumerate(dispatches, 1):
            if isinstance(dispatch, GlesDispatch) and dispatch.refills:
                dispatch.fill(dispatch.refills)
            if must_wait(dispatch.used, dispatch.written):
                barrier(STORAGE_BARRIER)
            if isinstance(dispatch, Replay):
                dispatch.run()
                bound = [None] * self.bindings
                continue
            for binding, buffer in enumerate(dispatch.buffers):
                if bound[binding] is not buffer:
                    bound[binding] = buffer
                    buffer.gl.bind_to_storage_buffer(binding)
            if dispatch.texture:
                dispatch.texture.gl.use()
            shader = dispatch.shader
            for arguments, counts in dispatch.parts:
                if arguments != shader.arguments:
                    shader.arguments = None  # in case of an interrupt
                    dispatch.uniform.write(arguments)
                    shader.arguments = arguments
                shader.gl.run(*counts)
                if dispatch.most_groups and len(dispatch.parts) > 1:  # a watchdog times all that one flush hands over
                    self.context.flush()
            if position % _FLUSH_INTERVAL == _FIRST_FLUSH:
                self.context.flush()

    def _time(self, dispatches: Sequence[GlesDispatch]) -> list[float]:
        def run_alone(dispatch: GlesDispatch) -> None:
            self._submit([dispatch])
            self.context.gl.memory_barrier(STORAGE_BARRIER)
            self._hazards.clear()

        if self.context.has_timers:
            seconds = self.context.time_on_device([functools.partial(run_alone, each) for each in dispatches])
            if seconds is not None:
                return seconds
            self.context.has_timers = False
        seconds = []
        self.context.finish()
        for dispatch in dispatches:
            start = time.perf_counter()
            run_alone(dispatch)
            self.context.finish()
            seconds.append(time.perf_counter() - start)
        return seconds


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view("u1")
