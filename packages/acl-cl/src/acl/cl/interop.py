"""Tensors on an OpenCL device, and pyopencl arrays as such tensors and back, without a copy."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array

from acl.core import ArgumentError, DataLayout, DataTypeError, QuantizationInfo, Tensor, TensorInfo
from acl.core.gpu import GpuStorage
from acl.core.gpu.driver.storage import uploaded
from acl.core.types import COMMON_TYPES

from .device import ClDevice
from .discovery import open_device


def to_device(
    array: npt.ArrayLike,
    *,
    layout: DataLayout | str = DataLayout.NHWC,
    quantization: QuantizationInfo | None = None,
    device: Any = None,
) -> Tensor:
    """A tensor on `device` with a copy of `array`."""
    return uploaded(open_device(device), array, layout, quantization)


def wrap(
    array: pyopencl.array.Array,
    *,
    layout: DataLayout | str = DataLayout.NHWC,
    quantization: QuantizationInfo | None = None,
) -> Tensor:
    """A tensor in the memory of a pyopencl array. Work on it goes to the array's queue."""
    if not isinstance(array, pyopencl.array.Array):
        raise DataTypeError(f"expected a pyopencl array, not a {type(array).__name__}; to_device copies host data")
    if array.queue is None:
        raise ArgumentError("the pyopencl array has no queue; pass array.with_queue(queue)")
    if not array.flags.c_contiguous or not array.dtype.isnative:
        raise ArgumentError("the pyopencl array must be C-contiguous and in native byte order")
    info = TensorInfo.of(np.broadcast_to(np.zeros((), array.dtype), array.shape), layout, quantization)
    if info.data_type not in COMMON_TYPES:
        raise DataTypeError(f"OpenCL tensors cannot be {array.dtype}")
    device, buffer = open_device(array.queue), array.base_data
    if info.size == 0:
        return Tensor.on_device(info, GpuStorage(device, info))
    if not isinstance(buffer, cl.MemoryObjectHolder):
        raise ArgumentError("the pyopencl array must be in a buffer, not in shared virtual memory")
    alignment = array.queue.device.mem_base_addr_align // 8
    if array.offset % alignment:
        raise ArgumentError(f"the pyopencl array starts at byte {array.offset}, which is no multiple of {alignment}")
    with device.active():
        if array.events:
            cl.enqueue_barrier(array.queue, wait_for=array.events)
        if array.offset:
            whole: Any = cl.Buffer.from_int_ptr(buffer.int_ptr)
            buffer = whole.get_sub_region(array.offset, info.nbytes)
    return Tensor.on_device(info, _Borrowed(device, info, buffer, array))


def as_pyopencl(tensor: Tensor) -> pyopencl.array.Array:
    """A pyopencl array in the memory of a device tensor, on that tensor's queue."""
    storage = tensor.storage
    if not isinstance(storage, GpuStorage) or not isinstance(storage.device, ClDevice):
        raise ArgumentError("the tensor is not on an OpenCL device; to_device copies it there")
    return pyopencl.array.Array(storage.device.queue, tensor.shape, tensor.dtype, data=storage.export())


class _Borrowed(GpuStorage):
    """Keeps the array alive, since its allocator may be a pool that would hand the buffer out again."""

    def __init__(self, device: ClDevice, info: TensorInfo, buffer: Any, owner: pyopencl.array.Array) -> None:
        super().__init__(device, info, buffer)
        self._owner = owner
