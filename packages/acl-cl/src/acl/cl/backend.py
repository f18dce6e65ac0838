"""The OpenCL back end."""

from __future__ import annotations

from typing import Any

from acl.core.gpu import GpuBackend

from . import discovery
from .device import ClDevice


class ClBackend(GpuBackend):
    """`device` is an index into `devices()`, a part of a name there, or a pyopencl queue, context or device.

    Without one, the environment variable ACL_CL_DEVICE chooses, and without that the first GPU.
    """

    name = "cl"
    plans_ahead = True
    device: ClDevice

    def __init__(self, device: Any = None) -> None:
        self.device = discovery.open_device(device)

    @classmethod
    def devices(cls) -> list[str]:
        return [f"{index}: {discovery.describe(device)}" for index, device in enumerate(discovery.all_devices())]
