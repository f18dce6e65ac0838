"""Headless contexts through EGL. moderngl's own context is desktop GL, which many boards lack."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from typing import Any

from acl.core import DeviceError, NoDeviceError

from .current import Borrowed

LIBRARY = "libEGL.so.1"
_ADVICE = (
    "Install your GPU's EGL and OpenGL ES driver; on Debian or Ubuntu, Mesa's is "
    "`apt install libegl1 libegl-mesa0 libgl1-mesa-dri libgles2`"
)
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software")
_MAX_DEVICES = 64

_NONE, _EXTENSIONS, _RENDERABLE_TYPE, _SURFACE_TYPE = 0x3038, 0x3055, 0x3040, 0x3033
_MAJOR_VERSION, _MINOR_VERSION = 0x3098, 0x30FB
_RESET_NOTIFICATION, _LOSE_CONTEXT_ON_RESET = 0x3138, 0x31BF
_PLATFORM_DEVICE, _PLATFORM_SURFACELESS = 0x313F, 0x31DD
_GL_VENDOR, _GL_RENDERER, _GL_VERSION = 0x1F00, 0x1F01, 0x1F02

# Each API's EGL name, its bit in a config, and its first version with compute shaders.
_APIS = {"OpenGL ES": (0x30A0, 0x40, (3, 1)), "OpenGL": (0x30A2, 0x08, (4, 3))}

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "eglGetProcAddress": (c_void_p, c_char_p),
    "eglGetError": (c_int,),
    "eglGetDisplay": (c_void_p, c_void_p),
    "eglQueryString": (c_char_p, c_void_p, c_int),
    "eglInitialize": (c_uint, c_void_p, c_void_p, c_void_p),
    "eglBindAPI": (c_uint, c_uint),
    "eglChooseConfig": (c_uint, c_void_p, c_void_p, c_void_p, c_int, c_void_p),
    "eglCreateContext": (c_void_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "eglMakeCurrent": (c_uint, c_void_p, c_void_p, c_void_p, c_void_p),
    "eglDestroyContext": (c_uint, c_void_p, c_void_p),
    "eglQueryAPI": (c_uint,),
    "eglGetCurrentContext": (c_void_p,),
    "eglGetCurrentDisplay": (c_void_p,),
    "eglGetCurrentSurface": (c_void_p, c_int),
}


@functools.cache
def library() -> ctypes.CDLL:
    try:
        egl = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise NoDeviceError(f"EGL cannot be loaded ({error}). {_ADVICE}") from None
    for name, (result, *arguments) in _SIGNATURES.items():
        getattr(egl, name).restype, getattr(egl, name).argtypes = result, arguments
    return egl


def function(name: str, result: Any, *arguments: Any) -> Any:
    """A GL or EGL extension function. A call of it releases the GIL."""
    address = library().eglGetProcAddress(name.encode())
    if not address:
        raise NoDeviceError(f"the EGL driver lacks {name}. {_ADVICE}")
    return ctypes.CFUNCTYPE(result, *arguments)(address)


class EglContext:
    """A context without a surface, current inside `with`, for one thread at a time. moderngl takes it as its own."""

    def __init__(self, display: int | None, api: str) -> None:
        egl = library()
        self._display = display
        self._api, config_bit, (major, minor) = _APIS[api]
        self.is_es = api == "OpenGL ES"
        self.version_code = 100 * major + 10 * minor
        wanted = f"no {api} {major}.{minor} context"
        # The display is never terminated: the application may be using it too.
        _require(display and egl.eglInitialize(display, None, None), "no driver")
        config, count = c_void_p(), c_int()
        attributes = _attributes(_RENDERABLE_TYPE, config_bit, _SURFACE_TYPE, 0)
        _require(egl.eglChooseConfig(display, attributes, byref(config), 1, byref(count)) and count.value, wanted)
        version = _MAJOR_VERSION, major, _MINOR_VERSION, minor
        applications_api = egl.eglQueryAPI()
        try:
            _require(egl.eglBindAPI(self._api), wanted)
            # Where the driver can, it reports a GPU reset as an error; otherwise a reset only leaves wrong results.
            self._handle = egl.eglCreateContext(
                display, config, None, _attributes(*version, _RESET_NOTIFICATION, _LOSE_CONTEXT_ON_RESET)
            ) or egl.eglCreateContext(display, config, None, _attributes(*version))
            _require(self._handle, wanted)
        finally:
            egl.eglBindAPI(applications_api)
        self._borrowed: Borrowed | None = None
        try:
            with self:
                get_string = function("glGetString", c_char_p, c_uint)
                names = [get_string(name) or b"" for name in (_GL_VENDOR, _GL_RENDERER, _GL_VERSION)]
        except DeviceError as error:
            self.release()
            raise NoDeviceError(str(error)) from None
        self.vendor, self.renderer, self.version = (name.decode(errors="replace") for name in names)

    @property
    def is_software(self) -> bool:
        return any(word in self.renderer.lower() for word in _SOFTWARE_RENDERERS)

    @property
    def description(self) -> str:
        version = self.version if self.is_es else f"OpenGL {self.version}"
        return f"{self.renderer}, {version}{' (software)' if self.is_software else ''}"

    def load_opengl_function(self, name: str) -> int:
        if self.is_es and name == "glPrimitiveRestartIndex":  # desktop only, and moderngl calls it if it can
            return 0
        return int(library().eglGetProcAddress(name.encode()) or 0)

    def __enter__(self) -> None:
        self._borrowed = Borrowed(library(), self._handle)
        if not self._borrowed.make_current(self._api, self._display, self._handle):
            code = library().eglGetError()
            self.__exit__()
            raise DeviceError(f"the context cannot be made current without a surface (EGL error {code:#x})")

    def __exit__(self, *exception: object) -> None:
        borrowed, self._borrowed = self._borrowed, None
        if borrowed is not None:
            borrowed.give_back()

    def release(self) -> None:
        library().eglDestroyContext(self._display, self._handle)
        self._handle = None


def contexts() -> Iterator[EglContext]:
    """A context on each device in turn, hardware first. The caller releases those that it does not keep."""
    failures: dict[str, None] = {}
    seen: set[str] = set()
    software = []
    try:
        for display, is_device in _displays():
            context = _first_context(display, failures)
            if context is None:
                continue
            # The surfaceless and default displays are other ways to reach the devices, where those can be listed.
            if context.renderer in seen and (context.is_software or not is_device):
                context.release()
                continue
            seen.add(context.renderer)
            if context.is_software:
                software.append(context)
            else:
                yield context
        while software:
            yield software.pop(0)
    finally:
        for context in software:
            context.release()
    if not seen:
        reasons = "; ".join(failures)
        raise NoDeviceError(f"no device offers OpenGL ES 3.1 or OpenGL 4.3, for compute shaders: {reasons}. {_ADVICE}")


def _first_context(display: int | None, failures: dict[str, None]) -> EglContext | None:
    for api in _APIS:
        try:
            return EglContext(display, api)
        except NoDeviceError as error:
            failures[str(error)] = None
    return None


def _displays() -> Iterator[tuple[int | None, bool]]:
    """Each display, and whether it stands for one listed device."""
    extensions = (library().eglQueryString(None, _EXTENSIONS) or b"").split()
    if b"EGL_EXT_platform_base" in extensions:
        platform_display = function("eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
        if b"EGL_EXT_platform_device" in extensions:
            devices, count = (c_void_p * _MAX_DEVICES)(), c_int()
            function("eglQueryDevicesEXT", c_uint, c_int, c_void_p, c_void_p)(_MAX_DEVICES, devices, byref(count))
            for device in devices[: count.value]:
                yield platform_display(_PLATFORM_DEVICE, device, None), True
        if b"EGL_MESA_platform_surfaceless" in extensions:
            yield platform_display(_PLATFORM_SURFACELESS, None, None), False
    yield library().eglGetDisplay(None), False


def _attributes(*values: int) -> Any:
    return (c_int * (len(values) + 1))(*values, _NONE)


def _require(succeeded: object, failure: str) -> None:
    if not succeeded:
        raise NoDeviceError(f"{failure} (EGL error {library().eglGetError():#x})")
