"""Finds devices, and opens each once for the whole process."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from acl.core import ArgumentError, NoDeviceError
from acl.core.errors import printable
from acl.core.gpu.driver.device import forked_error

from . import egl
from .context import Context
from .device import GlesDevice

DEVICE_VARIABLE = "ACL_GLES_DEVICE"
LIMITS_VARIABLE = "ACL_GLES_LIMITS"

_lock = threading.Lock()
_driver_process: int | None = None  # the one that first loaded the driver
_by_choice: dict[tuple[int | str, bool], GlesDevice] = {}
_by_position: dict[tuple[int, bool], GlesDevice] = {}


def list_devices() -> list[str]:
    """The devices' descriptions, hardware first."""
    descriptions = []
    with _driver():
        for context in egl.contexts():
            descriptions.append(context.description)
            context.release()
    return descriptions


def open_device(choice: int | str | None = None) -> GlesDevice:
    """The device at a position in `list_devices`, or the first whose description contains a text."""
    if choice is None:
        choice = os.environ.get(DEVICE_VARIABLE, "").strip() or 0
    if isinstance(choice, bool) or not isinstance(choice, int | str):
        raise ArgumentError(f"an OpenGL ES device is chosen by its number or a part of its name, not {choice!r}")
    if isinstance(choice, str) and choice.isdecimal():
        choice = int(choice)
    key = choice, _wants_guaranteed_limits()
    with _driver():
        if key not in _by_choice:
            _by_choice[key] = _open(*key)
        return _by_choice[key]


@contextmanager
def _driver() -> Iterator[None]:
    global _driver_process
    _driver_process = _driver_process or os.getpid()
    if _driver_process != os.getpid():
        raise forked_error()
    with _lock:
        yield


def _open(choice: int | str, guaranteed_limits: bool) -> GlesDevice:
    others = []
    for position, context in enumerate(egl.contexts()):
        if choice == position or (isinstance(choice, str) and choice.lower() in context.description.lower()):
            key = position, guaranteed_limits
            if key in _by_position:
                context.release()
            else:
                with context:
                    _by_position[key] = GlesDevice(Context(context), guaranteed_limits=guaranteed_limits)
            return _by_position[key]
        others.append(f"{position}: {context.description}")
        context.release()
    raise NoDeviceError(f"there is no OpenGL ES device '{printable(str(choice))}'; the devices are {'; '.join(others)}")


def _wants_guaranteed_limits() -> bool:
    setting = os.environ.get(LIMITS_VARIABLE) or "device"
    if setting not in ("device", "minimum"):
        raise ArgumentError(f"{LIMITS_VARIABLE} must be 'device' or 'minimum', not '{printable(setting)}'")
    return setting == "minimum"
