"""Which targets can stand in for another engine's GPU."""

from __future__ import annotations

import functools
from typing import Any

from acl.core import DeviceError, NotInstalledError

from .. import registry
from ..placement import _may_have_gpu


@functools.cache
def gpu_targets() -> tuple[str, ...]:
    """Those whose default device is a real GPU."""
    backends = {target: _opened(target, None) for target in ("cl", "gles") if _may_have_gpu()}
    return tuple(target for target, backend in backends.items() if backend and backend.device.limits.is_gpu)


def opens(target: str, device: int | None) -> bool:
    return _opened(target, device) is not None


def _opened(target: str, device: int | None) -> Any:
    try:
        return registry.open_backend(target, device)
    except (NotInstalledError, DeviceError):
        return None
