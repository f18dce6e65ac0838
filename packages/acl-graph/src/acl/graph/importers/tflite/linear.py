"""Convolutions and matrix products."""

from __future__ import annotations

import math
import struct

import numpy as np

from acl.core import DataType, ModelError, ShapeError, TensorInfo, UnsupportedError, Value, ops
from acl.core.geometry import NO_PADDING, Padding, Pair, checked_extent, same_padding, span
from acl.core.types import Shape

from . import schema
from .rules import Call, rule, shape_of

_TRANSPOSE_BIAS_OPTIONS = struct.Struct("<3i")  # padding (1: SAME, 2: VALID), stride across, stride down


def window(call: Call, size: Shape, kernel: Shape, dilation: Pair = (1, 1)) -> tuple[Pair, Padding]:
    """The stride and the explicit padding of a window that slides over `size` pixels."""
    stride = call.options["StrideH"], call.options["StrideW"]
    rows, columns = _padding(call, size, kernel, stride, dilation)
    return stride, (rows, columns)


def _padding(call: Call, size: Shape, kernel: Shape, stride: Shape, dilation: Shape) -> tuple[Pair, ...]:
    if call.options["Padding"] == schema.VALID:
        return ((0, 0),) * len(size)
    if call.options["Padding"] != schema.SAME:
        raise UnsupportedError(f"padding number {call.options['Padding']} is not supported")
    return tuple(map(same_padding, size, kernel, stride, dilation))


@rule("CONV_2D", 3, "Conv2D")
def convolve(call: Call) -> Value:
    source, weights = shape_of(call[0], 4), shape_of(call[1], 4, "the weights")
    dilation = call.options["DilationHFactor"], call.options["DilationWFactor"]
    stride, padding = window(call, source[1:3], weights[1:3], dilation)
    op = ops.Conv2D(
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=max(1, source[3] // max(1, weights[3])),
        activation=call.activation,
        quantization=call.quantization,
    )
    return call.emit(op, call[0], _weights(call, call[0], call[1]), _bias(call, 0, 2))


@rule("DEPTHWISE_CONV_2D", 3, "DepthwiseConv2D")
def convolve_depthwise(call: Call) -> Value:
    """The shapes give the depth multiplier. As in LiteRT, the option is not read: converters have left it at 0."""
    source, weights = shape_of(call[0], 4), shape_of(call[1], 4, "the weights")
    dilation = call.options["DilationHFactor"], call.options["DilationWFactor"]
    stride, padding = window(call, source[1:3], weights[1:3], dilation)
    op = ops.DepthwiseConv2D(
        stride=stride, padding=padding, dilation=dilation, activation=call.activation, quantization=call.quantization
    )
    filters = call.emit.reshape(_weights(call, call[0], call[1]), weights[1:])
    return call.emit(op, call[0], filters, _bias(call, 0, 2))


@rule("TRANSPOSE_CONV", 4, "TransposeConv")
def convolve_transposed(call: Call) -> Value:
    _, height, width, channels = call.sizes(0, 4)
    weights = shape_of(call[1], 4, "the weights")
    if channels != weights[0]:
        raise ShapeError(f"weights {weights} (OHWI) do not give {channels} channels")
    stride, padding = window(call, (height, width), weights[1:3])
    source = shape_of(call[2], 4)
    rows, columns = (
        (before, (source[1 + axis] - 1) * stride[axis] + weights[1 + axis] - before - (height, width)[axis])
        for axis, (before, _) in enumerate(padding)
    )
    op = ops.ConvTranspose2D(
        stride=stride, padding=(rows, columns), activation=call.activation, quantization=call.quantization
    )
    return call.emit(op, call[2], _weights(call, call[2], call[1]), _bias(call, 2, 3))


@rule("CONV_3D", 3, "Conv3D")
def convolve_volumes(call: Call) -> Value:
    source, weights = shape_of(call[0], 5), shape_of(call[1], 5, "the weights")
    stride, dilation = _steps_in_volume(call)
    padding = _padding(call, source[1:4], weights[:3], stride, dilation)
    op = ops.Conv3D(stride=stride, padding=padding, dilation=dilation, activation=call.activation)
    filters = call.emit.transpose(_weights(call, call[0], call[1]), (4, 0, 1, 2, 3))
    return call.emit(op, call[0], filters, _bias(call, 0, 2))


@rule("CONV_3D_TRANSPOSE", 4, "Conv3D")
def convolve_volumes_transposed(call: Call) -> Value:
    (_, *size, channels), weights, source = call.sizes(0, 5), shape_of(call[1], 5, "the weights"), shape_of(call[2], 5)
    if channels != weights[3]:
        raise ShapeError(f"weights {weights} (DHWOI) do not give {channels} channels")
    stride, dilation = _steps_in_volume(call)
    padding = tuple(
        (before, (source[1 + axis] - 1) * stride[axis] + span(weights[axis], dilation[axis]) - before - size[axis])
        for axis, (before, _) in enumerate(_padding(call, tuple(size), weights[:3], stride, dilation))
    )
    op = ops.ConvTranspose3D(stride=stride, padding=padding, dilation=dilation, activation=call.activation)
    filters = call.emit.transpose(_weights(call, call[2], call[1]), (3, 0, 1, 2, 4))
    return call.emit(op, call[2], filters, _bias(call, 2, 3))


def _steps_in_volume(call: Call) -> tuple[Shape, Shape]:
    """The strides and the dilations."""
    stride = tuple(call.options[f"Stride{axis}"] for axis in "DHW")
    return stride, tuple(call.options[f"Dilation{axis}Factor"] for axis in "DHW")


@rule("custom Convolution2DTransposeBias", 3)
def convolve_transposed_with_bias(call: Call) -> Value:
    """MediaPipe's operator. Its SAME padding is that of a forward convolution over the input."""
    if len(call.operator.custom_options) < _TRANSPOSE_BIAS_OPTIONS.size:
        raise ModelError("its options are cut short")
    mode, across, down = _TRANSPOSE_BIAS_OPTIONS.unpack_from(call.operator.custom_options)
    if mode not in (1, 2):
        raise UnsupportedError(f"padding number {mode} is not supported")
    stride = checked_extent("a stride", down, 1), checked_extent("a stride", across, 1)
    rows, columns = map(same_padding, shape_of(call[0], 4)[1:3], shape_of(call[1], 4, "the weights")[1:3], stride)
    op = ops.ConvTranspose2D(
        stride=stride, padding=(rows, columns) if mode == 1 else NO_PADDING, quantization=call.quantization
    )
    return call.emit(op, call[0], _weights(call, call[0], call[1]), _bias(call, 0, 2))


@rule("FULLY_CONNECTED", 3, "FullyConnected")
def fully_connected(call: Call) -> Value:
    if call.options["WeightsFormat"]:
        raise UnsupportedError("the weights format SHUFFLED4x16INT8 is not supported")
    source, depth = call[0], shape_of(call[1], 2, "the weights")[1]
    if depth == 0 or source.info.size % depth:
        raise ShapeError(f"weights {call[1].shape} (outputs, inputs) do not fit input {source.shape}")
    weights, bias = _weights(call, source, call[1]), _bias(call, 0, 2)
    if not call.options["KeepNumDims"]:
        source = call.emit.reshape(source, (source.info.size // depth, depth))
    if weights.constant is None and source.data_type.is_float and source.info.rank > 1:
        product = call.emit(ops.MatMul(), source, call.emit.swap_last_axes(weights))
        return call.activate(product if bias is None else call.emit.add(product, bias))
    return call.emit(ops.Dense(activation=call.activation, quantization=call.quantization), source, weights, bias)


@rule("BATCH_MATMUL", 2, "BatchMatMul")
def multiply_matrices(call: Call) -> Value:
    left, right = call.real(0), _weights(call, call[0], call.real(1))
    if call.output_type is DataType.S32:  # the sums of the stored integers, whatever they stand for
        left, right = (call.emit.cast(call.emit.as_stored(x), DataType.S32) for x in (left, right))
    if min(left.info.rank, right.info.rank) < 2:
        raise ShapeError(f"matrices of shapes {left.shape} and {right.shape} cannot be multiplied")
    if call.options["AdjX"]:
        left = call.emit.swap_last_axes(left)
    is_weights = right.constant is not None and right.info.size > 0 and math.prod(right.shape[:-2]) == 1
    if is_weights and right.data_type is not DataType.S32 and right.info.rank <= left.info.rank:
        weights = call.emit.reshape(right, right.shape[-2:])
        weights = weights if call.options["AdjY"] else call.emit.swap_last_axes(weights)
        return call.emit(ops.Dense(quantization=call.quantization), left, weights)
    right = call.emit.swap_last_axes(right) if call.options["AdjY"] else right
    return call.emit(ops.MatMul(quantization=call.quantization), left, right)


def _weights(call: Call, source: Value, weights: Value) -> Value:
    """Hybrid models keep 8-bit weights for float activations. They run in float."""
    if not source.data_type.is_float or not (weights.data_type.is_quantized or weights.data_type.is_float):
        return weights
    return call.emit.cast(signed_weights(call, weights), source.data_type)


def signed_weights(call: Call, weights: Value) -> Value:
    """The first hybrid converter stored signed weights under the type UINT8."""
    quantization = weights.info.quantization
    if weights.data_type is not DataType.QASYMM8 or not weights.constant or not quantization:
        return weights
    if any(quantization.zero_points):
        return weights
    info = TensorInfo(weights.shape, DataType.QASYMM8_SIGNED, quantization=quantization)
    return call.emit.derive("signed", info, lambda stored: stored.view(np.int8), weights)


def _bias(call: Call, source: int, index: int) -> Value | None:
    bias, data_type = call.optional(index), call[source].data_type
    if bias is None:
        return None
    if data_type.is_float and bias.data_type is not data_type:
        return call.real_bias(index, source, 1)
    return call.emit.reshape(bias, (bias.info.size,))
