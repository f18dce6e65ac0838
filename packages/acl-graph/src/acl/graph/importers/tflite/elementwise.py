"""Arithmetic, activations and changes of type."""

from __future__ import annotations

import functools

from acl.core import ActivationInfo, DataType, Value, ops
from acl.core.ops import BinaryKind, CompareKind

from .rules import ANY, FUSED, Call, rule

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
    "NEG": ActivationInfo.linear(-1),
    "SQUARE": ActivationInfo("square"),
    "FLOOR": ActivationInfo("floor"),
    "CEIL": ActivationInfo("ceil"),
}
_ARITHMETIC = {"ADD": BinaryKind.ADD, "SUB": BinaryKind.SUB, "MUL": BinaryKind.MUL, "DIV": BinaryKind.DIV}
_BINARIES_WITHOUT_OPTIONS = {
    "FLOOR_DIV": BinaryKind.FLOOR_DIV,
    "MAXIMUM": BinaryKind.MAX,
    "MINIMUM": BinaryKind.MIN,
    "POW": BinaryKind.POW,
    "SQUARED_DIFFERENCE": BinaryKind.SQUARED_DIFFERENCE,
    "PRELU": BinaryKind.PRELU,
}


def _apply(activation: ActivationInfo, call: Call) -> Value:
    return call.add(ops.Activation(activation, call.quantization), call[0])


def _combine(kind: BinaryKind, call: Call) -> Value:
    if call[0].data_type.is_float or call[0].data_type.is_quantized:
        return call.add(ops.Binary(kind, call.activation, call.quantization), call[0], call[1])
    return call.activate(call.add(ops.Binary(kind), call[0], call[1]))


def _compare(kind: CompareKind, call: Call) -> Value:
    left, right = call[0], call[1]
    if left.info.quantization != right.info.quantization:
        left, right = call.convert(left, DataType.F32), call.convert(right, DataType.F32)
    return call.add(ops.Compare(kind), left, right)


for _name, _activation in _ACTIVATIONS.items():
    rule(_name, 1)(functools.partial(_apply, _activation))
for _name, _kind in _ARITHMETIC.items():
    rule(_name, 2, f"{_name.title()}Options", FUSED)(functools.partial(_combine, _kind))
for _name, _kind in _BINARIES_WITHOUT_OPTIONS.items():
    rule(_name, 2)(functools.partial(_combine, _kind))
for _comparison in CompareKind:
    rule(_comparison.name, 2)(functools.partial(_compare, _comparison))


@rule("LEAKY_RELU", 1, "LeakyReluOptions", "Alpha")
def leaky_relu(call: Call) -> Value:
    return _apply(ActivationInfo.leaky_relu(call.options["Alpha"]), call)


@rule("GELU", 1, "GeluOptions", "Approximate")
def gelu(call: Call) -> Value:
    return _apply(ActivationInfo("gelu_tanh" if call.options["Approximate"] else "gelu"), call)


@rule("ADD_N", ANY)
def add_all(call: Call) -> Value:
    total = call[0]
    for term in call.all_inputs()[1:]:
        total = call.add(ops.Binary(BinaryKind.ADD, quantization=call.quantization), total, term)
    return total


@rule("SELECT_V2", 3)
def select(call: Call) -> Value:
    return call.add(ops.Where(), call[0], call[1], call[2])


@rule("QUANTIZE", 1)
@rule("DEQUANTIZE", 1)
def convert(call: Call) -> Value:
    return call.convert(call[0], call.output_type, call.quantization)


@rule("CAST", 1)
def cast(call: Call) -> Value:
    """Casts the stored integers, whatever they stand for."""
    source = call[0]
    if source.data_type.is_quantized:
        source = call.add(ops.Reinterpret(DataType.of(source.info.dtype)), source)
    return call.convert(source, DataType.of(call.output_type.dtype))


@rule("DENSIFY", 1)
def densify(call: Call) -> Value:
    """A sparse constant already reads as a dense one."""
    return call[0]
