"""Arithmetic, activations and changes of type."""

from __future__ import annotations

import functools

import numpy as np

from acl.core import ActivationInfo, ArgumentError, DataType, ShapeError, UnsupportedError, Value, ops
from acl.core.ops import BinaryKind
from acl.core.ops.elementwise import BitCast

from ..compositions import modulo, sign
from .int16 import real_of, stored_of
from .rules import ANY, Call, rule

_ACTIVATIONS = {
    "RELU": ActivationInfo("relu"),
    "RELU6": ActivationInfo("relu6"),
    "RELU_N1_TO_1": ActivationInfo.clamp(-1, 1),
    "RELU_0_TO_1": ActivationInfo.clamp(0, 1),
    "HARD_SWISH": ActivationInfo("hard_swish"),
    "LOGISTIC": ActivationInfo("logistic"),
    "TANH": ActivationInfo.tanh(),
    "ELU": ActivationInfo.elu(),
    "SQRT": ActivationInfo("sqrt"),
    "RSQRT": ActivationInfo("rsqrt"),
    "EXP": ActivationInfo("exp"),
    "LOG": ActivationInfo("log"),
    "ABS": ActivationInfo("abs"),
    "SQUARE": ActivationInfo("square"),
    "FLOOR": ActivationInfo("floor"),
    "CEIL": ActivationInfo("ceil"),
    "ROUND": ActivationInfo("round"),
    "SIN": ActivationInfo("sin"),
    "COS": ActivationInfo("cos"),
}
_ARITHMETIC = {"ADD": BinaryKind.ADD, "SUB": BinaryKind.SUB, "MUL": BinaryKind.MUL, "DIV": BinaryKind.DIV}
_BINARIES_WITHOUT_OPTIONS = {
    "FLOOR_DIV": BinaryKind.FLOOR_DIV,
    "ATAN2": BinaryKind.ATAN2,
    "BITWISE_XOR": BinaryKind.BIT_XOR,
    "RIGHT_SHIFT": BinaryKind.SHIFT_RIGHT,
    "MAXIMUM": BinaryKind.MAX,
    "MINIMUM": BinaryKind.MIN,
    "POW": BinaryKind.POW,
    "SQUARED_DIFFERENCE": BinaryKind.SQUARED_DIFFERENCE,
    "PRELU": BinaryKind.PRELU,
}


def _apply(activation: ActivationInfo, call: Call) -> Value:
    return call.emit(ops.Activation(activation, call.quantization), call.real(0))


def _combine(kind: BinaryKind, call: Call) -> Value:
    left, right = call[0], call[1]
    if not all(x.data_type.is_float or x.data_type.is_quantized for x in (left, right)):
        return call.activate(call.emit.binary(kind, left, right))
    per_channel = any(x.info.quantization and x.info.quantization.per_channel for x in (left, right))
    if left.data_type is right.data_type and not per_channel:
        return call.emit(ops.Binary(kind, call.activation, call.quantization), left, right)
    left, right = call.emit.cast(left, DataType.F32), call.emit.cast(right, DataType.F32)
    return call.as_output(call.emit(ops.Binary(kind, call.activation), left, right))


for _name, _activation in _ACTIVATIONS.items():
    rule(_name, 1)(functools.partial(_apply, _activation))
for _name, _kind in _ARITHMETIC.items():
    rule(_name, 2, _name.title())(functools.partial(_combine, _kind))
for _name, _kind in _BINARIES_WITHOUT_OPTIONS.items():
    rule(_name, 2)(functools.partial(_combine, _kind))


@rule("NEG", 1)
def negate(call: Call) -> Value:
    if call[0].data_type.is_integer and call[0].data_type is not DataType.U8:
        return call.emit.multiply(call[0], -1)
    return _apply(ActivationInfo.linear(-1), call)


@rule("SIGN", 1)
def take_sign(call: Call) -> Value:
    return sign(call.emit, call[0])


@rule("FLOOR_MOD", 2)
def take_remainder(call: Call) -> Value:
    return modulo(call.emit, call[0], call[1])


@rule("LEAKY_RELU", 1, "LeakyRelu")
def leaky_relu(call: Call) -> Value:
    return _apply(ActivationInfo.leaky_relu(call.options["Alpha"]), call)


@rule("GELU", 1, "Gelu")
def gelu(call: Call) -> Value:
    return _apply(ActivationInfo("gelu_tanh" if call.options["Approximate"] else "gelu"), call)


@rule("ADD_N", ANY)
def add_all(call: Call) -> Value:
    total = call[0]
    for term in call.all_inputs()[1:]:
        total = call.emit(ops.Binary(BinaryKind.ADD, quantization=call.quantization), total, term)
    return total


@rule("QUANTIZE", 1)
@rule("DEQUANTIZE", 1)
def convert(call: Call) -> Value:
    source, tensor = call.real(0), call.operator.inputs[0]
    if not (call.output_type.is_float or call.quantization):
        raise UnsupportedError("its output is neither float nor 8-bit with a scale")
    if tensor and source.data_type.is_integer and (wide := tensor.wide_quantization):
        steps = call.emit.subtract(call.emit.cast(source, DataType.F32), wide.zero_point)
        source = call.emit.multiply(steps, wide.scale)
    return call.as_output(source)


@rule("FAKE_QUANT", 1, "FakeQuant")
def round_to_levels(call: Call) -> Value:
    """The range is moved so that zero is one of the levels. Halves round up."""
    low, high, bits = np.float32(call.options["Min"]), np.float32(call.options["Max"]), call.options["NumBits"]
    if not (2 <= bits <= 16 and 0 < high - low < np.inf):
        raise ArgumentError(f"{bits} bits cannot span the range from {low} to {high}")
    last = np.float32(2**bits - 1 - call.options["NarrowRange"])
    scale = (high - low) / last
    zero = np.floor(np.clip(-low / scale, 0, last) + 0.5)
    emit, lowest = call.emit, float(-zero * scale)
    steps = emit.multiply(emit.subtract(call[0], lowest), float(1 / scale))
    levels = emit.apply(ActivationInfo("floor"), emit.add(emit.apply(ActivationInfo.clamp(0, float(last)), steps), 0.5))
    return emit.apply(ActivationInfo.linear(float(scale), lowest), levels)


@rule("CAST", 1)
def cast(call: Call) -> Value:
    """Casts the stored integers, whatever they stand for."""
    emit, source, output = call.emit, call.operator.inputs[0], call.operator.outputs[0]
    stored = stored_of(emit, call[0], source) if source and source.is_scaled_int16 else emit.as_stored(call[0])
    if output.is_scaled_int16:
        return real_of(emit, emit.cast(stored, DataType.S16), output)
    return emit.cast(stored, DataType.of(call.output_type.dtype))


@rule("BITCAST", 1)
def read_bits(call: Call) -> Value:
    """Narrower elements get a last axis of their own, and wider ones use it up. The lowest bits come first."""
    emit, source, data_type = call.emit, call.emit.as_stored(call[0]), DataType.of(call.output_type.dtype)
    old, new = (8 * each.dtype.itemsize for each in (source.data_type, data_type))
    if old == new:
        return emit(BitCast(data_type), source)
    bits, wide = emit(BitCast(DataType[f"U{old}"]), source), DataType[f"U{max(old, new)}"]
    shifts = emit.constant(range(0, max(old, new), min(old, new)), wide)
    if new < old:
        bits = emit.cast(emit.binary(BinaryKind.SHIFT_RIGHT, emit.unsqueeze(bits, [-1]), shifts), DataType[f"U{new}"])
    elif source.shape[-1:] == shifts.shape:
        placed = emit.binary(BinaryKind.SHIFT_LEFT, emit.cast(bits, wide), shifts)
        bits = emit.reduce(ops.ReduceKind.SUM, placed, [placed.info.rank - 1], keep_axes=False)
    else:
        raise ShapeError(f"the last axis of shape {source.shape} does not hold {new} bits")
    return emit(BitCast(data_type), bits)


@rule("DENSIFY", 1)
def densify(call: Call) -> Value:
    """A sparse constant already reads as a dense one."""
    return call[0]
