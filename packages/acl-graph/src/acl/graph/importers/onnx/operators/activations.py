"""Functions of one element, and gates."""

from __future__ import annotations

import math

from acl.core import ActivationFunction as F
from acl.core import ActivationInfo, DataType, ShapeError, Value
from acl.core.ops import BinaryKind, CompareKind
from acl.core.ops.base import require_float

from ...emitter import Emitter
from ...operands import require_choice, scalar
from .table import operator


def _define_function(name: str, function: F) -> None:
    operator(name)(lambda emit, x: emit.apply(function, x))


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
_define_function("Softsign", F.SOFTSIGN)
_define_function("Sqrt", F.SQRT)
_define_function("Tan", F.TAN)
_define_function("Tanh", F.TANH)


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
    return emit.apply(ActivationInfo(F.THRESHOLDED_RELU, alpha), x)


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


@operator("SwiGLU")
def gated_swish(emit: Emitter, gate: Value, x: Value, *, alpha: float = 1.0) -> Value:
    return _gated(emit, swish(emit, emit.widened(gate), alpha=alpha), x)


@operator("GeGLU")
def gated_gelu(emit: Emitter, gate: Value, x: Value, *, approximate: str = "none") -> Value:
    return _gated(emit, gelu(emit, emit.widened(gate), approximate=approximate), x)


def _gated(emit: Emitter, gate: Value, x: Value) -> Value:
    require_float(x.info)
    if gate.shape != x.shape:
        raise ShapeError(f"a gate of shape {gate.shape} does not fit input {x.shape}")
    return emit.cast(emit.multiply(gate, emit.widened(x)), x.data_type)
