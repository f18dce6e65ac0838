"""Activations, arithmetic, comparisons, logic and casts."""

from __future__ import annotations

import functools
import math

from acl.core import ActivationFunction as F
from acl.core import ActivationInfo, DataType, ShapeError, Value, ops
from acl.core.ops import BinaryKind, CompareKind
from acl.core.ops.base import require_float
from acl.core.ops.elementwise import BitCast

from ...compositions import boolean, compare_inclusively, invert, modulo, sign
from ...emitter import Emitter
from ...operands import require_choice, scalar
from ..tensors import data_type_of
from .table import operator


def _define_function(name: str, function: F) -> None:
    operator(name)(lambda emit, x: emit.apply(function, x))


def _define_binary(name: str, kind: BinaryKind) -> None:
    operator(name)(lambda emit, left, right: emit.binary(kind, left, right))


def _define_variadic(name: str, kind: BinaryKind) -> None:
    operator(name)(lambda emit, first, *rest: functools.reduce(functools.partial(emit.binary, kind), rest, first))


def _define_comparison(name: str, kind: CompareKind) -> None:
    operator(name)(lambda emit, left, right: emit.compare(kind, left, right))


def _define_inclusive_comparison(name: str, kind: CompareKind) -> None:
    operator(name)(lambda emit, left, right: compare_inclusively(emit, kind, left, right))


_define_function("Abs", F.ABS)
_define_function("Acos", F.ACOS)
_define_function("Acosh", F.ACOSH)
_define_function("Asin", F.ASIN)
_define_function("Asinh", F.ASINH)
_define_function("Atan", F.ATAN)
_define_function("Atanh", F.ATANH)
_define_function("Ceil", F.CEIL)
_define_function("Cos", F.COS)
_define_function("Cosh", F.COSH)
_define_function("Erf", F.ERF)
_define_function("Exp", F.EXP)
_define_function("Expm1", F.EXPM1)
_define_function("Floor", F.FLOOR)
_define_function("HardSwish", F.HARD_SWISH)
_define_function("Log", F.LOG)
_define_function("Log1p", F.LOG1P)
_define_function("Relu", F.RELU)
_define_function("Round", F.ROUND)
_define_function("Sigmoid", F.LOGISTIC)
_define_function("Sin", F.SIN)
_define_function("Sinh", F.SINH)
_define_function("Softplus", F.SOFT_RELU)
_define_function("Sqrt", F.SQRT)
_define_function("Tan", F.TAN)
_define_function("Tanh", F.TANH)
_define_binary("Add", BinaryKind.ADD)
_define_binary("Sub", BinaryKind.SUB)
_define_binary("Mul", BinaryKind.MUL)
_define_binary("Div", BinaryKind.DIV)
_define_binary("BitwiseAnd", BinaryKind.BIT_AND)
_define_binary("BitwiseOr", BinaryKind.BIT_OR)
_define_binary("BitwiseXor", BinaryKind.BIT_XOR)
_define_variadic("Sum", BinaryKind.ADD)
_define_variadic("Min", BinaryKind.MIN)
_define_variadic("Max", BinaryKind.MAX)
_define_comparison("Equal", CompareKind.EQUAL)
_define_comparison("Greater", CompareKind.GREATER)
_define_comparison("Less", CompareKind.LESS)
_define_inclusive_comparison("GreaterOrEqual", CompareKind.GREATER)
_define_inclusive_comparison("LessOrEqual", CompareKind.LESS)
operator("Not")(invert)
operator("Sign")(sign)


@operator("LeakyRelu")
def leaky_relu(emit: Emitter, x: Value, *, alpha: float = 0.01) -> Value:
    return emit.apply(ActivationInfo.leaky_relu(alpha), x)


@operator("PRelu", since=7)
def prelu(emit: Emitter, x: Value, slope: Value) -> Value:
    result = emit.binary(BinaryKind.PRELU, x, slope)
    if result.shape != x.shape:
        raise ShapeError(f"a slope of shape {slope.shape} does not broadcast to input {x.shape}")
    return result


@operator("Elu")
def elu(emit: Emitter, x: Value, *, alpha: float = 1.0) -> Value:
    return emit.apply(ActivationInfo.elu(alpha), x)


@operator("Selu", since=6)
def selu(emit: Emitter, x: Value, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Value:
    return emit.multiply(elu(emit, x, alpha=alpha), gamma)


@operator("Celu")
def celu(emit: Emitter, x: Value, *, alpha: float = 1.0) -> Value:
    negative = emit.multiply(emit.apply(F.EXPM1, emit.divide(x, alpha)), alpha)
    return emit.add(emit.apply(F.RELU, x), emit.binary(BinaryKind.MIN, negative, 0))


@operator("ThresholdedRelu")
def thresholded_relu(emit: Emitter, x: Value, *, alpha: float = 1.0) -> Value:
    return emit.where(emit.compare(CompareKind.GREATER, x, alpha), x, emit.like(0, x))


@operator("Shrink")
def shrink(emit: Emitter, x: Value, *, bias: float = 0.0, lambd: float = 0.5) -> Value:
    real = x if x.data_type.is_float else emit.cast(x, DataType.F64)
    above = emit.where(emit.compare(CompareKind.GREATER, real, lambd), emit.subtract(real, bias), emit.like(0, real))
    return emit.cast(emit.where(emit.compare(CompareKind.LESS, real, -lambd), emit.add(real, bias), above), x.data_type)


@operator("HardSigmoid")
def hard_sigmoid(emit: Emitter, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return emit.apply(ActivationInfo.hard_sigmoid(alpha, beta), x)


@operator("Gelu")
def gelu(emit: Emitter, x: Value, *, approximate: str = "none") -> Value:
    require_choice("approximate", approximate, ("none", "tanh"))
    return emit.apply(F.GELU_TANH if approximate == "tanh" else F.GELU, x)


@operator("Swish")
def swish(emit: Emitter, x: Value, *, alpha: float = 1.0) -> Value:
    return emit.apply(ActivationInfo.swish(alpha), x)


@operator("Mish")
def mish(emit: Emitter, x: Value) -> Value:
    return emit.multiply(x, emit.apply(F.TANH, emit.apply(F.SOFT_RELU, x)))


@operator("Softsign")
def softsign(emit: Emitter, x: Value) -> Value:
    return emit.divide(x, emit.add(emit.apply(F.ABS, x), 1))


@operator("Clip")
def clip_by_attributes(emit: Emitter, x: Value, *, min: float = -math.inf, max: float = math.inf) -> Value:
    if min <= max:
        return emit.apply(ActivationInfo.clamp(min, max), x)
    return emit.binary(BinaryKind.MIN, emit.binary(BinaryKind.MAX, x, min), max)


@operator("Clip", since=11)
def clip(emit: Emitter, x: Value, lower: Value | None = None, upper: Value | None = None) -> Value:
    bounds = {name: bound for name, bound in (("min", lower), ("max", upper)) if bound is not None}
    if x.data_type.is_float and all(bound.constant is not None for bound in bounds.values()):
        return clip_by_attributes(emit, x, **{name: scalar(bound, name) for name, bound in bounds.items()})
    for name, bound in bounds.items():
        x = emit.binary(BinaryKind.MAX if name == "min" else BinaryKind.MIN, x, emit.reshape(bound, ()))
    return x


@operator("Neg")
def negate(emit: Emitter, x: Value) -> Value:
    return emit.multiply(x, -1)


@operator("Reciprocal")
def reciprocal(emit: Emitter, x: Value) -> Value:
    return emit.divide(emit.like(1, x), x)


@operator("Mean")
def mean(emit: Emitter, first: Value, *rest: Value) -> Value:
    return emit.divide(functools.reduce(emit.add, rest, first), 1 + len(rest))


@operator("Mod")
def remainder(emit: Emitter, left: Value, right: Value, *, fmod: int = 0) -> Value:
    return modulo(emit, left, right, floors=not fmod)


@operator("BitShift")
def shift(emit: Emitter, x: Value, counts: Value, *, direction: str) -> Value:
    require_choice("direction", direction, ("LEFT", "RIGHT"))
    return emit.binary(BinaryKind[f"SHIFT_{direction}"], x, counts)


@operator("BitwiseNot")
def invert_bits(emit: Emitter, x: Value) -> Value:
    return emit.binary(BinaryKind.BIT_XOR, x, -1)


@operator("Pow")
def power(emit: Emitter, base: Value, exponent: Value) -> Value:
    if exponent.constant is not None and exponent.shape == () and scalar(exponent, "the exponent") == 2:
        return emit.apply(F.SQUARE, base)
    if base.data_type is exponent.data_type:
        return emit.binary(BinaryKind.POW, base, exponent)
    if exponent.data_type.is_float and not base.data_type.is_float:
        return emit(ops.IntegerPower(), base, exponent)
    floats = DataType.F64 if DataType.F64 in (base.data_type, exponent.data_type) else DataType.F32
    common = floats if base.data_type.is_float else DataType.S64
    return emit.cast(emit.binary(BinaryKind.POW, emit.cast(base, common), emit.cast(exponent, common)), base.data_type)


@operator("Where")
def where(emit: Emitter, condition: Value, chosen: Value, otherwise: Value) -> Value:
    return emit.where(condition, chosen, otherwise)


@operator("And")
def both(emit: Emitter, left: Value, right: Value) -> Value:
    return emit.binary(BinaryKind.MIN, boolean(left), right)


@operator("Or")
def either(emit: Emitter, left: Value, right: Value) -> Value:
    return emit.binary(BinaryKind.MAX, boolean(left), right)


@operator("Xor")
def differ(emit: Emitter, left: Value, right: Value) -> Value:
    return invert(emit, emit.compare(CompareKind.EQUAL, boolean(left), right))


@operator("IsNaN")
def is_nan(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return invert(emit, emit.compare(CompareKind.EQUAL, x, x))


@operator("IsInf")
def is_infinite(emit: Emitter, x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    require_float(x.info)
    if detect_negative and detect_positive:
        return emit.compare(CompareKind.EQUAL, emit.apply(F.ABS, x), math.inf)
    return emit.compare(
        CompareKind.EQUAL, x, math.inf if detect_positive else -math.inf if detect_negative else math.nan
    )


@operator("BitCast")
def bit_cast(emit: Emitter, x: Value, *, to: int) -> Value:
    return emit(BitCast(data_type_of(to)), x)


# `saturate` and `round_mode` concern only the 8-bit float types, which are refused.
@operator("Cast")
def cast(emit: Emitter, x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    return emit.cast(x, data_type_of(to))


@operator("CastLike")
def cast_like(emit: Emitter, x: Value, target: Value, *, saturate: int = 1, round_mode: str = "up") -> Value:
    return emit.cast(x, target.data_type)


@operator("Identity")
def identity(emit: Emitter, x: Value) -> Value:
    return x


@operator("Dropout", since=7)
def dropout_by_attribute(emit: Emitter, x: Value, *, ratio: float = 0.5) -> Value:
    return x


@operator("Dropout", since=10)
def dropout_with_mask(emit: Emitter, x: Value, *, ratio: float = 0.5) -> list[Value]:
    return [x, emit.broadcast(emit.constant(True, DataType.BOOL), x.shape)] if emit.output_count > 1 else [x]


@operator("Dropout", since=12)
def dropout(
    emit: Emitter, x: Value, ratio: Value | None = None, training_mode: Value | None = None, *, seed: int = 0
) -> list[Value]:
    if training_mode is not None and (ratio is None or scalar(ratio, "the ratio") != 0):
        require_choice("training_mode", scalar(training_mode, "training_mode"), (False,))
    return dropout_with_mask(emit, x)
