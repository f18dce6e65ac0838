"""`OrtValue`: an array in the CPU's memory, or a sequence of them."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl.core.types import Array

from .descriptions import type_name


class OrtValue:
    def __init__(self, data: Any) -> None:
        self._data = data  # an array, a list of arrays, or None for an empty optional value

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        """It shares the array's memory, if that is contiguous."""
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        require_cpu(device_type)
        return cls(np.zeros(shape, _dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> OrtValue:
        return cls(np.from_dlpack(data))

    def numpy(self) -> Array:
        if not isinstance(self._data, np.ndarray):
            raise RuntimeError("this OrtValue holds no tensor")
        return self._data

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return f"seq({type_name(self._data[0].dtype)})" if self.is_tensor_sequence() else type_name(self.numpy().dtype)

    def element_type(self) -> int:
        import onnx  # slow to import

        return int(onnx.helper.np_dtype_to_tensor_dtype(self.numpy().dtype))

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._data is not None

    def is_tensor(self) -> bool:
        return isinstance(self._data, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._data, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: Array | OrtValue) -> None:
        own, new = self.numpy(), np.asarray(data)
        if (new.size, new.dtype) != (own.size, own.dtype):
            raise RuntimeError(f"an OrtValue of {own.dtype} {own.shape} cannot take {new.dtype} {new.shape}")
        own[...] = new.reshape(own.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()


def at_address(address: int, element_type: Any, shape: Sequence[int]) -> OrtValue:
    """The caller keeps the memory alive."""
    dtype = _dtype_of(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise RuntimeError("the address of a bound buffer is null")
    return OrtValue(np.frombuffer(memoryview((ctypes.c_byte * size).from_address(address)), dtype).reshape(shape))


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise RuntimeError(f"acl's onnxruntime module holds values on 'cpu', not on {device_type!r}")


def _dtype_of(element_type: Any) -> np.dtype[Any]:
    """Of a NumPy type, or of ONNX's number for one."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)  # type: ignore[no-any-return]
    import onnx

    return onnx.helper.tensor_dtype_to_np_dtype(element_type)
