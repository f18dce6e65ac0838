"""The com.microsoft operators that ONNX Runtime's quantizer puts between the QLinearConv nodes of a QOperator model.

Each is a float operator between dequantization and quantization, which the passes merge into one 8-bit operator.
"""

from __future__ import annotations

from collections.abc import Callable

from acl.core import ActivationFunction, ModelError, Value

from ...emitter import Emitter
from ...operands import Ints, require_choice
from . import activations, linear, normalization, pooling, shapes
from .quantization import dequantize, quantize
from .table import operator


def _quantize_as(emit: Emitter, real: Value, x: Value, scale: Value, zero_point: Value | None) -> Value:
    return quantize(emit, real, scale, emit.like(0, x) if zero_point is None else zero_point)


def _define_binary(name: str, combine: Callable[[Emitter, Value, Value], Value]) -> None:
    @operator(f"com.microsoft.{name}")
    def lower(
        emit: Emitter,
        left: Value,
        a_scale: Value,
        a_zero_point: Value | None,
        right: Value,
        b_scale: Value,
        b_zero_point: Value | None,
        scale: Value,
        zero_point: Value | None = None,
    ) -> Value:
        operands = dequantize(emit, left, a_scale, a_zero_point), dequantize(emit, right, b_scale, b_zero_point)
        return _quantize_as(emit, combine(emit, *operands), left, scale, zero_point)


_define_binary("QLinearAdd", Emitter.add)
_define_binary("QLinearMul", Emitter.multiply)


@operator("com.microsoft.QLinearSigmoid")
def sigmoid(
    emit: Emitter, x: Value, x_scale: Value, x_zero_point: Value | None, scale: Value, zero_point: Value | None = None
) -> Value:
    real = emit.apply(ActivationFunction.LOGISTIC, dequantize(emit, x, x_scale, x_zero_point))
    return _quantize_as(emit, real, x, scale, zero_point)


@operator("com.microsoft.QLinearLeakyRelu")
def leaky_relu(
    emit: Emitter,
    x: Value,
    x_scale: Value,
    x_zero_point: Value | None,
    scale: Value,
    zero_point: Value | None = None,
    *,
    alpha: float = 0.01,
) -> Value:
    real = activations.leaky_relu(emit, dequantize(emit, x, x_scale, x_zero_point), alpha=alpha)
    return _quantize_as(emit, real, x, scale, zero_point)


@operator("com.microsoft.QLinearSoftmax")
def softmax(
    emit: Emitter,
    x: Value,
    x_scale: Value,
    x_zero_point: Value | None,
    scale: Value,
    zero_point: Value,
    *,
    opset: int,
    axis: int = -1,
) -> Value:
    real = normalization.softmax(emit, dequantize(emit, x, x_scale, x_zero_point), axis, flatten=opset < 13)
    return quantize(emit, real, scale, zero_point)


@operator("com.microsoft.QLinearGlobalAveragePool")
def global_average_pool(
    emit: Emitter,
    x: Value,
    x_scale: Value,
    x_zero_point: Value,
    scale: Value,
    zero_point: Value,
    *,
    channels_last: int = 0,
) -> Value:
    require_choice("channels_last", channels_last, (0,))
    real = pooling.global_average_pool(emit, dequantize(emit, x, x_scale, x_zero_point))
    return quantize(emit, real, scale, zero_point)


@operator("com.microsoft.QLinearAveragePool")
def average_pool(
    emit: Emitter,
    x: Value,
    x_scale: Value,
    x_zero_point: Value | None,
    scale: Value,
    zero_point: Value | None = None,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    require_choice("channels_last", channels_last, (0,))
    real = pooling.average_pool(
        emit,
        dequantize(emit, x, x_scale, x_zero_point),
        kernel_shape=kernel_shape,
        auto_pad=auto_pad,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
        pads=pads,
        strides=strides,
    )
    return _quantize_as(emit, real, x, scale, zero_point)


@operator("com.microsoft.QLinearConcat")
def concatenate(emit: Emitter, scale: Value, zero_point: Value, *parts: Value, axis: int) -> Value:
    if not parts or len(parts) % 3:
        raise ModelError("each input must come with its scale and its zero point")
    reals = [dequantize(emit, *parts[start : start + 3]) for start in range(0, len(parts), 3)]
    return quantize(emit, shapes.concatenate(emit, *reals, axis=axis), scale, zero_point)


@operator("com.microsoft.QGemm")
def gemm(
    emit: Emitter,
    left: Value,
    a_scale: Value,
    a_zero_point: Value,
    right: Value,
    b_scale: Value,
    b_zero_point: Value,
    addend: Value | None = None,
    scale: Value | None = None,
    zero_point: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    left = dequantize(emit, left, a_scale, a_zero_point)
    right = dequantize(emit, right, b_scale, b_zero_point, axis=0 if transB else 1)
    if addend is not None:
        addend = emit.multiply(emit.cast(addend, a_scale.data_type), emit.multiply(a_scale, b_scale))
    real = linear.gemm(emit, left, right, addend, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return real if scale is None else quantize(emit, real, scale, zero_point)
