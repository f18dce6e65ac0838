"""Quantized operators. ONNX's integer tensors carry no scale, so each operator reinterprets its operands and result."""

from __future__ import annotations

import functools

import numpy as np

from acl.core import (
    ActivationFunction,
    ActivationInfo,
    DataType,
    ModelError,
    QuantizationInfo,
    ShapeError,
    TensorInfo,
    Value,
    ops,
)
from acl.core.geometry import ceil_div
from acl.core.ops.base import require_float
from acl.core.ops.dynamic import DequantizeBlocks
from acl.core.types import SUB_BYTE_BITS, Array

from ....graph import known
from ...emitter import Emitter
from ...operands import Ints, axis_of, require_choice, require_constant, require_one_type
from ..tensors import data_type_of
from .linear import convolve, kernel_of, multiply_matrices
from .table import operator
from .windows import window_axes

_STEP_TYPES = ("U8", "S8", "U16", "S16", "U4", "S4", "U2", "S2")
_REAL_TYPES = ("F32", "F16", "BF16")

as_quantized, as_stored = Emitter.as_quantized, Emitter.as_stored


@operator("com.microsoft.QuantizeLinear")
@operator("QuantizeLinear", since=10)
def quantize(
    emit: Emitter,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,  # concerns only the 8-bit float types
) -> Value:
    stored = data_type_of(output_dtype) if output_dtype else DataType.U8 if zero_point is None else zero_point.data_type
    require_choice("the quantized type", stored.name, _STEP_TYPES)
    if zero_point is not None and zero_point.data_type is not stored:
        raise ModelError(f"output_dtype is {stored.name}, but the zero point is {zero_point.data_type.name}")
    division = data_type_of(precision) if precision else scale.data_type
    require_choice("the precision", division.name, _REAL_TYPES)
    x = emit.cast(x, division)
    is_byte = stored in (DataType.U8, DataType.S8)
    if is_byte and _is_plain(scale, zero_point, block_size):
        return emit.as_stored(emit(ops.Convert(_quantized_type(stored), _quantization(scale, zero_point, axis)), x))
    quotients = emit.divide(x, _spread(emit, emit.cast(scale, division), x, axis, block_size))
    steps = emit.widened(emit.apply(ActivationFunction.ROUND, quotients))
    if zero_point is not None:
        steps = emit.add(steps, _spread(emit, emit.cast(zero_point, DataType.F32), x, axis, block_size))
    if is_byte:
        return emit.as_stored(emit(ops.Convert(_quantized_type(stored), QuantizationInfo(1)), steps))
    count = 2 ** SUB_BYTE_BITS.get(stored, 16)
    lowest = -count // 2 if stored.name.startswith("S") else 0
    return emit.cast(emit.apply(ActivationInfo.clamp(lowest, lowest + count - 1), steps), stored)


@operator("com.microsoft.DequantizeLinear")
@operator("DequantizeLinear", since=10)
def dequantize(
    emit: Emitter,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    require_choice("the input's type", x.data_type.name, (*_STEP_TYPES, "S32"))
    real = data_type_of(output_dtype) if output_dtype else scale.data_type
    require_choice("the output's type", real.name, _REAL_TYPES)
    if zero_point is not None:
        require_one_type(x, zero_point)
    if real is scale.data_type is DataType.F32 and _is_nibble_matrix(x, scale, zero_point, axis, block_size):
        return _dequantize_nibbles(emit, x, scale, zero_point, axis_of(axis, 2))
    if x.data_type in SUB_BYTE_BITS:
        x, zero_point = emit.cast(x, DataType.S8), zero_point and emit.cast(zero_point, DataType.S8)
    if x.info.dtype.itemsize == 1 and _is_plain(scale, zero_point, block_size):
        return emit(ops.Convert(real), emit.as_quantized(x, _quantization(scale, zero_point, axis)))
    shape = x.shape
    if block_size and scale.info.size > 1 and _fills_blocks(scale, x, axis := axis_of(axis, x.info.rank), block_size):
        # Each block gets an axis of its own, so that its numbers need not be repeated.
        x = emit.reshape(x, (*shape[:axis], scale.shape[axis], block_size, *shape[axis + 1 :]))
        spread = functools.partial(emit.reshape, shape=(*x.shape[: axis + 1], 1, *shape[axis + 1 :]))
    else:
        spread = functools.partial(_spread, emit, x=x, axis=axis, block_size=block_size)
    steps = emit.cast(x, DataType.F32)
    if zero_point is not None and (zero_point.constant is None or zero_point.read().any()):
        steps = emit.subtract(steps, spread(emit.cast(zero_point, DataType.F32)))
    return emit.reshape(emit.cast(emit.multiply(steps, spread(emit.cast(scale, DataType.F32))), real), shape)


@operator("QLinearConv", since=10)
def quantized_conv(
    emit: Emitter,
    x: Value,
    x_scale: Value,
    x_zero_point: Value,
    weights: Value,
    w_scale: Value,
    w_zero_point: Value,
    y_scale: Value,
    y_zero_point: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = window_axes(x, kernel_of(x, weights, kernel_shape), strides, dilations, pads, auto_pad)
    x = emit.as_quantized(x, _quantization(x_scale, x_zero_point, 1))
    weights = emit.as_quantized(weights, _quantization(w_scale, w_zero_point, 0))
    output = _quantization(y_scale, y_zero_point, 1)
    result = convolve(emit, x, weights, bias, axes, group, _shifted(output, y_zero_point, x))
    return _as_output(emit, result, output, y_zero_point)


@operator("QLinearMatMul", since=10)
def quantized_matmul(
    emit: Emitter,
    left: Value,
    a_scale: Value,
    a_zero_point: Value,
    right: Value,
    b_scale: Value,
    b_zero_point: Value,
    y_scale: Value,
    y_zero_point: Value,
) -> Value:
    if b_scale.info.size > 1:  # only packed weights may have a scale for each column
        require_constant(right)
    left = emit.as_quantized(left, _quantization(a_scale, a_zero_point, -2))
    right = emit.as_quantized(right, _quantization(b_scale, b_zero_point, -1))
    output = _quantization(y_scale, y_zero_point, -2)
    result = multiply_matrices(emit, left, right, _shifted(output, y_zero_point, left))
    return _as_output(emit, result, output, y_zero_point)


def _quantized_type(stored: DataType) -> DataType:
    require_choice("the quantized type", stored.name, ("U8", "S8"))
    return DataType.of(stored.dtype, quantized=True)


def _is_nibble_matrix(x: Value, scale: Value, zero_point: Value | None, axis: int, block_size: int) -> bool:
    if SUB_BYTE_BITS.get(x.data_type) != 4 or x.info.rank != 2 or block_size < 2 or block_size % 2:
        return False
    is_constant = all(value.constant is not None for value in (x, scale, zero_point or scale))
    return (
        is_constant
        and (zero_point or scale).shape == scale.shape
        and _fills_blocks(scale, x, axis_of(axis, 2), block_size)
    )


def _dequantize_nibbles(emit: Emitter, x: Value, scale: Value, zero_point: Value | None, axis: int) -> Value:
    """By the operator whose weights a back end may keep packed. Its fields are unsigned, and run along the rows."""
    order, shift = (1 - axis, axis), 8 * (x.data_type is DataType.S4)
    steps, scales = emit.transpose(emit.cast(x, DataType.S8), order), emit.transpose(scale, order)
    zeros = emit.transpose(emit.cast(zero_point, DataType.F32), order) if zero_point else emit.like(0, scales)
    info = TensorInfo((*scales.shape, steps.shape[1] // scales.shape[1] // 2), DataType.U8)

    def pack(numbers: Array) -> Array:
        fields = (numbers + shift).astype(np.uint8)
        return (fields[:, ::2] | fields[:, 1::2] << 4).reshape(info.shape)

    blocks, zeros = (
        emit.derive(("nibbles", shift, info.shape), info, pack, steps),
        emit.broadcast(emit.add(zeros, shift), scales.shape),
    )
    return emit.transpose(emit(DequantizeBlocks(4), blocks, scales, zeros), order)


def _is_plain(scale: Value, zero_point: Value | None, block_size: int) -> bool:
    """Whether a `QuantizationInfo` can stand for these operands. The others take float arithmetic."""
    if block_size or scale.constant is None or (zero_point is not None and zero_point.constant is None):
        return False
    return bool((scale.read() >= np.finfo(np.float32).tiny).all())


def _quantization(scale: Value, zero_point: Value | None, axis: int) -> QuantizationInfo:
    require_float(scale.info, "a scale")
    if scale.info.rank > 1 and scale.info.size > 1:
        raise ShapeError(f"a scale must be a number or a vector, not of shape {scale.shape}")
    return QuantizationInfo(known(scale), 0 if zero_point is None else known(zero_point), axis)


def _shifted(output: QuantizationInfo, zero_point: Value, x: Value) -> QuantizationInfo:
    """`output` for a result of `x`'s type, since a core operator cannot change between signed and unsigned."""
    _quantized_type(zero_point.data_type)
    shift = np.iinfo(x.info.dtype).min - np.iinfo(zero_point.info.dtype).min
    return QuantizationInfo(output.scale, output.zero_point + shift)


def _as_output(emit: Emitter, result: Value, output: QuantizationInfo, zero_point: Value) -> Value:
    target = _quantized_type(zero_point.data_type)
    return emit.as_stored(result if result.data_type is target else emit(ops.Convert(target, output), result))


def _fills_blocks(parameter: Value, x: Value, axis: int, block_size: int) -> bool:
    blocked = *x.shape[:axis], x.shape[axis] // block_size, *x.shape[axis + 1 :]
    return parameter.shape == blocked and x.shape[axis] % block_size == 0


def _spread(emit: Emitter, parameter: Value, x: Value, axis: int, block_size: int) -> Value:
    """A scale or zero point for the tensor, for each index of `axis` or for each block, made to broadcast over `x`."""
    if parameter.info.size == 1:
        return emit.reshape(parameter, ())
    axis = axis_of(axis, x.info.rank)
    if block_size == 0:
        return emit.aligned(parameter, axis, x)
    if block_size < 0 or parameter.shape != (
        *x.shape[:axis],
        ceil_div(x.shape[axis], block_size),
        *x.shape[axis + 1 :],
    ):
        raise ShapeError(f"a parameter of shape {parameter.shape} does not fit {x.shape} in blocks of {block_size}")
    return emit(ops.Gather(axis), parameter, emit.divide(emit.indices(x.shape[axis]), block_size))
