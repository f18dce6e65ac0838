"""Finds devices, and opens each once for the whole process."""

from __future__ import annotations

import atexit
import os
import threading

from acl.core import ArgumentError, NoDeviceError
from acl.core.errors import printable

from . import egl
from .context import Context
from .device import GlesDevice
from .worker import Worker, refuse_forked_child

DEVICE_VARIABLE = "ACL_GLES_DEVICE"
LIMITS_VARIABLE = "ACL_GLES_LIMITS"

_lock = threading.Lock()
_by_choice: dict[tuple[int | str, bool], GlesDevice] = {}
_by_position: dict[tuple[int, bool], GlesDevice] = {}


def list_devices() -> list[str]:
    """The devices' descriptions, hardware first."""

    def describe() -> list[str]:
        descriptions = []
        for context in egl.contexts():
            descriptions.append(context.description)
            context.release()
        return descriptions

    worker = Worker()
    try:
        return worker.call(describe)
    finally:
        worker.close()


def open_device(choice: int | str | None = None) -> GlesDevice:
    """The device at a position in `list_devices`, or the first whose description contains a text."""
    if choice is None:
        choice = os.environ.get(DEVICE_VARIABLE, "").strip() or 0
    if isinstance(choice, bool) or not isinstance(choice, int | str):
        raise ArgumentError(f"an OpenGL ES device is chosen by its number or a part of its name, not {choice!r}")
    if isinstance(choice, str) and choice.isdecimal():
        choice = int(choice)
    key = choice, _wants_guaranteed_limits()
    refuse_forked_child()
    with _lock:
        if key not in _by_choice:
            worker, device = Worker(), None
            try:
                device = _by_choice[key] = worker.call(lambda: _open(worker, *key))
            finally:
                if device is None or device.worker is not worker:
                    worker.close()
        return _by_choice[key]


def _open(worker: Worker, choice: int | str, guaranteed_limits: bool) -> GlesDevice:
    others = []
    for position, context in enumerate(egl.contexts()):
        if choice == position or (isinstance(choice, str) and choice.lower() in context.description.lower()):
            key = position, guaranteed_limits
            try:
                if key not in _by_position:
                    _by_position[key] = GlesDevice(worker, Context(context), guaranteed_limits=guaranteed_limits)
                    atexit.register(worker.close, context.release)
            finally:
                if key not in _by_position or _by_position[key].worker is not worker:
                    context.release()
            return _by_position[key]
        others.append(f"{position}: {context.description}")
        context.release()
    raise NoDeviceError(f"there is no OpenGL ES device '{printable(str(choice))}'; the devices are {'; '.join(others)}")


def _wants_guaranteed_limits() -> bool:
    setting = os.environ.get(LIMITS_VARIABLE) or "device"
    if setting not in ("device", "minimum"):
        raise ArgumentError(f"{LIMITS_VARIABLE} must be 'device' or 'minimum', not '{printable(setting)}'")
    return setting == "minimum"
