"""Arithmetic, comparisons, logic and casts."""

from __future__ import annotations

import functools
import math

from acl.core import ActivationFunction as F
from acl.core import DataType, Value, ops
from acl.core.ops import BinaryKind, CompareKind
from acl.core.ops.base import require_float
from acl.core.ops.elementwise import BitCast

from ...compositions import boolean, compare_inclusively, invert, modulo, sign
from ...emitter import Emitter
from ...operands import require_choice, scalar
from ..tensors import data_type_of
from .table import operator


def _define_binary(name: str, kind: BinaryKind) -> None:
    operator(name)(lambda emit, left, right: emit.binary(kind, left, right))


def _define_variadic(name: str, kind: BinaryKind) -> None:
    operator(name)(lambda emit, first, *rest: functools.reduce(functools.partial(emit.binary, kind), rest, first))


def _define_comparison(name: str, kind: CompareKind) -> None:
    operator(name)(lambda emit, left, right: emit.compare(kind, left, right))


def _define_inclusive_comparison(name: str, kind: CompareKind) -> None:
    operator(name)(lambda emit, left, right: compare_inclusively(emit, kind, left, right))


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
