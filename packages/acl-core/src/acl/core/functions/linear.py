"""Convolutions and matrix products."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Unpack

from .. import ops
from ..activation import ActivationInfo
from ..backend.protocol import Backend
from ..errors import ShapeError, UnsupportedError
from ..geometry import DimensionRoundingType, PadStrideInfo, checked_extent, span
from ..ir.program import Value
from ..ops import BinaryKind, ConvolutionMethod
from ..types import DataLayout, Shape
from .arguments import ActivationLike, PairLike, expect, finite, pair
from .function import Configure, Function, Method, P, Validate
from .layer import Layer, Operand, Options

_PLAIN = PadStrideInfo()
_SWAP = ops.Transpose((1, 0))


def convolution(
    layer: Layer,
    src: Operand,
    weights: Operand,
    bias: Operand | None,
    dst: Operand | None,
    conv_info: PadStrideInfo = _PLAIN,
    *,
    dilation: PairLike = 1,
    groups: int = 1,
    activation: ActivationLike = None,
    winograd: bool = True,
    **options: Unpack[Options],
) -> None:
    image, filters = layer.image("src", src), _filters(layer, weights)
    layer.winograd = bool(winograd) or layer.variant is ConvolutionMethod.WINOGRAD
    op = ops.Conv2D(
        **_geometry(conv_info, dilation, image, filters.shape[1:3]),
        groups=checked_extent("groups", groups, 1),
        method=layer.variant,
        activation=ActivationInfo.of(activation),
        quantization=layer.quantization(dst, image),
    )
    layer.store_image(layer.add(op, image, filters, layer.optional("bias", bias)), dst)


class _ChosenMethod(Method[P, ConvolutionMethod]):
    """The method that `configure` would use. It takes the arguments of `validate`, and raises what that would hold."""

    def answer(self, function: Function | None, described: Callable[[], tuple[Layer, Backend]]) -> ConvolutionMethod:
        layer, backend = described()
        (node,) = (node for node in layer.nodes if isinstance(node.op, ops.Conv2D))
        return backend.convolution_method(node, layer.compile_options())


class ConvolutionLayer(Function):
    """A convolution by the method that suits its shapes, type and device; `winograd=False` rules that one out.

    The weights are (O, kh, kw, I / groups) for an NHWC source, and (O, I / groups, kh, kw) for an NCHW one.
    """

    validate = Validate(convolution)
    configure = Configure(convolution)
    get_convolution_method = _ChosenMethod(convolution)


class DirectConvolutionLayer(ConvolutionLayer):
    """A convolution by the direct method, of any size."""

    _variant = ConvolutionMethod.DIRECT


class GEMMConvolutionLayer(ConvolutionLayer):
    """A convolution as a matrix product, of any size."""

    _variant = ConvolutionMethod.GEMM


class WinogradConvolutionLayer(ConvolutionLayer):
    """A float 3x3 convolution by Winograd's method. Stride, dilation and groups must be 1."""

    _variant = ConvolutionMethod.WINOGRAD


def depthwise_convolution(
    layer: Layer,
    src: Operand,
    weights: Operand,
    bias: Operand | None,
    dst: Operand | None,
    conv_info: PadStrideInfo = _PLAIN,
    *,
    depth_multiplier: int | None = None,
    dilation: PairLike = 1,
    activation: ActivationLike = None,
    tuned: bool = True,
    **options: Unpack[Options],
) -> None:
    image, filters = layer.image("src", src), layer.parameter("weights", weights)
    planar = layer.layout is DataLayout.NCHW
    if filters.info.rank != 3:
        raise ShapeError(
            f"the weights must be {'(C * M, kh, kw)' if planar else '(kh, kw, C * M)'}, not {filters.shape}"
        )
    if planar:
        filters = layer.add(ops.Transpose((1, 2, 0)), filters)
    if depth_multiplier is not None:
        needed = image.shape[3] * checked_extent("depth_multiplier", depth_multiplier, 1)
        if filters.shape[2] != needed:
            raise ShapeError(f"a depth multiplier of {depth_multiplier} needs {needed} filters, not {filters.shape[2]}")
    op = ops.DepthwiseConv2D(
        **_geometry(conv_info, dilation, image, filters.shape[:2]),
        tuned=bool(tuned),
        activation=ActivationInfo.of(activation),
        quantization=layer.quantization(dst, image),
    )
    layer.store_image(layer.add(op, image, filters, layer.optional("bias", bias)), dst)


class DepthwiseConvolutionLayer(Function):
    """Output channel `c * M + m` filters input channel `c`. `tuned=False` asks for the general kernel, even for 3x3.

    The weights are (kh, kw, C * M) for an NHWC source, and (C * M, kh, kw) for an NCHW one. They tell the depth
    multiplier M; one that is given is checked.
    """

    validate = Validate(depthwise_convolution)
    configure = Configure(depthwise_convolution)


def deconvolution(
    layer: Layer,
    src: Operand,
    weights: Operand,
    bias: Operand | None,
    dst: Operand | None,
    conv_info: PadStrideInfo = _PLAIN,
    *,
    output_padding: PairLike = 0,
    dilation: PairLike = 1,
    groups: int = 1,
    activation: ActivationLike = None,
    **options: Unpack[Options],
) -> None:
    image, filters = layer.image("src", src), _filters(layer, weights)
    (top, bottom), (left, right) = expect(conv_info, PadStrideInfo, "conv_info").padding
    more_rows, more_columns = pair(output_padding, "output_padding", 0)
    op = ops.ConvTranspose2D(
        stride=conv_info.stride,
        padding=((top, bottom - more_rows), (left, right - more_columns)),
        dilation=pair(dilation, "dilation"),
        groups=checked_extent("groups", groups, 1),
        activation=ActivationInfo.of(activation),
        quantization=layer.quantization(dst, image),
    )
    layer.store_image(layer.add(op, image, filters, layer.optional("bias", bias)), dst)


class DeconvolutionLayer(Function):
    """A transposed convolution, with weights shaped as for `ConvolutionLayer`: output channels first.

    The padding crops the result, and `output_padding` extends it at the bottom and the right.
    """

    validate = Validate(deconvolution)
    configure = Configure(deconvolution)


def fully_connected(
    layer: Layer,
    src: Operand,
    weights: Operand,
    bias: Operand | None,
    dst: Operand | None,
    *,
    activation: ActivationLike = None,
    **options: Unpack[Options],
) -> None:
    rows, matrix = layer.source("src", src), layer.parameter("weights", weights)
    if rows.info.rank > 2 and matrix.shape[1:] == (math.prod(rows.shape[1:]),):
        rows = layer.add(ops.Reshape((rows.shape[0], matrix.shape[1])), rows)
    op = ops.Dense(activation=ActivationInfo.of(activation), quantization=layer.quantization(dst, rows))
    layer.store(layer.add(op, rows, matrix, layer.optional("bias", bias)), dst)


class FullyConnectedLayer(Function):
    """`src @ weights.T + bias`, with weights (outputs, inputs).

    If each item of the batch has `inputs` elements, it is flattened in its own layout; otherwise the last axis is used.
    """

    validate = Validate(fully_connected)
    configure = Configure(fully_connected)


def matrix_product(
    layer: Layer,
    a: Operand,
    b: Operand,
    c: Operand | None,
    dst: Operand | None,
    alpha: float = 1.0,
    beta: float = 1.0,
    *,
    constant_b: bool = False,
    activation: ActivationLike = None,
    **options: Unpack[Options],
) -> None:
    left = layer.source("a", a)
    alpha, beta, function = finite(alpha, "alpha"), finite(beta, "beta"), ActivationInfo.of(activation)
    c, quantization, bias = c if beta else None, layer.quantization(dst, left), None
    if left.data_type.is_quantized:
        if alpha != 1 or (c is not None and (beta != 1 or not constant_b)):
            raise UnsupportedError("an 8-bit GEMM needs alpha = 1, and takes c only as an S32 bias, with constant_b")
        bias, c = layer.optional("c", c), None
    if constant_b:
        right = layer.parameter("b", b)
        if right.info.rank != 2 or left.info.rank < 2 or left.shape[-1] != right.shape[0]:
            raise ShapeError(f"a must be (..., M, K) and a constant b (K, N), not {left.shape} and {right.shape}")
        result = layer.add(ops.Dense(quantization=quantization), left, layer.add(_SWAP, right), bias)
    else:
        result = layer.add(ops.MatMul(quantization=quantization), left, layer.source("b", b))
    result, shape = _times(layer, result, alpha), result.shape
    if c is not None:
        result = layer.add(ops.Binary(BinaryKind.ADD), result, _times(layer, layer.source("c", c), beta))
        if result.shape != shape:
            raise ShapeError(f"c does not broadcast to the product's shape {shape}")
    layer.store(_then(layer, result, function), dst)


class GEMM(Function):
    """`alpha * a @ b + beta * c`. Leading axes broadcast, and so does `c`, which may be None.

    Each run reads `b` anew, unless `constant_b` has it read and packed once, which is faster.
    """

    validate = Validate(matrix_product)
    configure = Configure(matrix_product)


def _filters(layer: Layer, weights: Operand) -> Value:
    filters = layer.parameter("weights", weights)
    if filters.info.rank != 4:
        order = "OIHW" if layer.layout is DataLayout.NCHW else "OHWI"
        raise ShapeError(f"the weights must have 4 axes in {order} order, not {filters.shape}")
    return layer.channels_last(filters)


def _geometry(conv_info: PadStrideInfo, dilation: PairLike, image: Value, kernel: Shape) -> dict[str, Any]:
    """Stride, padding and dilation. Rounding up is more padding at the bottom and the right."""
    steps, padding = pair(dilation, "dilation"), list(expect(conv_info, PadStrideInfo, "conv_info").padding)
    if conv_info.rounding is DimensionRoundingType.CEIL:
        for axis, (before, after) in enumerate(conv_info.padding):
            slack = image.shape[1 + axis] + before + after - span(kernel[axis], steps[axis])
            padding[axis] = before, after + -slack % conv_info.stride[axis]
    return {"stride": conv_info.stride, "padding": tuple(padding), "dilation": steps}


def _times(layer: Layer, value: Value, factor: float) -> Value:
    return value if factor == 1 else layer.add(ops.Activation(ActivationInfo.linear(factor)), value)


def _then(layer: Layer, value: Value, activation: ActivationInfo) -> Value:
    """`activation(value)`, in the epilogue of the last node where that has one."""
    if activation.is_identity:
        return value
    last = layer.nodes[-1]
    if isinstance(last.op, ops.Dense | ops.Binary):
        return layer.add(dataclasses.replace(last.op, activation=activation), *layer.nodes.pop().inputs)
    return layer.add(ops.Activation(activation), value)
