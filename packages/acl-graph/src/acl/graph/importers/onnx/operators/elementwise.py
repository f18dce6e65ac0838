"""Activations, arithmetic, comparisons, logic and casts."""

from __future__ import annotations

import functools
import math

from acl.core import ActivationFunction as F
from acl.core import ActivationInfo, DataType, ModelError, ShapeError, Value, ops
from acl.core.ops import BinaryKind, CompareKind
from acl.core.ops.base import require_float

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
    @operator(name)
    def lower(emit: Emitter, left: Value, right: Value) -> Value:
        return either(emit, emit.compare(kind, left, right), emit.compare(CompareKind.EQUAL, left, right))


_define_function("Abs", F.ABS)
_define_function("Atan", F.ATAN)
_define_function("Ceil", F.CEIL)
_define_function("Cos", F.COS)
_define_function("Erf", F.ERF)
_define_function("Exp", F.EXP)
_define_function("Floor", F.FLOOR)
_define_function("HardSwish", F.HARD_SWISH)
_define_function("Log", F.LOG)
_define_function("Relu", F.RELU)
_define_function("Sigmoid", F.LOGISTIC)
_define_function("Sin", F.SIN)
_define_function("Sinh", F.SINH)
_define_function("Softplus", F.SOFT_RELU)
_define_function("Sqrt", F.SQRT)
_define_function("Tanh", F.TANH)
_define_binary("Add", BinaryKind.ADD)
_define_binary("Sub", BinaryKind.SUB)
_define_binary("Mul", BinaryKind.MUL)
_define_binary("Div", BinaryKind.DIV)
_define_variadic("Sum", BinaryKind.ADD)
_define_variadic("Min", BinaryKind.MIN)
_define_variadic("Max", BinaryKind.MAX)
_define_comparison("Equal", CompareKind.EQUAL)
_define_comparison("Greater", CompareKind.GREATER)
_define_comparison("Less", CompareKind.LESS)
_define_inclusive_comparison("GreaterOrEqual", CompareKind.GREATER)
_define_inclusive_comparison("LessOrEqual", CompareKind.LESS)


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
    negative = emit.multiply(emit.subtract(emit.apply(F.EXP, emit.divide(x, alpha)), 1), alpha)
    return emit.add(emit.apply(F.RELU, x), emit.binary(BinaryKind.MIN, negative, 0))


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


@operator("Sign")
def sign(emit: Emitter, x: Value) -> Value:
    at_most_one = emit.where(emit.compare(CompareKind.GREATER, x, 0), 1, x)
    return emit.where(emit.compare(CompareKind.LESS, x, 0), -1, at_most_one)


@operator("Round")
def round_half_even(emit: Emitter, x: Value) -> Value:
    floor = emit.apply(F.FLOOR, x)
    fraction = emit.subtract(x, floor)
    even = emit.multiply(emit.apply(F.CEIL, emit.multiply(floor, 0.5)), 2)
    nearest = emit.where(emit.compare(CompareKind.GREATER, fraction, 0.5), emit.add(floor, 1), floor)
    return emit.where(emit.compare(CompareKind.EQUAL, fraction, 0.5), even, nearest)


@operator("Mean")
def mean(emit: Emitter, first: Value, *rest: Value) -> Value:
    return emit.divide(functools.reduce(emit.add, rest, first), 1 + len(rest))


@operator("Mod")
def modulo(emit: Emitter, left: Value, right: Value, *, fmod: int = 0) -> Value:
    require_choice("the type", left.data_type.name, ("U8", "S8", "S32", "S64"))
    quotient = emit.binary(BinaryKind.DIV if fmod else BinaryKind.FLOOR_DIV, left, right)
    return emit.subtract(left, emit.multiply(quotient, right))


@operator("Pow")
def power(emit: Emitter, base: Value, exponent: Value) -> Value:
    if exponent.constant is not None and exponent.shape == () and scalar(exponent, "the exponent") == 2:
        return emit.apply(F.SQUARE, base)
    if base.data_type is exponent.data_type:
        return emit.binary(BinaryKind.POW, base, exponent)
    if exponent.data_type.is_float and not base.data_type.is_float:
        return emit(ops.IntegerPower(), base, exponent)
    common = DataType.F32 if base.data_type.is_float else DataType.S64
    return emit.cast(emit.binary(BinaryKind.POW, emit.cast(base, common), emit.cast(exponent, common)), base.data_type)


@operator("Where")
def where(emit: Emitter, condition: Value, chosen: Value, otherwise: Value) -> Value:
    return emit.where(condition, chosen, otherwise)


@operator("Not")
def invert(emit: Emitter, x: Value) -> Value:
    return emit.compare(CompareKind.EQUAL, _boolean(x), False)


@operator("And")
def both(emit: Emitter, left: Value, right: Value) -> Value:
    return emit.binary(BinaryKind.MIN, _boolean(left), right)


@operator("Or")
def either(emit: Emitter, left: Value, right: Value) -> Value:
    return emit.binary(BinaryKind.MAX, _boolean(left), right)


@operator("Xor")
def differ(emit: Emitter, left: Value, right: Value) -> Value:
    return invert(emit, emit.compare(CompareKind.EQUAL, _boolean(left), right))


@operator("IsNaN")
def is_nan(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return invert(emit, emit.compare(CompareKind.EQUAL, x, x))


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


def _boolean(x: Value) -> Value:
    if x.data_type is not DataType.BOOL:
        raise ModelError(f"the input must be BOOL, not {x.data_type.name}")
    return x
