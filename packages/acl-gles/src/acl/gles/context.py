"""A moderngl context on an EGL one, and the few GL calls that moderngl lacks on OpenGL ES."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import byref, c_int, c_int64, c_ssize_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any

import moderngl
import numpy as np

from acl.core import DeviceError, LimitError
from acl.core.gpu import Limits
from acl.core.gpu.driver.families import family_of
from acl.core.types import Array

from .egl import EglContext, function

STORAGE_BARRIER, TRANSFER_BARRIER = 0x2000, 0x0200
GUARANTEED_BINDINGS = 4
GUARANTEED_GROUPS = (65535, 65535, 65535)
_LLVMPIPE_LOOP_ITERATIONS = 65535  # it ends an invocation's loops there, silently
_LARGEST_BUFFER = 2**31 - 16  # shaders index with int

_MAX_GROUP_COUNT, _MAX_GROUP_SIZE, _MAX_INVOCATIONS = 0x91BE, 0x91BF, 0x90EB
_MAX_SHARED_BYTES, _MAX_STORAGE_BYTES, _SM_COUNT_NV = 0x8262, 0x90DE, 0x933B
_MAX_STORAGE_BLOCKS, _MAX_STORAGE_BINDINGS, _MAX_TEXELS = 0x90DB, 0x90DD, 0x8C2B
_COPY_WRITE_BUFFER, _STREAM_READ = 0x8F37, 0x88E1
_ALWAYS_MAPPED, _CLIENT_STORAGE = 0x00C2, 0x0200  # the first is for writing, persistent and coherent
_TIME_ELAPSED, _QUERY_RESULT, _GPU_DISJOINT = 0x88BF, 0x8866, 0x8FBB
_OUT_OF_MEMORY, _CONTEXT_LOST = 0x0505, 0x0507
_MOST_ERROR_FLAGS = 16


class Context:
    """Everything here needs `egl` to be current."""

    def __init__(self, egl: EglContext) -> None:
        self.egl = egl
        self.flush = function("glFlush", None)
        self.finish = function("glFinish", None)  # moderngl's holds the GIL while it waits
        self._get_error = function("glGetError", c_uint)
        self._get_integer = function("glGetIntegerv", None, c_uint, c_void_p)
        self.gl = _create_beside_default(egl)
        self.has_timers = "GL_EXT_disjoint_timer_query" in self.gl.extensions and not egl.is_software
        self._errors()  # moderngl's start-up asks for things that only desktop GL has

    def check(self, doing: str) -> None:
        """Raise if a call failed since the last check. GL itself only sets a flag and goes on."""
        errors = self._errors()
        if not errors:
            return
        failed = f"{self.egl.renderer} failed while {doing}"
        if _OUT_OF_MEMORY in errors:
            raise LimitError(f"{failed}: it is out of memory; close other models, or use a smaller batch or F16")
        if _CONTEXT_LOST in errors:
            raise DeviceError(f"{failed}: the GPU was reset; restart the process, and try a smaller batch")
        raise DeviceError(f"{failed} (GL error {errors[0]:#06x}); update its driver, or use another target")

    def limits(self, *, guaranteed_only: bool) -> tuple[Limits, tuple[int, ...]]:
        """The device's limits, and the most groups that one dispatch takes along each axis."""
        renderer = self.egl.renderer.lower()
        is_card = "nvidia" in self.egl.vendor.lower() and "tegra" not in renderer  # GL does not say so
        traits: dict[str, Any] = {
            **traits_of(self.egl.renderer, is_software=self.egl.is_software),
            "compute_units": self._compute_units(),
            "is_discrete": is_card,
            "timed_shaders": is_card,
            "overlaps_dispatches": is_card,
        }
        if guaranteed_only:
            return Limits(**traits), GUARANTEED_GROUPS
        storage_bytes = c_int64()
        function("glGetInteger64v", None, c_uint, c_void_p)(_MAX_STORAGE_BYTES, byref(storage_bytes))
        limits = Limits(
            group_size=min(self._integer(_MAX_INVOCATIONS), self._per_axis(_MAX_GROUP_SIZE)[0]),
            local_bytes=self._integer(_MAX_SHARED_BYTES),
            image_texels=self._integer(_MAX_TEXELS) if "GL_EXT_texture_buffer" in self.gl.extensions else 0,
            buffer_bytes=min(storage_bytes.value % 2**64, _LARGEST_BUFFER),
            **traits,
        )
        groups = self._per_axis(_MAX_GROUP_COUNT)
        self.check("reporting its limits")
        return limits, groups

    def bindings(self) -> int:
        """How many storage buffers a shader may use."""
        return min(self._integer(_MAX_STORAGE_BLOCKS), self._integer(_MAX_STORAGE_BINDINGS))

    def readback_buffer(self, nbytes: int) -> moderngl.Buffer:
        """A buffer in memory that the host reads quickly."""
        buffer = self.gl.buffer(reserve=4)
        buffer.orphan(nbytes)
        function("glBindBuffer", None, c_uint, c_uint)(_COPY_WRITE_BUFFER, buffer.glo)
        function("glBufferData", None, c_uint, c_ssize_t, c_void_p, c_uint)(
            _COPY_WRITE_BUFFER, nbytes, None, _STREAM_READ
        )
        return buffer

    def pinned_buffer(self, nbytes: int) -> tuple[moderngl.Buffer, Array] | None:
        """A buffer that stays mapped for writing, with its bytes. None where the driver has no such thing."""
        if "GL_EXT_buffer_storage" not in self.gl.extensions:
            return None
        buffer = self.gl.buffer(reserve=nbytes)
        function("glBindBuffer", None, c_uint, c_uint)(_COPY_WRITE_BUFFER, buffer.glo)
        store = function("glBufferStorageEXT", None, c_uint, c_ssize_t, c_void_p, c_uint)
        store(_COPY_WRITE_BUFFER, nbytes, None, _ALWAYS_MAPPED | _CLIENT_STORAGE)
        map_range = function("glMapBufferRange", c_void_p, c_uint, c_ssize_t, c_ssize_t, c_uint)
        address = map_range(_COPY_WRITE_BUFFER, 0, nbytes, _ALWAYS_MAPPED)
        self.check("pinning memory")
        return buffer, np.ctypeslib.as_array((c_ubyte * nbytes).from_address(address))

    def time_on_device(self, works: Sequence[Callable[[], object]]) -> list[float] | None:
        """The seconds that the commands of each of `works` took; None if the GPU's clock was disturbed."""
        queries = (c_uint * len(works))()
        begin, end = function("glBeginQueryEXT", None, c_uint, c_uint), function("glEndQueryEXT", None, c_uint)
        get_result = function("glGetQueryObjectui64vEXT", None, c_uint, c_uint, c_void_p)
        function("glGenQueriesEXT", None, c_int, c_void_p)(len(works), queries)
        try:
            self._integer(_GPU_DISJOINT)  # reading the flag clears it
            for query, work in zip(queries, works):
                begin(_TIME_ELAPSED, query)
                try:
                    work()
                finally:
                    end(_TIME_ELAPSED)
            self.finish()
            seconds, nanoseconds = [], c_uint64()
            for query in queries:
                get_result(query, _QUERY_RESULT, byref(nanoseconds))
                seconds.append(nanoseconds.value * 1e-9)
            return None if self._integer(_GPU_DISJOINT) or not all(seconds) else seconds
        finally:
            function("glDeleteQueriesEXT", None, c_int, c_void_p)(len(works), queries)

    def _compute_units(self) -> int:
        """GL has no portable query for this. NVIDIA has one of its own."""
        if "nvidia" not in self.egl.vendor.lower():
            return Limits.compute_units
        units = self._integer(_SM_COUNT_NV)
        return Limits.compute_units if self._errors() or units < 1 else units

    def _integer(self, name: int) -> int:
        value = c_int()
        self._get_integer(name, byref(value))
        return value.value

    def _per_axis(self, name: int) -> tuple[int, ...]:
        get, values = function("glGetIntegeri_v", None, c_uint, c_uint, c_void_p), [c_int() for _ in range(3)]
        for axis, value in enumerate(values):
            get(name, axis, byref(value))
        return tuple(value.value if value.value > 0 else 2**31 - 1 for value in values)

    def _errors(self) -> list[int]:
        errors: list[int] = []
        while len(errors) < _MOST_ERROR_FLAGS and (error := self._get_error()):
            errors.append(error)
        return errors


def traits_of(renderer: str, *, is_software: bool) -> dict[str, Any]:
    """The limits that only a renderer's name tells."""
    family = family_of(renderer)
    return {
        "loop_iterations": _LLVMPIPE_LOOP_ITERATIONS if is_software else None,
        "is_gpu": not is_software,
        "fast_local_memory": not (is_software or family),
        "half_arithmetic": True,  # a driver without it takes mediump for highp
        "family": family,
    }


def _create_beside_default(egl: EglContext) -> moderngl.Context:
    """moderngl makes each new context the one that `moderngl.get_context` returns; that stays the application's."""
    store = moderngl._store  # type: ignore[attr-defined]
    default = store.default_context
    try:
        return moderngl.create_context(require=egl.version_code, standalone=True, context=egl)  # type: ignore[arg-type]
    except (moderngl.Error, ValueError) as error:
        raise DeviceError(f"moderngl cannot use {egl.description}: {error}") from None
    finally:
        store.default_context = default
