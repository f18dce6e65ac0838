"""What a tensor is, apart from its data: element type, layout, quantization and shape."""

from __future__ import annotations

import enum
import importlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from . import limits
from .errors import ArgumentError, DataTypeError, LimitError, NotInstalledError, ShapeError
from .sizes import extent

Array = npt.NDArray[Any]
Shape = tuple[int, ...]

_MOST_SCALES_SHOWN = 16


class DataType(enum.Enum):
    """The element type. The two QASYMM8 types are 8-bit integers that stand for real numbers.

    Arrays of BF16 and of the 4-bit and 2-bit integers have the dtypes of `ml_dtypes`, with at least a byte an element.
    """

    F32 = "F32"
    F16 = "F16"
    QASYMM8 = "QASYMM8"
    QASYMM8_SIGNED = "QASYMM8_SIGNED"
    U8 = "U8"
    S8 = "S8"
    S32 = "S32"
    S64 = "S64"
    BOOL = "BOOL"
    F64 = "F64"
    BF16 = "BF16"
    S16 = "S16"
    U16 = "U16"
    U32 = "U32"
    U64 = "U64"
    S4 = "S4"
    U4 = "U4"
    S2 = "S2"
    U2 = "U2"

    __hash__ = object.__hash__  # Enum's own is written in Python, and types are looked up all the time

    @property
    def dtype(self) -> np.dtype[Any]:
        return _DTYPES[self]

    @property
    def is_float(self) -> bool:
        return self in _FLOATS

    @property
    def is_integer(self) -> bool:
        """Whether it is a plain integer, which is neither quantized nor BOOL."""
        return not (self.is_float or self.is_quantized or self is DataType.BOOL)

    @property
    def is_quantized(self) -> bool:
        return self is DataType.QASYMM8 or self is DataType.QASYMM8_SIGNED

    @classmethod
    def of(cls, dtype: npt.DTypeLike, quantized: bool = False) -> DataType:
        """The type that holds NumPy's `dtype`, in either byte order."""
        native = np.dtype(dtype).newbyteorder("=")
        for data_type, candidate in _NUMPY_DTYPES.items():
            if candidate == native and data_type.is_quantized == (quantized and native.itemsize == 1):
                return data_type
        for data_type, name in _ML_DTYPES.items():
            if name == native.name:
                return data_type
        raise DataTypeError(f"tensors of {native} are not supported")


_FLOATS = frozenset({DataType.F32, DataType.F16, DataType.F64, DataType.BF16})
_NUMPY_DTYPES: dict[DataType, np.dtype[Any]] = {
    DataType.F32: np.dtype(np.float32),
    DataType.F16: np.dtype(np.float16),
    DataType.QASYMM8: np.dtype(np.uint8),
    DataType.QASYMM8_SIGNED: np.dtype(np.int8),
    DataType.U8: np.dtype(np.uint8),
    DataType.S8: np.dtype(np.int8),
    DataType.S32: np.dtype(np.int32),
    DataType.S64: np.dtype(np.int64),
    DataType.BOOL: np.dtype(np.bool_),
    DataType.F64: np.dtype(np.float64),
    DataType.S16: np.dtype(np.int16),
    DataType.U16: np.dtype(np.uint16),
    DataType.U32: np.dtype(np.uint32),
    DataType.U64: np.dtype(np.uint64),
}
_ML_DTYPES = {
    DataType.BF16: "bfloat16",
    DataType.S4: "int4",
    DataType.U4: "uint4",
    DataType.S2: "int2",
    DataType.U2: "uint2",
}
SUB_BYTE_BITS = {DataType.S4: 4, DataType.U4: 4, DataType.S2: 2, DataType.U2: 2}
# What any back end can expect. It gets the other types only if it lists them.
COMMON_TYPES = frozenset(map(DataType, ("F32", "F16", "QASYMM8", "QASYMM8_SIGNED", "U8", "S8", "S32", "S64", "BOOL")))


class _Dtypes(dict[DataType, np.dtype[Any]]):
    """Imports `ml_dtypes` only for a type that NumPy lacks."""

    def __missing__(self, data_type: DataType) -> np.dtype[Any]:
        try:
            self[data_type] = np.dtype(getattr(importlib.import_module("ml_dtypes"), _ML_DTYPES[data_type]))
        except (ImportError, AttributeError):
            raise NotInstalledError(f"{data_type.name} tensors need: pip install 'ml_dtypes>=0.5'") from None
        return self[data_type]


_DTYPES = _Dtypes(_NUMPY_DTYPES)


class DataLayout(enum.Enum):
    """The order of an image tensor's axes. Operators always work in NHWC; layer functions take either."""

    NHWC = "NHWC"
    NCHW = "NCHW"

    @classmethod
    def of(cls, layout: DataLayout | str) -> DataLayout:
        try:
            return cls(layout.upper() if isinstance(layout, str) else layout)
        except ValueError:
            raise ArgumentError(f"the layout must be 'NHWC' or 'NCHW', not {layout!r}") from None


@dataclass(frozen=True, init=False)
class QuantizationInfo:
    """`real = scale * (stored - zero_point)`, for a whole tensor or, with several scales, for each index of `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int

    def __init__(self, scale: npt.ArrayLike, zero_point: npt.ArrayLike = 0, axis: int = 0) -> None:
        try:
            with np.errstate(over="ignore"):
                scales = np.asarray(scale, np.float32).ravel()
        except (TypeError, ValueError):
            raise ArgumentError(f"a quantization scale must be a number, not {scale!r}") from None
        zero_points = np.asarray(zero_point).ravel()
        if scales.size == 0 or not 0 < scales.min() <= scales.max() < math.inf:
            raise ArgumentError(f"quantization scales must be positive and finite, not {scales}")
        if zero_points.dtype.kind not in "iu":
            raise ArgumentError(f"a zero point must be an integer, not {zero_point!r}")
        if zero_points.size not in (1, scales.size):
            raise ArgumentError(f"{scales.size} quantization scales came with {zero_points.size} zero points")
        object.__setattr__(self, "scales", tuple(scales.tolist()))
        object.__setattr__(self, "zero_points", tuple(zero_points.tolist()) * (scales.size // zero_points.size))
        object.__setattr__(self, "axis", axis if scales.size > 1 else 0)

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1

    @property
    def scale(self) -> float:
        self._require_per_tensor()
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        self._require_per_tensor()
        return self.zero_points[0]

    def quantize(self, real: npt.ArrayLike, dtype: npt.DTypeLike | DataType = np.uint8) -> Array:
        """The integer array that stands for `real`. NaN becomes the lowest value."""
        stored: np.dtype[Any] = dtype.dtype if isinstance(dtype, DataType) else np.dtype(dtype)
        if stored.name not in ("uint8", "int8", "uint16", "int16"):
            raise DataTypeError(f"quantized arrays are uint8 or int8, or their 16-bit forms, not {stored}")
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.asarray(real, np.float32)
            scales, zero_points = self.along_axis(values.ndim)
            rounded = np.rint(values * (np.float32(1) / scales)) + zero_points
        return np.asarray(np.fmin(np.fmax(rounded, np.iinfo(stored).min), np.iinfo(stored).max)).astype(stored)

    def dequantize(self, stored: npt.ArrayLike) -> Array:
        """The float32 array that `stored` stands for."""
        values = np.asarray(stored)
        scales, zero_points = self.along_axis(values.ndim)
        with np.errstate(over="ignore"):
            return np.asarray((values.astype(np.int32) - zero_points).astype(np.float32) * scales)

    def along_axis(self, rank: int) -> tuple[Array, Array]:
        """The scales and zero points, shaped to broadcast over a tensor of `rank` axes."""
        shape = (-1,) + (1,) * (rank - 1 - self.axis % max(rank, 1)) if self.per_channel else ()
        return np.array(self.scales, np.float32).reshape(shape), np.array(self.zero_points, np.int32).reshape(shape)

    def on_axis(self, axis: int) -> QuantizationInfo:
        """The same scales, for a tensor whose channels have moved to `axis`."""
        if axis == self.axis or not self.per_channel:
            return self
        moved = object.__new__(QuantizationInfo)
        vars(moved).update(vars(self), axis=axis)
        return moved

    def _require_per_tensor(self) -> None:
        if self.per_channel:
            raise ArgumentError("this quantization is per channel: it has no single scale or zero point")

    def __hash__(self) -> int:
        return hash((len(self.scales), self.scales[0], self.scales[-1]))  # there may be thousands

    def __repr__(self) -> str:
        if len(self.scales) > _MOST_SCALES_SHOWN:  # the digest keeps the repr fit for the recipe of a constant
            from hashlib import sha256

            name = sha256(np.array([self.scales, self.zero_points]).tobytes()).hexdigest()[:32]
            return f"<QuantizationInfo of {len(self.scales)} scales on axis {self.axis}, {name}>"
        if self.per_channel:
            return f"QuantizationInfo(scale={self.scales}, zero_point={self.zero_points}, axis={self.axis})"
        return f"QuantizationInfo(scale={self.scales[0]}, zero_point={self.zero_points[0]})"


@dataclass(frozen=True, init=False)
class TensorInfo:
    """A dense tensor's shape, in NumPy order, and element type."""

    shape: Shape
    data_type: DataType
    layout: DataLayout
    quantization: QuantizationInfo | None

    def __init__(
        self,
        shape: Iterable[int],
        data_type: DataType = DataType.F32,
        layout: DataLayout | str = DataLayout.NHWC,
        quantization: QuantizationInfo | None = None,
    ) -> None:
        if not isinstance(data_type, DataType):
            raise DataTypeError(f"expected a DataType, got {data_type!r}")
        layout = layout if isinstance(layout, DataLayout) else DataLayout.of(layout)
        vars(self).update(shape=_checked_shape(shape), data_type=data_type, layout=layout, quantization=quantization)
        if data_type.is_quantized or quantization is not None:
            self._check_quantization()

    @classmethod
    def of(
        cls, array: Array, layout: DataLayout | str = DataLayout.NHWC, quantization: QuantizationInfo | None = None
    ) -> TensorInfo:
        """The info that describes `array`."""
        return cls(array.shape, DataType.of(array.dtype, quantization is not None), layout, quantization)

    @property
    def dtype(self) -> np.dtype[Any]:
        return _DTYPES[self.data_type]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def with_shape(self, shape: Iterable[int]) -> TensorInfo:
        return TensorInfo(shape, self.data_type, self.layout, self.quantization)

    def with_type(self, data_type: DataType, quantization: QuantizationInfo | None = None) -> TensorInfo:
        return TensorInfo(self.shape, data_type, self.layout, quantization)

    def _check_quantization(self) -> None:
        quantization = self.quantization
        if not isinstance(quantization, QuantizationInfo):
            raise DataTypeError(f"a {self.data_type.name} tensor needs a QuantizationInfo")
        if not self.data_type.is_quantized:
            raise DataTypeError(f"a {self.data_type.name} tensor takes no QuantizationInfo")
        bounds = np.iinfo(self.dtype)
        if min(quantization.zero_points) < bounds.min or max(quantization.zero_points) > bounds.max:
            raise ArgumentError(f"a zero point of a {self.data_type.name} tensor must be in {bounds.min}..{bounds.max}")
        if quantization.per_channel:
            axis, count = quantization.axis, len(quantization.scales)
            if not -self.rank <= axis < self.rank or self.shape[axis] != count:
                raise ShapeError(f"{count} quantization scales do not fit axis {axis} of shape {self.shape}")
            object.__setattr__(self, "quantization", quantization.on_axis(axis % self.rank))

    def __str__(self) -> str:
        return f"{self.data_type.name} {self.shape}"


def _checked_shape(extents: Iterable[int]) -> Shape:
    try:
        shape = tuple([size if type(size) is int else extent(size) for size in extents])
    except TypeError:
        raise ShapeError(f"a shape is a sequence of integers, not {extents!r}") from None
    if len(shape) > limits.MAX_RANK:
        raise LimitError(f"a tensor has {len(shape)} axes; the limit is {limits.MAX_RANK}")
    if any(size < 0 for size in shape):
        raise ShapeError(f"shape {shape} has a negative extent")
    if math.prod(filter(None, shape)) > limits.MAX_TENSOR_ELEMENTS:
        raise LimitError(f"shape {shape} exceeds the limit of {limits.MAX_TENSOR_ELEMENTS} elements in a tensor")
    return shape
