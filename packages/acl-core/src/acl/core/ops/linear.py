"""Convolutions and matrix products."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence

from ..activation import IDENTITY, ActivationInfo
from ..errors import ArgumentError, DataTypeError, ShapeError, UnsupportedError
from ..geometry import NO_PADDING, Padding, Pair, checked_extent, window_count
from ..types import DataType, QuantizationInfo, Shape, TensorInfo
from .base import (
    CoreOperator,
    broadcast,
    require_fusable,
    require_rank,
    require_real,
    require_same_type,
    result_info,
)
from .declaring import operator_fields


class ConvolutionMethod(enum.Enum):
    DIRECT = "direct"
    GEMM = "gemm"
    WINOGRAD = "winograd"


@operator_fields(kw_only=True)
class Weighted(CoreOperator):
    """`activation(products of input and weights + bias + residual)`, summed in F32 or exactly in int32.

    Floats: all operands have the input's type, but the bias may always be F32.
    8-bit: the weights are either QASYMM8 type, per tensor or per output channel; the bias is plain S32 in units of
    input scale times weight scale; the activation only clamps; there is no residual.
    """

    activation: ActivationInfo = IDENTITY
    quantization: QuantizationInfo | None = None  # of the output

    operands = ("input", "weights", "bias", "residual")
    optional_operands = 2
    weight_operands = (1, 2)
    sums_products = takes_epilogue = requantizes = True

    @property
    def filter_axis(self) -> int:
        """The axis of the weights that counts output channels."""
        return 0

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return math.prod(output.shape[:-1]) * inputs[1].size

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        raise NotImplementedError

    def _infer(
        self, source: TensorInfo, weights: TensorInfo, bias: TensorInfo | None, residual: TensorInfo | None
    ) -> TensorInfo:
        require_real(source)
        require_fusable(self.activation, source)
        if weights.size == 0:
            raise ShapeError(f"the weights, of shape {weights.shape}, are empty")
        output = result_info(source, self._output_shape(source, weights), self.quantization)
        if source.data_type.is_float:
            require_same_type(source, weights, "the input and the weights")
        elif weights.quantization is None:
            raise DataTypeError(f"an 8-bit input needs quantized weights, not {weights.data_type.name}")
        elif weights.quantization.per_channel and weights.quantization.axis != self.filter_axis:
            raise UnsupportedError(f"the weights' scales run along axis {weights.quantization.axis}, not the filters")
        if bias is not None:
            allowed = (DataType.F32, source.data_type) if source.data_type.is_float else (DataType.S32,)
            if bias.data_type not in allowed:
                raise DataTypeError(f"the bias must be {allowed[-1].name}, not {bias.data_type.name}")
            if bias.shape != output.shape[-1:]:
                raise ShapeError(f"the bias has shape {bias.shape}, but {output.shape[-1:]} is expected")
        if residual is not None:
            if not source.data_type.is_float:
                raise UnsupportedError("8-bit operators fuse no residual")
            require_same_type(source, residual, "the input and the residual")
            if residual.shape != output.shape:
                raise ShapeError(f"the residual has shape {residual.shape}, but the output has {output.shape}")
        return output


@operator_fields(kw_only=True)
class Convolving(Weighted):
    stride: Pair = (1, 1)
    padding: Padding = NO_PADDING
    dilation: Pair = (1, 1)

    def _check_geometry(self, least_padding: int = 0) -> None:
        for axis in range(2):
            checked_extent("a stride", self.stride[axis], 1)
            checked_extent("a dilation", self.dilation[axis], 1)
            for side in self.padding[axis]:
                checked_extent("padding", side, least_padding)

    def _slide(self, source: TensorInfo, kernel: Shape, channels: int) -> Shape:
        self._check_geometry()
        height, width = (
            window_count(source.shape[1 + axis], kernel[axis], self.stride[axis], self.padding[axis], dilation)
            for axis, dilation in enumerate(self.dilation)
        )
        return source.shape[0], height, width, channels


@operator_fields(kw_only=True)
class Conv2D(Convolving):
    """Weights are (O, kh, kw, I / groups). A back end that cannot use a given `method` refuses the node."""

    groups: int = 1
    method: ConvolutionMethod | None = None

    def suits_winograd(self, source: TensorInfo, weights: TensorInfo) -> bool:
        plain = self.stride == self.dilation == (1, 1) and self.groups == 1
        return plain and weights.shape[1:3] == (3, 3) and source.data_type.is_float

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        check_groups(source, weights, self.groups)
        if self.method is ConvolutionMethod.WINOGRAD and not self.suits_winograd(source, weights):
            raise UnsupportedError("Winograd needs a float 3x3 convolution with stride, dilation and groups of 1")
        return self._slide(source, weights.shape[1:3], weights.shape[0])


@operator_fields(kw_only=True)
class DepthwiseConv2D(Convolving):
    """Weights are (kh, kw, C * M), and output channel `c * M + m` reads input channel `c`."""

    tuned: bool = True  # False asks for the general kernel, even where one is tuned for this size

    @property
    def filter_axis(self) -> int:
        return 2

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        require_rank(source, 4, "the input")
        require_rank(weights, 3, "depthwise weights")
        if source.shape[3] == 0 or weights.shape[2] % source.shape[3]:
            raise ShapeError(
                f"weights {weights.shape} (kh, kw, C * M) do not fit the channels of input {source.shape} (NHWC)"
            )
        return self._slide(source, weights.shape[:2], weights.shape[2])


@operator_fields(kw_only=True)
class Dense(Weighted):
    """Input (..., K) and weights (N, K) give (..., N)."""

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        require_rank(weights, 2, "the weights")
        if source.shape[-1:] != weights.shape[1:]:
            raise ShapeError(f"weights {weights.shape} (outputs, inputs) do not fit input {source.shape}")
        return *source.shape[:-1], weights.shape[0]


@operator_fields(kw_only=True)
class MatMul(CoreOperator):
    """(..., M, K) times (..., K, N), both free to change between runs. The leading axes broadcast."""

    quantization: QuantizationInfo | None = None

    operands = ("left matrix", "right matrix")
    sums_products = requantizes = True

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return output.size * inputs[0].shape[-1]

    def _infer(self, left: TensorInfo, right: TensorInfo) -> TensorInfo:
        if left.data_type.is_quantized and right.data_type.is_quantized:
            require_real(left)
            require_real(right)
        else:
            require_same_type(left, right, "the matrices")
        if min(left.rank, right.rank) < 2 or left.shape[-1] != right.shape[-2]:
            raise ShapeError(f"matrices of shapes {left.shape} and {right.shape} cannot be multiplied")
        batch = broadcast(left.shape[:-2], right.shape[:-2])
        return result_info(left, (*batch, left.shape[-2], right.shape[-1]), self.quantization)


def check_groups(source: TensorInfo, weights: TensorInfo, groups: int) -> None:
    require_rank(source, 4, "the input")
    require_rank(weights, 4, "the weights")
    if checked_extent("groups", groups, 1) > 1 and weights.shape[0] % groups:
        raise ArgumentError(f"{weights.shape[0]} filters do not divide into {groups} groups")
    if weights.shape[3] * groups != source.shape[3]:
        raise ShapeError(
            f"weights {weights.shape} (OHWI) in {groups} group(s) need {weights.shape[3] * groups} channels, "
            f"but input {source.shape} (NHWC) has {source.shape[3]}"
        )
