"""Operators that move elements and compute nothing. They take any type, and keep its quantization."""

from __future__ import annotations

import enum
import math

import numpy as np

from ..errors import ArgumentError, DataTypeError, ShapeError
from ..sizes import length
from ..types import Array, DataType, QuantizationInfo, Shape, TensorInfo
from .base import (
    AlongAxis,
    CoreOperator,
    Operator,
    Order,
    broadcast,
    require_axes,
    require_per_tensor,
    require_same_type,
)
from .declaring import operator_fields


class PaddingMode(enum.Enum):
    """The values are `numpy.pad`'s names."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"
    WRAP = "wrap"


class Movement(CoreOperator):
    is_heavy = False
    is_movement = True


@operator_fields()
class Reshape(Movement):
    """Per-channel scales follow their axis, which the new shape must keep whole."""

    shape: Shape

    is_view = True

    def _infer(self, source: TensorInfo) -> TensorInfo:
        if math.prod(self.shape) != source.size:
            raise ShapeError(f"shape {source.shape} cannot be reshaped to {self.shape}")
        quantization = source.quantization
        if quantization is not None and quantization.per_channel:
            place = math.prod(source.shape[: quantization.axis]), len(quantization.scales)
            axes = [axis for axis, size in enumerate(self.shape) if (math.prod(self.shape[:axis]), size) == place]
            if not axes:
                raise ShapeError(f"reshaping {source.shape} to {self.shape} splits the axis of its scales")
            quantization = quantization.on_axis(axes[0])
        return TensorInfo(self.shape, source.data_type, quantization=quantization)


@operator_fields()
class Reinterpret(Movement):
    """The same stored integers with another meaning: U8 and QASYMM8, or S8 and QASYMM8_SIGNED, with any scale."""

    data_type: DataType
    quantization: QuantizationInfo | None = None

    is_view = is_elementwise = True
    only_selects = False

    def _infer(self, source: TensorInfo) -> TensorInfo:
        if source.dtype != self.data_type.dtype:
            raise DataTypeError(f"{source.data_type.name} cannot be read as {self.data_type.name}")
        return source.with_type(self.data_type, self.quantization)


@operator_fields()
class Transpose(Movement):
    """Output axis `i` is input axis `permutation[i]`."""

    permutation: tuple[int, ...]

    def _infer(self, source: TensorInfo) -> TensorInfo:
        if sorted(self.permutation) != list(range(source.rank)):
            raise ShapeError(f"{self.permutation} is no permutation of the axes of shape {source.shape}")
        quantization = source.quantization
        if quantization is not None and quantization.per_channel:
            quantization = quantization.on_axis(self.permutation.index(quantization.axis))
        shape = [source.shape[axis] for axis in self.permutation]
        return TensorInfo(shape, source.data_type, quantization=quantization)


@operator_fields()
class Slice(Movement):
    """Takes the indices of one `range` along each axis. Steps may be negative."""

    ranges: tuple[range, ...]

    def in_order(self, order: Order) -> Operator:
        return Slice(tuple(self.ranges[axis] for axis in order))

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_per_tensor(source)
        counts = list(map(length, self.ranges))
        if len(self.ranges) != source.rank or any(
            count and not (0 <= cut.start < size and 0 <= cut.start + (count - 1) * cut.step < size)
            for cut, count, size in zip(self.ranges, counts, source.shape)
        ):
            raise ShapeError(f"the slice {self.ranges} does not fit shape {source.shape}")
        return source.with_shape(counts)


@operator_fields()
class Broadcast(Movement):
    shape: Shape

    def in_order(self, order: Order) -> Operator:
        return Broadcast(tuple(self.shape[axis] for axis in order))

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_per_tensor(source)
        output = source.with_shape(self.shape)
        if broadcast(source.shape, self.shape) != self.shape:
            raise ShapeError(f"shape {source.shape} does not broadcast to {self.shape}")
        return output


@operator_fields()
class Concat(Movement, AlongAxis):
    axis: int

    operands = ()

    def _infer(self, *sources: TensorInfo) -> TensorInfo:
        first, axis = sources[0], self.axis
        require_axes([axis], first)
        require_per_tensor(first)
        before, after = first.shape[:axis], first.shape[axis + 1 :]
        for source in sources[1:]:
            require_same_type(first, source, "the inputs")
            if source.quantization != first.quantization:
                raise DataTypeError(f"the inputs differ in quantization: {first.quantization}, {source.quantization}")
            if source.rank != first.rank or (source.shape[:axis], source.shape[axis + 1 :]) != (before, after):
                raise ShapeError(f"shapes {first.shape} and {source.shape} differ outside axis {axis}")
        return first.with_shape((*before, sum(source.shape[axis] for source in sources), *after))


@operator_fields()
class Pad(Movement):
    """Adds (before, after) elements along each axis. `value` is a real number, quantized for an 8-bit tensor."""

    padding: tuple[tuple[int, int], ...]
    mode: PaddingMode = PaddingMode.CONSTANT
    value: float = 0

    @property
    def only_selects(self) -> bool:
        return self.value == 0

    def in_order(self, order: Order) -> Operator:
        return self.changed(padding=tuple(self.padding[axis] for axis in order))

    def fill(self, info: TensorInfo) -> Array:
        """`value` as an element of `info`."""
        if info.quantization is not None:
            return info.quantization.quantize(self.value, info.dtype)
        with np.errstate(all="ignore"):
            return np.asarray(self.value).astype(info.dtype)

    def sources(self, axis: int, size: int) -> Array:
        """The input index that each output index along `axis` reads, or -1 for the constant."""
        indices = np.arange(size, dtype=np.int32)
        if self.mode is PaddingMode.CONSTANT:
            return np.pad(indices, self.padding[axis], constant_values=-1)
        return np.pad(indices, self.padding[axis], mode=self.mode.value)

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_per_tensor(source)
        if len(self.padding) != source.rank or any(side < 0 for sides in self.padding for side in sides):
            raise ArgumentError(f"padding {self.padding} does not fit shape {source.shape}")
        lacks_edge = (size == 0 and sum(sides) for size, sides in zip(source.shape, self.padding))
        if self.mode is not PaddingMode.CONSTANT and any(lacks_edge):
            raise ShapeError(f"shape {source.shape} has no edge to pad from")
        return source.with_shape(size + sum(sides) for size, sides in zip(source.shape, self.padding))


@operator_fields()
class Take(Movement, AlongAxis):
    """Fixed `indices` along `axis`, as in a channel shuffle."""

    axis: int
    indices: tuple[int, ...]

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_axes([self.axis], source)
        require_per_tensor(source)
        if self.indices and not 0 <= min(self.indices) <= max(self.indices) < source.shape[self.axis]:
            raise ShapeError(f"an index lies outside axis {self.axis} of shape {source.shape}")
        return source.with_shape((*source.shape[: self.axis], len(self.indices), *source.shape[self.axis + 1 :]))
