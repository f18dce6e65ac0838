"""Pooling, reductions and normalizations. Float sums are F32 or wider."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..activation import ActivationInfo
from ..errors import ArgumentError, DataTypeError, LimitError, ShapeError, UnsupportedError
from ..geometry import NO_PADDING, Padding, Pair, checked_extent, window_count
from ..sizes import larger, smaller, surely_equal
from ..types import Array, DataType, QuantizationInfo, Shape, TensorInfo
from .base import (
    AlongAxis,
    Builder,
    CoreOperator,
    Operator,
    Order,
    V,
    require_axes,
    require_float,
    require_per_tensor,
    require_rank,
    require_real,
    result_info,
)
from .declaring import operator_fields
from .elementwise import Activation, Binary, BinaryKind, Convert


class PoolingType(enum.Enum):
    MAX = "max"
    AVG = "avg"


class ReduceKind(enum.Enum):
    SUM = "sum"
    MEAN = "mean"
    MAX = "max"
    MIN = "min"


@operator_fields()
class Pool2D(CoreOperator):
    """A window that holds only padding gives the lowest value (MAX) or zero (AVG). MAX keeps the quantization."""

    kind: PoolingType
    kernel: Pair
    stride: Pair = (1, 1)
    padding: Padding = NO_PADDING
    dilation: Pair = (1, 1)
    ceil_mode: bool = False
    count_padding: bool = False  # whether an average counts padding; it never counts ceil mode's overhang
    quantization: QuantizationInfo | None = None

    requantizes = True

    @property
    def only_selects(self) -> bool:
        """Padding that fills a window would give the lowest value."""
        sees_pixels = self.dilation == (1, 1) and all(
            larger(*pad) < size for pad, size in zip(self.padding, self.kernel)
        )
        return self.kind is PoolingType.MAX and sees_pixels

    @property
    def kind_name(self) -> str:
        return "MaxPool2D" if self.kind is PoolingType.MAX else "AvgPool2D"

    def is_global(self, shape: Shape) -> bool:
        """Whether its one window is the whole map."""
        return surely_equal((self.padding, self.dilation, self.kernel), (NO_PADDING, (1, 1), shape[1:3]))

    def divisors(self, axis: int, size: int) -> Array:
        """How many taps an average counts at each output along `axis` (0 or 1) of `size` pixels; at least 1."""
        before, after = self.padding[axis]
        low, high = (-before, size + after) if self.count_padding else (0, size)
        starts = np.arange(self._count(axis, size), dtype=np.int64) * self.stride[axis] - before
        first = np.maximum(0, -((starts - low) // self.dilation[axis]))
        end = np.minimum(self.kernel[axis], -((starts - high) // self.dilation[axis]))
        return np.asarray(np.maximum(1, end - first), np.int32)

    def _count(self, axis: int, size: int) -> int:
        return window_count(
            size,
            checked_extent("a kernel size", self.kernel[axis], 1),
            checked_extent("a stride", self.stride[axis], 1),
            (checked_extent("padding", self.padding[axis][0], 0), checked_extent("padding", self.padding[axis][1], 0)),
            checked_extent("a dilation", self.dilation[axis], 1),
            self.ceil_mode,
        )

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_rank(source, 4, "the input")
        require_real(source)
        if self.kind is PoolingType.MAX:
            _require_kept(self.quantization, source)
        batch, height, width, channels = source.shape
        shape = batch, self._count(0, height), self._count(1, width), channels
        if self.kind is PoolingType.AVG:
            _require_exact_sum(source, smaller(self.kernel[0], height) * smaller(self.kernel[1], width))
        return result_info(source, shape, self.quantization)


@operator_fields()
class Reduce(CoreOperator):
    """MAX and MIN keep the quantization."""

    kind: ReduceKind
    axes: tuple[int, ...]
    keep_axes: bool = True
    quantization: QuantizationInfo | None = None

    requantizes = True

    @property
    def kind_name(self) -> str:
        return f"Reduce{self.kind.value.title()}"

    @property
    def dropped_axes(self) -> tuple[int, ...]:
        return () if self.keep_axes else self.axes

    def in_order(self, order: Order) -> Operator:
        return self.changed(axes=tuple(sorted(map(order.index, self.axes))))

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_axes(self.axes, source)
        require_per_tensor(source)
        if self.kind in (ReduceKind.MAX, ReduceKind.MIN):
            _require_kept(self.quantization, source)
        elif source.data_type is DataType.BOOL:
            raise DataTypeError(f"{self.kind.value} takes no BOOL input")
        else:
            _require_exact_sum(source, math.prod(source.shape[axis] for axis in self.axes))
        kept = [(axis, size) for axis, size in enumerate(source.shape) if self.keep_axes or axis not in self.axes]
        return result_info(source, tuple(1 if axis in self.axes else size for axis, size in kept), self.quantization)


@operator_fields()
class Softmax(AlongAxis):
    """softmax(beta * x) along `axis`, or its logarithm (floats only)."""

    axis: int
    beta: float = 1.0
    log: bool = False
    quantization: QuantizationInfo | None = None

    requantizes = True

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V] | None:
        [source] = inputs
        # The 8-bit form is defined by its own tables, and a logarithm near zero would lose its digits.
        if source is None or not source.info.data_type.is_float or self.log:
            return None
        wide = _converted(builder, source, DataType.F32)
        largest = builder.add(Reduce(ReduceKind.MAX, (self.axis,)), wide)
        gaps = builder.add(Binary(BinaryKind.SUB, ActivationInfo.linear(self.beta)), wide, largest)
        terms = builder.add(Activation(ActivationInfo("exp")), gaps)
        total = builder.add(Reduce(ReduceKind.SUM, (self.axis,)), terms)
        return [_converted(builder, builder.add(Binary(BinaryKind.DIV), terms, total), source.info.data_type)]

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_axes([self.axis], source)
        (require_float if self.log else require_real)(source)
        if not 0 < self.beta < math.inf:
            raise ArgumentError(f"beta must be positive and finite, not {self.beta}")
        return result_info(source, source.shape, self.quantization)


@operator_fields()
class Normalizing(CoreOperator):
    """Brings the mean square over consecutive `axes` to one, then does `* scale + offset` along the last axis."""

    axes: tuple[int, ...]
    epsilon: float = 1e-5

    operands = ("input", "scale", "offset")
    optional_operands = 2
    weight_operands = (1, 2)
    centres: ClassVar[bool]  # whether the mean is subtracted first

    def in_order(self, order: Order) -> Operator | None:
        axes = tuple(sorted(map(order.index, self.axes)))
        return self.changed(axes=axes) if axes[-1] - axes[0] == len(axes) - 1 else None

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V]:
        source, scale, offset = (value and _converted(builder, value, DataType.F32) for value in inputs)
        mean = Reduce(ReduceKind.MEAN, self.axes)
        centred = builder.add(Binary(BinaryKind.SUB), source, builder.add(mean, source)) if self.centres else source
        variance = builder.add(mean, builder.add(Activation(ActivationInfo("square")), centred))
        padded = builder.add(Activation(ActivationInfo.linear(1, self.epsilon)), variance)
        result = builder.add(Binary(BinaryKind.MUL), centred, builder.add(Activation(ActivationInfo("rsqrt")), padded))
        for kind, operand in ((BinaryKind.MUL, scale), (BinaryKind.ADD, offset)):
            result = builder.add(Binary(kind), result, operand) if operand else result
        assert inputs[0] is not None
        return [_converted(builder, result, inputs[0].info.data_type)]

    def _infer(self, source: TensorInfo, scale: TensorInfo | None, offset: TensorInfo | None) -> TensorInfo:
        require_float(source)
        require_axes(self.axes, source)
        if not self.axes or self.axes != tuple(range(self.axes[0], self.axes[-1] + 1)):
            raise UnsupportedError(f"normalization needs consecutive axes, not {self.axes}")
        for name, info in (("the scale", scale), ("the offset", offset)):
            if info is not None:
                require_float(info, name)
                if info.shape != source.shape[-1:]:
                    raise ShapeError(f"{name} has shape {info.shape}, but {source.shape[-1:]} is expected")
        return source


class Normalize(Normalizing):
    """(x - mean) / sqrt(variance + epsilon) over consecutive `axes`, then `* scale + offset` along the last axis."""

    centres = True


class RmsNormalize(Normalizing):
    """x / sqrt(mean of squares + epsilon) over consecutive `axes`, then `* scale + offset` along the last axis."""

    centres, is_fusion = False, True


@operator_fields()
class LocalResponseNorm(CoreOperator):
    """x / (bias + scale * sum of squares) ** beta, summed over `before` and `after` neighbours on the last axis."""

    before: int
    after: int
    scale: float
    beta: float
    bias: float = 1.0

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_float(source)
        require_axes([0], source)
        checked_extent("the neighbours before", self.before, 0)
        checked_extent("the neighbours after", self.after, 0)
        return source


def _converted(builder: Builder[V], value: V, data_type: DataType) -> V:
    return value if value.info.data_type is data_type else builder.add(Convert(data_type), value)


def _require_exact_sum(source: TensorInfo, terms: int) -> None:
    if source.data_type.is_quantized and terms * 255 >= 2**31:
        raise LimitError(f"a sum of {terms} 8-bit values can overflow 32 bits; dequantize them first")


def _require_kept(quantization: QuantizationInfo | None, source: TensorInfo) -> None:
    if quantization not in (None, source.quantization):
        raise UnsupportedError("a maximum or minimum keeps its input's quantization; convert the result instead")
