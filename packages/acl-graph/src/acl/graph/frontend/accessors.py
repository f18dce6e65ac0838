"""Where a layer's weights come from."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np
import numpy.typing as npt

from acl.core import (
    ArgumentError,
    DataTypeError,
    FileError,
    MissingFileError,
    NotInstalledError,
    ShapeError,
    TensorInfo,
)
from acl.core.tensor import as_array
from acl.core.types import Array


@dataclass(frozen=True)
class Request:
    """What a layer has worked out about one of its tensors."""

    layer: str
    role: str
    info: TensorInfo
    usual_range: tuple[float, float]  # of real values that keep the activations' size steady
    unit: float = 1.0  # the real value of 1 in an S32 bias


@dataclass(frozen=True)
class RandomAccessor:
    """Uniform values that depend only on the seed, the layer's name and the tensor's role.

    By default their range suits the layer, so that a deep network neither overflows nor fades. Both bounds are real
    values, which are quantized for an 8-bit layer.
    """

    seed: int = 0
    _: KW_ONLY
    bounds: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise ArgumentError(f"a seed is an integer from 0 up, not {self.seed!r}")

    def _read(self, request: Request) -> Array:
        info, (low, high) = request.info, self.bounds or request.usual_range
        generator = np.random.default_rng([self.seed, zlib.crc32(ascii((request.layer, request.role)).encode())])
        real = generator.random(info.shape, np.float32) * np.float32(high - low) + np.float32(low)
        if info.quantization is not None:
            return info.quantization.quantize(real, info.dtype)
        return (real if info.data_type.is_float else np.rint(real / request.unit)).astype(info.dtype, copy=False)


@dataclass(frozen=True)
class _FileAccessor:
    path: str | os.PathLike[str]
    _: KW_ONLY
    axes: tuple[int, ...] | None = None

    def _read(self, request: Request) -> Array:
        try:
            array = self._load()
        except FileNotFoundError:
            raise MissingFileError(f"there is no file {self.path} for its {request.role}") from None
        except (OSError, EOFError, TypeError, ValueError) as error:
            raise FileError(f"cannot read its {request.role} from {self.path}: {error}") from None
        if self.axes is not None and sorted(self.axes) != list(range(array.ndim)):
            raise ShapeError(f"axes {self.axes} do not fit its {request.role}, of shape {array.shape}")
        return array if self.axes is None else array.transpose(self.axes)

    def _load(self) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class NumPyAccessor(_FileAccessor):
    """A .npy file. `axes` transposes it: (0, 2, 3, 1) makes OIHW weights fit an NHWC stream."""

    def _load(self) -> Array:
        with open(self.path, "rb") as file:
            return np.asarray(np.lib.format.read_array(file, allow_pickle=False))


@dataclass(frozen=True)
class SafetensorsAccessor(_FileAccessor):
    """One entry of a safetensors file. `axes` transposes it."""

    key: str

    def _load(self) -> Array:
        try:
            from safetensors import SafetensorError, safe_open
        except ImportError:
            raise NotInstalledError("reading safetensors needs its package: pip install safetensors") from None
        try:
            with safe_open(os.fspath(self.path), "numpy") as file:
                return np.asarray(file.get_tensor(self.key))
        except SafetensorError as error:
            raise ValueError(error) from None


Accessor = npt.ArrayLike | os.PathLike[str] | RandomAccessor | _FileAccessor | Callable[[TensorInfo], npt.ArrayLike]


def read(accessor: Accessor, request: Request) -> Array:
    """An array that fits `request` and that nobody else holds. 8-bit weights may be of either sign."""
    info = request.info
    if isinstance(accessor, str | os.PathLike):
        accessor = NumPyAccessor(accessor)
    if isinstance(accessor, RandomAccessor | _FileAccessor):
        array = accessor._read(request)
    else:
        array = as_array(accessor(info) if callable(accessor) else accessor).copy()
    if array.dtype.kind not in "iuf":
        raise DataTypeError(f"expected its {request.role} as an array of {info.dtype}, but got {array.dtype}")
    if array.shape != info.shape:
        raise ShapeError(f"expected its {request.role} with shape {info.shape}, but got {array.shape}")
    if info.data_type.is_float:
        return array.astype(info.dtype, copy=False)
    if info.data_type.is_quantized and array.dtype in (np.uint8, np.int8):
        return array
    if array.dtype.kind == "f" or not np.array_equal(array, array.astype(info.dtype)):
        raise DataTypeError(f"an 8-bit input needs its {request.role} as {info.dtype}, but got {array.dtype}")
    return array.astype(info.dtype, copy=False)
