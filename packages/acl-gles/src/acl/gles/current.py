"""Borrows the calling thread for one of our contexts, and gives the application its own back.

GL ignores calls from a thread where the context is not current, and a thread has only one current context.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from ctypes import c_int, c_void_p
from typing import Any

from acl.core import DeviceError

_DRAW, _READ = 0x3059, 0x305A


class Borrowed:
    """Remembers what is current on this thread, until `give_back`."""

    __slots__ = ("_api", "_egl", "_previous", "_restore_glx")

    def __init__(self, egl: ctypes.CDLL, own_handle: int | None = None) -> None:
        self._egl, self._api = egl, egl.eglQueryAPI()
        self._restore_glx: Callable[[], object] | None = None
        self._previous = None
        handle = egl.eglGetCurrentContext()
        if handle not in (None, own_handle):  # our own is current only after an interrupt
            surfaces = egl.eglGetCurrentSurface(_DRAW), egl.eglGetCurrentSurface(_READ)
            self._previous = egl.eglGetCurrentDisplay(), *surfaces, handle

    def make_current(self, api: int, display: int | None, handle: int | None) -> bool:
        egl = self._egl
        if api != self._api:
            egl.eglBindAPI(api)
        if egl.eglMakeCurrent(display, None, None, handle):
            return True
        # libglvnd refuses while a GLX context is current, as in most windows on X11.
        self._restore_glx = self._restore_glx or _suspend_glx()
        return bool(egl.eglMakeCurrent(display, None, None, handle))

    def give_back(self) -> None:
        egl = self._egl
        if display := egl.eglGetCurrentDisplay():
            egl.eglMakeCurrent(display, None, None, None)
        egl.eglBindAPI(self._api)
        restored = self._previous is None or egl.eglMakeCurrent(*self._previous)
        if not (restored and (self._restore_glx is None or self._restore_glx())):
            raise DeviceError("the application's GL context cannot be made current again; was its window destroyed?")


def _suspend_glx() -> Callable[[], object] | None:
    """Release the thread's GLX context, if it has one, and return the call that makes it current again."""
    try:
        glx = ctypes.CDLL("libGLX.so.0", mode=os.RTLD_NOLOAD)
    except OSError:
        return None

    def current(name: str) -> Any:
        return ctypes.CFUNCTYPE(c_void_p)((f"glXGetCurrent{name}", glx))()

    display, draw, read, handle = map(current, ("Display", "Drawable", "ReadDrawable", "Context"))
    make_current = ctypes.CFUNCTYPE(c_int, *[c_void_p] * 4)(("glXMakeContextCurrent", glx))
    if not (handle and make_current(display, None, None, None)):
        return None
    return lambda: make_current(display, draw, read, handle)
