"""What the GPUs compute for each element-wise function. The formulas are kernel text, on four lanes."""

from ...activation import ActivationFunction
from ...ops import BinaryKind

CLAMP = "bounded(x, b, a)"  # for every function that has `bounds`

_SIGN = "where_positive(x, vec4(1.0f), where_positive(-x, vec4(-1.0f), x))"
_UP_TO_ONE = "where_positive(fabs(x) - 1.0f, vec4(NAN), {})"
_LOG1P = "where_positive({0} + 0.5f, log1p({0}), log(1.0f + {0}))"  # GLSL's has no poles
_LOG_OF_TWICE = "where_positive(fabs(x) - 1e4f, log(fabs(x)) + 0.6931471806f, log1p({}))"  # where x * x may overflow

# Of `x`, with the parameters `a` and `b`.
ACTIVATIONS = {
    ActivationFunction.LEAKY_RELU: "where_positive(x, x, a * x)",
    ActivationFunction.LOGISTIC: "1.0f / (1.0f + exp(-x))",
    ActivationFunction.TANH: "a * tanh(b * x)",
    ActivationFunction.SOFT_RELU: "max(x, vec4(0.0f)) + log1p(exp(-fabs(x)))",
    ActivationFunction.ELU: "where_positive(x, x, a * expm1(x))",
    ActivationFunction.ABS: "fabs(x)",
    ActivationFunction.SQUARE: "x * x",
    ActivationFunction.SQRT: "sqrt(x)",
    ActivationFunction.LINEAR: "a * x + b",
    ActivationFunction.HARD_SWISH: "x * bounded(x * (1.0f / 6.0f) + 0.5f, 0.0f, 1.0f)",
    ActivationFunction.SWISH: "x / (1.0f + exp(-a * x))",
    ActivationFunction.GELU: "gelu(x)",
    ActivationFunction.GELU_TANH: "x / (1.0f + exp(-1.5957691216f * (x + 0.044715f * x * x * x)))",  # 1 + tanh cancels
    ActivationFunction.HARD_SIGMOID: "bounded(a * x + b, 0.0f, 1.0f)",
    ActivationFunction.EXP: "exp(x)",
    ActivationFunction.LOG: "log(x)",
    ActivationFunction.ERF: "erf(x)",
    ActivationFunction.RSQRT: "rsqrt(x)",
    ActivationFunction.FLOOR: "floor(x)",
    ActivationFunction.CEIL: "ceil(x)",
    ActivationFunction.SIN: "sin(x)",
    ActivationFunction.COS: "cos(x)",
    ActivationFunction.ATAN: "atan(x)",
    ActivationFunction.SINH: "0.5f * (expm1(0.5f * x) - expm1(-0.5f * x)) * (exp(0.5f * x) + exp(-0.5f * x))",
    ActivationFunction.TAN: "sin(x) / cos(x)",
    ActivationFunction.ASIN: _UP_TO_ONE.format("atan(x / sqrt((1.0f - x) * (1.0f + x)))"),
    ActivationFunction.ACOS: _UP_TO_ONE.format("2.0f * atan(sqrt((1.0f - x) / (1.0f + x)))"),
    ActivationFunction.COSH: "0.5f * exp(fabs(x) - 1.0f) * 2.718281828f + 0.5f * exp(-fabs(x))",
    ActivationFunction.ASINH: f"{_SIGN} * " + _LOG_OF_TWICE.format("fabs(x) + x * x / (1.0f + sqrt(1.0f + x * x))"),
    ActivationFunction.ACOSH: "where_positive(1.0f - x, vec4(NAN), {})".format(
        _LOG_OF_TWICE.format("x - 1.0f + sqrt((x - 1.0f) * (x + 1.0f))")
    ),
    ActivationFunction.ATANH: f"0.5f * ({_LOG1P.format('x')} - {_LOG1P.format('-x')})",
    ActivationFunction.LOG1P: _LOG1P.format("x"),
    ActivationFunction.EXPM1: "expm1(x)",
    ActivationFunction.SIGN: _SIGN,
    ActivationFunction.ROUND: "rint(x)",
    ActivationFunction.SOFTSIGN: "x / (1.0f + fabs(x))",
    ActivationFunction.THRESHOLDED_RELU: "select(where_positive(x - a, x, vec4(0.0f)), x, is_nan(x))",
}

# Of the operands `a` and `b`. 8-bit tensors need no formula: their results come from a table.
BINARIES = {
    BinaryKind.ADD: "a + b",
    BinaryKind.SUB: "a - b",
    BinaryKind.MUL: "a * b",
    BinaryKind.DIV: "a / b",
    BinaryKind.FLOOR_DIV: "floor(rounded_quotient(a, b))",  # a / b may be a few ulp below a whole quotient
    BinaryKind.MIN: "smaller(a, b)",
    BinaryKind.MAX: "larger(a, b)",
    BinaryKind.POW: "pow(a, b)",
    BinaryKind.SQUARED_DIFFERENCE: "(a - b) * (a - b)",
    BinaryKind.PRELU: "where_positive(a, a, a * b)",
}
