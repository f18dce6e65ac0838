"""The host logic of the GPU back ends. It turns a program into launches; a `Device` compiles and runs them."""

from .backend import GpuBackend
from .device import Device, Dispatch, Limits
from .launch import Launch
from .storage import Storage
from .tuner import TunedLayer

__all__ = ["Device", "Dispatch", "GpuBackend", "Launch", "Limits", "Storage", "TunedLayer"]
