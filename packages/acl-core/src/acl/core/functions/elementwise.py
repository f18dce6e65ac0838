"""Activations, arithmetic and quantization. They work on tensors of any shape, in either layout."""

from __future__ import annotations

from typing import Unpack

from .. import ops
from ..activation import ActivationFunction, ActivationInfo
from ..errors import ArgumentError, DataTypeError
from ..ir.program import Value
from ..ops import BinaryKind
from ..types import DataLayout, DataType, QuantizationInfo
from .arguments import ActivationLike, expect
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options, known_info


def spanning(source: Value, low: float, high: float) -> QuantizationInfo | None:
    """The quantization that spreads `low..high` over an 8-bit type's values."""
    if not source.data_type.is_quantized:
        return None
    scale = (high - low) / 256
    return QuantizationInfo(scale, round(-low / scale) - (128 if source.data_type is DataType.QASYMM8_SIGNED else 0))


def activation_of(
    layer: Layer, src: Operand, dst: Operand | None, activation: ActivationLike, **options: Unpack[Options]
) -> None:
    source, function, dst = layer.source("src", src), ActivationInfo.of(activation), layer.in_place(src, dst)
    quantization = layer.quantization(dst, source)
    if quantization is None and function.function is ActivationFunction.LOGISTIC:
        quantization = spanning(source, 0, 1)
    elif quantization is None and function.function is ActivationFunction.TANH and abs(function.a) == 1:
        quantization = spanning(source, -1, 1)
    layer.store(layer.add(ops.Activation(function, quantization), source), dst)


class ActivationLayer(Function):
    """A function of each element. With None for `dst` it works in place."""

    validate = Validate(activation_of)
    configure = Configure(activation_of)


def parametric_relu(
    layer: Layer, src: Operand, alpha: Operand, dst: Operand | None, **options: Unpack[Options]
) -> None:
    source, slopes = layer.source("src", src), layer.source("alpha", alpha)
    if layer.layout is DataLayout.NCHW and (source.info.rank, slopes.info.rank) == (4, 1):
        slopes = layer.add(ops.Reshape((*slopes.shape, 1, 1)), slopes)
    op = ops.Binary(BinaryKind.PRELU, quantization=layer.quantization(dst, source))
    layer.store(layer.add(op, source, slopes), dst)


class PReluLayer(Function):
    """`x if x > 0 else alpha * x`. An `alpha` of one axis has a slope for each channel; any other broadcasts."""

    validate = Validate(parametric_relu)
    configure = Configure(parametric_relu)


def arithmetic(
    layer: Layer,
    left: Operand,
    right: Operand,
    dst: Operand | None,
    *,
    activation: ActivationLike = None,
    **options: Unpack[Options],
) -> None:
    first, second = layer.source("left", left), layer.source("right", right)
    layer.adopt_layout([left, right])
    op = ops.Binary(layer.variant, ActivationInfo.of(activation), layer.quantization(dst, first))
    layer.store(layer.add(op, first, second), dst)


class _Arithmetic(Function):
    validate = Validate(arithmetic)
    configure = Configure(arithmetic)


class ArithmeticAddition(_Arithmetic):
    """`left + right`, broadcast as in NumPy."""

    _variant = BinaryKind.ADD


class ArithmeticSubtraction(_Arithmetic):
    """`left - right`, broadcast as in NumPy."""

    _variant = BinaryKind.SUB


class PixelWiseMultiplication(_Arithmetic):
    """`left * right`, broadcast as in NumPy."""

    _variant = BinaryKind.MUL


class ElementwiseDivision(_Arithmetic):
    """`left / right`, broadcast as in NumPy."""

    _variant = BinaryKind.DIV


class ElementwiseMax(_Arithmetic):
    """The larger of `left` and `right`, broadcast as in NumPy. NaN passes through."""

    _variant = BinaryKind.MAX


class ElementwiseMin(_Arithmetic):
    """The smaller of `left` and `right`, broadcast as in NumPy. NaN passes through."""

    _variant = BinaryKind.MIN


class ElementwiseSquaredDiff(_Arithmetic):
    """`(left - right) ** 2`, broadcast as in NumPy."""

    _variant = BinaryKind.SQUARED_DIFFERENCE


class ElementwisePower(_Arithmetic):
    """`left ** right`, broadcast as in NumPy."""

    _variant = BinaryKind.POW


def quantization_of(
    layer: Layer, src: Operand, dst: Operand | None, *, data_type: DataType | None = None, **options: Unpack[Options]
) -> None:
    source, quantization = layer.source("src", src), layer.asked_quantization(dst)
    data_type = result_type(dst, data_type, DataType.QASYMM8)
    if not data_type.is_quantized:
        raise DataTypeError(f"the result must be QASYMM8 or QASYMM8_SIGNED, not {data_type.name}")
    if quantization is None:
        raise ArgumentError("the scale and zero point are unknown: give dst an info, or pass quantization=")
    layer.store(layer.add(ops.Convert(data_type, quantization), source), dst)


class QuantizationLayer(Function):
    """Quantizes floats, or requantizes 8-bit values, to the type and quantization of `dst`.

    For an empty `dst` they come from `data_type` (QASYMM8 by default) and `quantization`.
    """

    validate = Validate(quantization_of)
    configure = Configure(quantization_of)


def dequantization_of(
    layer: Layer, src: Operand, dst: Operand | None, *, data_type: DataType | None = None, **options: Unpack[Options]
) -> None:
    source, data_type = layer.source("src", src), result_type(dst, data_type, DataType.F32)
    if not source.data_type.is_quantized:
        raise DataTypeError(f"src must be QASYMM8 or QASYMM8_SIGNED, not {source.data_type.name}")
    if not data_type.is_float:
        raise DataTypeError(f"the result must be F32 or F16, not {data_type.name}")
    quantization = source.info.quantization
    if quantization is not None and quantization.per_channel:
        # Kernels convert with one scale, so this reads the plain integers and scales them as floats.
        stored = layer.inputs[0] = Value(source.name, source.info.with_type(DataType.of(source.info.dtype)))
        scales, zero_points = (layer.constant(each.astype("f4")) for each in quantization.along_axis(stored.info.rank))
        centred = layer.add(ops.Binary(BinaryKind.SUB), layer.add(ops.Convert(DataType.F32), stored), zero_points)
        source = layer.add(ops.Binary(BinaryKind.MUL), centred, scales)
    layer.store(source if source.data_type is data_type else layer.add(ops.Convert(data_type), source), dst)


class DequantizationLayer(Function):
    """The real numbers that 8-bit values stand for. An empty `dst` gets `data_type`, F32 by default."""

    validate = Validate(dequantization_of)
    configure = Configure(dequantization_of)


def cast(
    layer: Layer, src: Operand, dst: Operand | None, *, data_type: DataType | None = None, **options: Unpack[Options]
) -> None:
    source, data_type = layer.source("src", src), result_type(dst, data_type, DataType.F32)
    if source.data_type.is_quantized or data_type.is_quantized:
        raise DataTypeError("quantized types are converted by QuantizationLayer and DequantizationLayer")
    layer.store(layer.converted(source, data_type), dst)


class Cast(Function):
    """`src` in the type of `dst`, or else in `data_type` (F32 by default). Floats are truncated; integers wrap."""

    validate = Validate(cast)
    configure = Configure(cast)


def result_type(dst: Operand | None, asked: DataType | None, default: DataType) -> DataType:
    if asked is not None:
        return expect(asked, DataType, "data_type")
    info = known_info(dst)
    return default if info is None else info.data_type
