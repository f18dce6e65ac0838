"""The OpenGL ES back end."""

from __future__ import annotations

from acl.core.gpu import GpuBackend

from .discovery import list_devices, open_device


class GlesBackend(GpuBackend):
    """`device` is a position in `devices()` or a part of a name there; by default `ACL_GLES_DEVICE`, or the first."""

    name = "gles"
    plans_ahead = True

    def __init__(self, device: int | str | None = None) -> None:
        self.device = open_device(device)

    @classmethod
    def devices(cls) -> list[str]:
        return [f"{index}: {description}" for index, description in enumerate(list_devices())]
