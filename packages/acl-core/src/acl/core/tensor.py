"""A tensor: an info, and data on the host or on a device."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from .errors import ArgumentError, DataTypeError, ShapeError, StateError
from .types import Array, DataLayout, QuantizationInfo, TensorInfo


class DeviceStorage(Protocol):
    """Device memory that holds a tensor densely, in its own shape and type."""

    def read(self) -> Array:
        """A new host array with the data."""

    def write(self, array: Array) -> None:
        """Overwrite the data with `array`, which is contiguous and has the tensor's shape and type."""


class Tensor:
    """Wraps a NumPy array, or anything with DLPack on the CPU, without a copy.

    `Tensor(info)` has no data until it is first used. `Tensor()` has no info either: a function's `configure` gives
    it one. Either kind lives on the device of the first function that is configured with it.
    """

    __slots__ = ("__weakref__", "_array", "_info", "_storage")

    def __init__(
        self,
        data: npt.ArrayLike | TensorInfo | None = None,
        layout: DataLayout | str | None = None,
        quantization: QuantizationInfo | None = None,
    ) -> None:
        self._info: TensorInfo | None = None
        self._array: Array | None = None
        self._storage: DeviceStorage | None = None
        if isinstance(data, TensorInfo):
            self._info = data
        elif data is not None:
            array = as_array(data)
            if isinstance(data, Tensor):
                layout, quantization = layout or data.info.layout, quantization or data.info.quantization
            layout = DataLayout.NHWC if layout is None else layout
            # A float64 array stays wrapped, so later changes to it are seen; each run converts it.
            described = np.broadcast_to(np.float32(0), array.shape) if _is_double(array) else array
            self._info, self._array = TensorInfo.of(described, layout, quantization), array

    @classmethod
    def on_device(cls, info: TensorInfo, storage: DeviceStorage) -> Tensor:
        tensor = cls(info)
        tensor.attach(storage)
        return tensor

    @property
    def has_info(self) -> bool:
        return self._info is not None

    @property
    def has_data(self) -> bool:
        return self._array is not None or self._storage is not None

    @property
    def info(self) -> TensorInfo:
        if self._info is None:
            raise StateError("this tensor is empty: give it an array or an info, or configure a function to write it")
        return self._info

    @property
    def shape(self) -> tuple[int, ...]:
        return self.info.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.info.dtype

    @property
    def storage(self) -> DeviceStorage | None:
        """The device memory, or None for a tensor on the host."""
        return self._storage

    def init(self, info: TensorInfo) -> None:
        """Give an info to a tensor that has no data yet."""
        self._require_no_data()
        self._info = info

    def attach(self, storage: DeviceStorage) -> None:
        """Give device memory to a tensor that has no data yet."""
        self._require_no_data()
        self._storage = storage

    def numpy(self) -> Array:
        """The wrapped array itself, or a copy of a device tensor's data."""
        if self._storage is not None:
            return self._storage.read()
        if self._array is None:
            self._array = np.zeros(self.shape, self.dtype)
        return self._array

    def write(self, data: npt.ArrayLike) -> None:
        """Overwrite the data in place, so that configured functions see it."""
        array = conform(as_array(data), self.info, "the new data")
        if self._storage is not None:
            self._storage.write(array)
        elif not self.numpy().flags.writeable:
            raise StateError("this tensor wraps a read-only array")
        else:
            self.numpy()[...] = array

    def _require_no_data(self) -> None:
        if self.has_data:
            raise StateError("this tensor already has data")

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        array = self.numpy()
        dtype = array.dtype if dtype is None else np.dtype(dtype)
        if copy is False and (self._storage is not None or dtype != array.dtype):
            raise ArgumentError("a tensor on a device, or of another type, becomes an array only by a copy")
        return array.astype(dtype, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the CPU: a device tensor exports a host copy

    def __repr__(self) -> str:
        return f"Tensor({self._info or ''}{', on a device' if self._storage is not None else ''})"


def as_array(data: Any) -> Array:
    """`data` as a NumPy array, without a copy where it allows that."""
    if isinstance(data, np.ndarray):
        return np.asarray(data)
    try:
        if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
            return np.from_dlpack(data)
        return np.asarray(data)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise DataTypeError(f"a {type(data).__name__} cannot be read as an array: {error}") from None


def conform(array: Array, info: TensorInfo, what: str) -> Array:
    """`array` as kernels read it: contiguous, aligned, and in the native byte order of `info`'s type.

    Floats of another width are converted. Any other difference in type is an error, since it would change values.
    """
    if array.shape != info.shape:
        raise ShapeError(f"{what} has shape {array.shape}, but {info.shape} is expected")
    dtype = info.dtype
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    if array.dtype.newbyteorder("=") != dtype and not (array.dtype.kind == dtype.kind == "f"):
        raise DataTypeError(f"{what} has type {array.dtype}, but {dtype} is expected")
    with np.errstate(over="ignore"):
        return np.array(array, dtype, order="C")


def _is_double(array: Array) -> bool:
    return array.dtype.kind == "f" and array.dtype.itemsize == 8
