"""The memory of a tensor that lives on a GPU."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
import numpy.typing as npt

from ...tensor import Tensor, conform
from ...types import Array, DataLayout, QuantizationInfo, TensorInfo
from .device import Device


class GpuStorage:
    """A `DeviceStorage` in `buffer`, or in a new buffer of zeros."""

    recycling: weakref.finalize[..., Any] | None = None  # hands the buffer on when this storage is collected

    def __init__(self, device: Device, info: TensorInfo, buffer: Any = None) -> None:
        self.device, self.info, self.buffer = device, info, buffer
        if buffer is None:
            with device.active():
                self.buffer = device.allocate(info.nbytes)
            self.write(np.zeros(info.shape, info.dtype))

    @classmethod
    def holding(cls, device: Device, info: TensorInfo, array: Array) -> GpuStorage:
        """A copy of `array`, which is contiguous and fits `info`."""
        with device.active():
            return cls(device, info, device.upload(array))

    def export(self) -> Any:
        """The buffer, for use beyond the life of this storage."""
        if self.recycling is not None:
            self.recycling.detach()
        return self.buffer

    def read(self) -> Array:
        array = np.empty(self.info.shape, self.info.dtype)
        if array.size:
            with self.device.active():
                self.device.read([self.buffer], [array])
        return array

    def write(self, array: Array) -> None:
        if array.size:
            with self.device.active():
                self.device.write(self.buffer, array)


def uploaded(
    device: Device, array: npt.ArrayLike, layout: DataLayout | str, quantization: QuantizationInfo | None
) -> Tensor:
    host = array if isinstance(array, Tensor) else Tensor(array, layout, quantization)
    data = conform(host.numpy(), host.info, "the array")
    return Tensor.on_device(host.info, GpuStorage.holding(device, host.info, data))


def storage_on(device: Device, tensor: Tensor) -> GpuStorage | None:
    """The tensor's memory, if it is on `device`."""
    storage = tensor.storage
    return storage if isinstance(storage, GpuStorage) and storage.device is device else None
