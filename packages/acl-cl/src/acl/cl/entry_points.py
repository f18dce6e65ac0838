"""OpenCL's own functions, for what pyopencl lacks or does slowly."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
from typing import Any

import pyopencl as cl


@functools.cache
def entry_point(name: str) -> Any:
    """The very function that pyopencl calls: a preloaded one, or else that of the library it is linked to. Or None."""
    for library in (None, inspect.getfile(cl.Kernel)):
        with contextlib.suppress(OSError, AttributeError, TypeError):
            return ctypes.CDLL(library)[name]
    return None


def extension_function(platform: cl.Platform, name: str, result: Any, *parameters: Any) -> Any:
    """None where the platform lacks it."""
    if not (look_up := entry_point("clGetExtensionFunctionAddressForPlatform")):
        return None
    look_up.restype = ctypes.c_void_p
    address = look_up(ctypes.c_void_p(platform.int_ptr), name.encode())
    return ctypes.CFUNCTYPE(result, *parameters)(address) if address else None
