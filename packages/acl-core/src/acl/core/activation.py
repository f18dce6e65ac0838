"""Functions of one element, used as layers of their own and in other operators' epilogues."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass

from .errors import ArgumentError


class ActivationFunction(enum.Enum):
    """Each function of `x`, with the parameters `a` and `b` as the Compute Library names them."""

    IDENTITY = "identity"
    RELU = "relu"
    BOUNDED_RELU = "bounded_relu"  # min(a, max(0, x))
    LU_BOUNDED_RELU = "lu_bounded_relu"  # min(a, max(b, x))
    LEAKY_RELU = "leaky_relu"  # x if x > 0 else a * x
    LOGISTIC = "logistic"
    TANH = "tanh"  # a * tanh(b * x)
    SOFT_RELU = "soft_relu"  # log(1 + exp(x))
    ELU = "elu"  # x if x > 0 else a * (exp(x) - 1)
    ABS = "abs"
    SQUARE = "square"
    SQRT = "sqrt"
    LINEAR = "linear"  # a * x + b
    HARD_SWISH = "hard_swish"  # x * min(1, max(0, x / 6 + 1 / 2))
    SWISH = "swish"  # x * logistic(a * x)
    GELU = "gelu"
    GELU_TANH = "gelu_tanh"  # the approximation by tanh
    HARD_SIGMOID = "hard_sigmoid"  # min(1, max(0, a * x + b))
    EXP = "exp"
    LOG = "log"
    ERF = "erf"
    RSQRT = "rsqrt"
    FLOOR = "floor"
    CEIL = "ceil"
    SIN = "sin"
    COS = "cos"
    ATAN = "atan"
    SINH = "sinh"
    TAN = "tan"
    ASIN = "asin"
    ACOS = "acos"
    COSH = "cosh"
    ASINH = "asinh"
    ACOSH = "acosh"
    ATANH = "atanh"
    LOG1P = "log1p"
    EXPM1 = "expm1"
    SIGN = "sign"
    ROUND = "round"  # halves go to the even neighbour
    SOFTSIGN = "softsign"  # x / (1 + |x|)
    THRESHOLDED_RELU = "thresholded_relu"  # x if x > a else 0


_F = ActivationFunction
_DEFAULTS = {
    _F.BOUNDED_RELU: (6.0, 0.0),
    _F.LU_BOUNDED_RELU: (6.0, 0.0),
    _F.LEAKY_RELU: (0.01, 0.0),
    _F.TANH: (1.0, 1.0),
    _F.ELU: (1.0, 0.0),
    _F.LINEAR: (1.0, 0.0),
    _F.SWISH: (1.0, 0.0),
    _F.THRESHOLDED_RELU: (1.0, 0.0),
    _F.HARD_SIGMOID: (1 / 6, 0.5),
}
_ALIASES = {"relu6": _F.BOUNDED_RELU, "sigmoid": _F.LOGISTIC, "silu": _F.SWISH, "softplus": _F.SOFT_RELU}


@dataclass(frozen=True, init=False)
class ActivationInfo:
    """A function with its parameters. Those left out take the function's usual values: ReLU6, plain tanh and so on."""

    function: ActivationFunction
    a: float
    b: float

    def __init__(
        self, function: ActivationFunction | str = _F.IDENTITY, a: float | None = None, b: float | None = None
    ) -> None:
        kind = function if isinstance(function, ActivationFunction) else _named(function)
        default_a, default_b = _DEFAULTS.get(kind, (0.0, 0.0))
        try:
            a, b = float(default_a if a is None else a), float(default_b if b is None else b)
        except (TypeError, ValueError):
            raise ArgumentError(f"the parameters of {kind.value} must be numbers, not {a!r} and {b!r}") from None
        if math.isnan(a) or math.isnan(b):
            raise ArgumentError(f"a parameter of {kind.value} is NaN")
        object.__setattr__(self, "function", kind)
        object.__setattr__(self, "a", a)
        object.__setattr__(self, "b", b)
        if self.bounds is not None and self.bounds[0] > self.bounds[1]:
            raise ArgumentError(f"{kind.value} has its lower bound {self.bounds[0]} above its upper bound {a}")

    @classmethod
    def of(cls, activation: ActivationInfo | ActivationFunction | str | None) -> ActivationInfo:
        """`activation` as an info; None is the identity."""
        if isinstance(activation, ActivationInfo):
            return activation
        return cls() if activation is None else cls(activation)

    @classmethod
    def clamp(cls, lower: float = -math.inf, upper: float = math.inf) -> ActivationInfo:
        return cls(_F.LU_BOUNDED_RELU, upper, lower)

    @classmethod
    def leaky_relu(cls, slope: float = 0.01) -> ActivationInfo:
        return cls(_F.LEAKY_RELU, slope)

    @classmethod
    def elu(cls, alpha: float = 1.0) -> ActivationInfo:
        return cls(_F.ELU, alpha)

    @classmethod
    def tanh(cls, output_scale: float = 1.0, input_scale: float = 1.0) -> ActivationInfo:
        return cls(_F.TANH, output_scale, input_scale)

    @classmethod
    def linear(cls, scale: float = 1.0, offset: float = 0.0) -> ActivationInfo:
        return cls(_F.LINEAR, scale, offset)

    @classmethod
    def swish(cls, beta: float = 1.0) -> ActivationInfo:
        return cls(_F.SWISH, beta)

    @classmethod
    def hard_sigmoid(cls, slope: float = 1 / 6, offset: float = 0.5) -> ActivationInfo:
        return cls(_F.HARD_SIGMOID, slope, offset)

    @property
    def is_identity(self) -> bool:
        return self.function is _F.IDENTITY

    @property
    def bounds(self) -> tuple[float, float] | None:
        """(lower, upper) if the function only clamps, as the identity and the bounded ReLUs do."""
        match self.function:
            case _F.IDENTITY:
                return -math.inf, math.inf
            case _F.RELU:
                return 0.0, math.inf
            case _F.BOUNDED_RELU:
                return 0.0, self.a
            case _F.LU_BOUNDED_RELU:
                return self.b, self.a
        return None


def _named(name: str) -> ActivationFunction:
    key = str(name).lower()
    try:
        return _ALIASES.get(key) or ActivationFunction(key)
    except ValueError:
        known = ", ".join(sorted([function.value for function in ActivationFunction] + list(_ALIASES)))
        raise ArgumentError(f"unknown activation {name!r}; the known ones are {known}") from None


IDENTITY = ActivationInfo()
