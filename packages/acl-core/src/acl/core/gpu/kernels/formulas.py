"""What the GPUs compute for each element-wise function. The formulas are kernel text, on four lanes."""

from ...activation import ActivationFunction
from ...ops import BinaryKind

CLAMP = "bounded(x, b, a)"  # for every function that has `bounds`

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
    ActivationFunction.GELU: "0.5f * x * (1.0f + erf(x * 0.7071067812f))",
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
