"""The element-wise functions in NumPy: the reference back end's arithmetic, and the source of the 8-bit tables."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..activation import ActivationFunction as F
from ..activation import ActivationInfo
from ..ops import BinaryKind
from ..types import Array


def _erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def _logistic(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _divide(left: Array, right: Array) -> Array:
    if left.dtype.kind == "f":
        return np.asarray(left / right)
    return np.asarray((left - np.fmod(left, right)) // right)


def _floor_divide(left: Array, right: Array) -> Array:
    return np.asarray(np.floor(left / right) if left.dtype.kind == "f" else left // right)


def _power(left: Array, right: Array) -> Array:
    if left.dtype.kind == "f":
        return np.asarray(left**right)
    return np.where((right < 0) & (np.abs(left) != 1), 0, left ** np.where(right < 0, right & 1, right))


_ACTIVATIONS: dict[F, Callable[[Array, float, float], Array]] = {
    F.LEAKY_RELU: lambda x, a, b: np.where(x > 0, x, a * x),
    F.LOGISTIC: lambda x, a, b: _logistic(x),
    F.TANH: lambda x, a, b: a * np.tanh(b * x),
    F.SOFT_RELU: lambda x, a, b: np.logaddexp(0, x),
    F.ELU: lambda x, a, b: np.where(x > 0, x, a * np.expm1(x)),
    F.ABS: lambda x, a, b: np.abs(x),
    F.SQUARE: lambda x, a, b: x * x,
    F.SQRT: lambda x, a, b: np.sqrt(x),
    F.LINEAR: lambda x, a, b: a * x + b,
    F.HARD_SWISH: lambda x, a, b: x * np.clip(x / 6 + 0.5, 0, 1),
    F.SWISH: lambda x, a, b: x * _logistic(a * x),
    F.GELU: lambda x, a, b: x * (1 + _erf(x / math.sqrt(2))) / 2,
    F.GELU_TANH: lambda x, a, b: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    F.HARD_SIGMOID: lambda x, a, b: np.clip(a * x + b, 0, 1),
    F.EXP: lambda x, a, b: np.exp(x),
    F.LOG: lambda x, a, b: np.log(x),
    F.ERF: lambda x, a, b: _erf(x),
    F.RSQRT: lambda x, a, b: 1 / np.sqrt(x),
    F.FLOOR: lambda x, a, b: np.floor(x),
    F.CEIL: lambda x, a, b: np.ceil(x),
    F.SIN: lambda x, a, b: np.sin(x),
    F.COS: lambda x, a, b: np.cos(x),
    F.ATAN: lambda x, a, b: np.arctan(x),
    F.SINH: lambda x, a, b: np.sinh(x),
    F.TAN: lambda x, a, b: np.tan(x),
    F.ASIN: lambda x, a, b: np.arcsin(x),
    F.ACOS: lambda x, a, b: np.arccos(x),
    F.COSH: lambda x, a, b: np.cosh(x),
    F.ASINH: lambda x, a, b: np.arcsinh(x),
    F.ACOSH: lambda x, a, b: np.arccosh(x),
    F.ATANH: lambda x, a, b: np.arctanh(x),
    F.LOG1P: lambda x, a, b: np.log1p(x),
    F.EXPM1: lambda x, a, b: np.expm1(x),
    F.SIGN: lambda x, a, b: np.sign(x),
    F.ROUND: lambda x, a, b: np.rint(x),
    F.SOFTSIGN: lambda x, a, b: x / (1 + np.abs(x)),
    F.THRESHOLDED_RELU: lambda x, a, b: np.where(x <= a, 0, x),
}

_BINARIES: dict[BinaryKind, Callable[[Array, Array], Array]] = {
    BinaryKind.ADD: np.add,
    BinaryKind.SUB: np.subtract,
    BinaryKind.MUL: np.multiply,
    BinaryKind.DIV: _divide,
    BinaryKind.FLOOR_DIV: _floor_divide,
    BinaryKind.MIN: np.minimum,
    BinaryKind.MAX: np.maximum,
    BinaryKind.POW: _power,
    BinaryKind.SQUARED_DIFFERENCE: lambda left, right: np.square(left - right),
    BinaryKind.PRELU: lambda left, right: np.where(left > 0, left, left * right),
    BinaryKind.MOD: np.mod,
    BinaryKind.FMOD: np.fmod,
    BinaryKind.ATAN2: np.arctan2,
    BinaryKind.BIT_AND: np.bitwise_and,
    BinaryKind.BIT_OR: np.bitwise_or,
    BinaryKind.BIT_XOR: np.bitwise_xor,
    BinaryKind.SHIFT_LEFT: np.left_shift,
    BinaryKind.SHIFT_RIGHT: np.right_shift,
}


def activate(activation: ActivationInfo, x: Array) -> Array:
    if activation.is_identity:
        return x
    if activation.bounds is not None:
        lower, upper = activation.bounds
        if x.dtype.kind == "f":
            return np.asarray(np.clip(x, lower, upper))
        extent = np.iinfo(x.dtype)
        lowest, highest = (int(min(max(bound, extent.min), extent.max)) for bound in (lower, upper))
        return np.asarray(np.clip(x, lowest, highest))
    with np.errstate(all="ignore"):
        return np.asarray(_ACTIVATIONS[activation.function](x, activation.a, activation.b))


def combine(kind: BinaryKind, left: Array, right: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(_BINARIES[kind](left, right))
