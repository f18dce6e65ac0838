"""The host logic of the GPU back ends. It turns a program into launches; a `Device` compiles and runs them."""

from .backend import GpuBackend as GpuBackend
from .device import Device as Device
from .device import Dispatch as Dispatch
from .device import Limits as Limits
from .launch import Launch as Launch
from .storage import Storage as Storage
from .tuner import TunedLayer as TunedLayer
