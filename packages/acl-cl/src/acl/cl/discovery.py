"""Finds OpenCL devices, and opens each once."""

from __future__ import annotations

import os
import threading
import weakref
from typing import Any

import pyopencl as cl

from acl.core import ArgumentError, DeviceError, NoDeviceError
from acl.core.errors import printable
from acl.core.gpu.driver.device import forked_error

from .device import ClDevice

_INSTALL = (
    "install your GPU's OpenCL driver (Debian and Ubuntu: intel-opencl-icd, mesa-opencl-icd or nvidia-opencl-icd), "
    "or pocl-opencl-icd to run on the CPU. On a board, Mesa's driver shows only the GPUs named in RUSTICL_ENABLE "
    "(panfrost for Mali, v3d for a Raspberry Pi), and a vendor's kernel needs its libmali"
)
_KINDS = {cl.device_type.GPU: "GPU", cl.device_type.ACCELERATOR: "accelerator", cl.device_type.CPU: "CPU"}

_lock = threading.RLock()
_opened: dict[cl.Device, ClDevice] = {}
_by_handle: weakref.WeakValueDictionary[int, ClDevice] = weakref.WeakValueDictionary()  # of a queue or a context
_first_process: int | None = None


def all_devices() -> list[cl.Device]:
    """Those that can compile kernels: GPUs first, and among them those with memory of their own."""
    _require_first_process()
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    # A driver that is registered twice lists its devices twice.
    devices = dict.fromkeys(device for platform in platforms for device in _usable_devices(platform))
    if not devices:
        found = "no OpenCL driver is installed" if not platforms else "the installed OpenCL drivers find no device"
        raise NoDeviceError(f"{found}; {_INSTALL}")
    return sorted(devices, key=lambda device: (_kind(device) != "GPU", bool(device.host_unified_memory)))


def describe(device: cl.Device) -> str:
    details = (
        _kind(device),
        device.platform.name,
        f"driver {device.driver_version}",
        f"{device.global_mem_size >> 20} MiB",
    )
    return printable(f"{device.name.strip()} ({', '.join(details)})")


def open_device(choice: Any) -> ClDevice:
    _require_first_process()
    if isinstance(choice, ClDevice):
        return choice
    with _lock:
        try:
            if isinstance(choice, cl.Context):
                return _by_handle.get(choice.int_ptr) or _by_handle.setdefault(
                    choice.int_ptr, _on_queue(cl.CommandQueue(choice))
                )
            if isinstance(choice, cl.CommandQueue):
                return _on_queue(choice)
            device = choice if isinstance(choice, cl.Device) else _chosen(choice)
            if device not in _opened:
                _opened[device] = _on_queue(cl.CommandQueue(cl.Context([device])))
            return _opened[device]
        except cl.Error as error:
            raise DeviceError(f"cannot open the OpenCL device: {error}; choose another with ACL_CL_DEVICE") from None


def _on_queue(queue: cl.CommandQueue) -> ClDevice:
    if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise ArgumentError("acl needs an in-order OpenCL queue, and this one is out of order")
    device = _by_handle.get(queue.int_ptr)
    if device is None:
        device = _by_handle[queue.int_ptr] = ClDevice(queue)
    return device


def _chosen(choice: object) -> cl.Device:
    devices = all_devices()
    origin = "ACL_CL_DEVICE=" if choice is None else ""
    if choice is None:
        choice = os.environ.get("ACL_CL_DEVICE", "").strip() or 0
    if isinstance(choice, bool) or not isinstance(choice, int | str):
        raise ArgumentError(
            f"an OpenCL device is an index, a name or a pyopencl queue, context or device, not {choice!r}"
        )
    wanted = str(choice).strip().lower()
    for index, device in enumerate(devices):
        if wanted == str(index) if wanted.lstrip("-").isdigit() else wanted in describe(device).lower():
            return device
    listed = "; ".join(f"{index}: {describe(device)}" for index, device in enumerate(devices))
    raise NoDeviceError(f"no OpenCL device matches {origin}{choice!r}; there are {listed}")


def _usable_devices(platform: cl.Platform) -> list[cl.Device]:
    try:
        return [device for device in platform.get_devices() if device.available and device.compiler_available]
    except cl.Error:  # a driver without its hardware
        return []


def _kind(device: cl.Device) -> str:
    return next((name for bit, name in _KINDS.items() if device.type & bit), "other")


def _require_first_process() -> None:
    """A driver's threads do not survive a fork, and a call would wait for them for ever."""
    global _first_process
    _first_process = _first_process or os.getpid()
    if _first_process != os.getpid():
        raise forked_error()
