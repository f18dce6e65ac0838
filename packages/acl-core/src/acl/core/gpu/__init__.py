"""The host logic of the GPU back ends. It turns a program into launches; a `Device` compiles and runs them."""

from .backend import GpuBackend as GpuBackend
from .driver.device import Device as Device
from .driver.device import Dispatch as Dispatch
from .driver.device import Limits as Limits
from .driver.launch import Element as Element
from .driver.launch import Launch as Launch
from .driver.storage import GpuStorage as GpuStorage
from .tuning.tuner import TunedLayer as TunedLayer
