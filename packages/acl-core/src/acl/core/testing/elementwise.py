"""Cases for activations, arithmetic, comparisons and conversions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from .. import ops
from ..activation import ActivationFunction as F
from ..activation import ActivationInfo
from ..ir.program import Value
from ..types import DataType, QuantizationInfo, Shape
from .case import EIGHT_BIT, F16, F32, FLOATS, REALS, S8, U8, Case, Draft, each

_PARAMETERS = {
    F.BOUNDED_RELU: (1.5,),
    F.LU_BOUNDED_RELU: (1.25, -0.5),
    F.LEAKY_RELU: (0.2,),
    F.TANH: (1.5, 0.75),
    F.ELU: (0.7,),
    F.LINEAR: (-1.5, 0.25),
    F.SWISH: (1.7,),
    F.HARD_SIGMOID: (0.2, 0.4),
}
_POSITIVE_ONLY = (F.SQRT, F.RSQRT, F.LOG)
_DOMAINS = {F.TAN: (1.7, 4.6), F.ASIN: (-1, 1), F.ACOS: (-1, 1), F.ATANH: (-1, 1), F.ACOSH: (1, 9), F.LOG1P: (-1, 3)}
_SATURATING = (F.LOGISTIC, F.TANH, F.SOFT_RELU, F.ELU, F.SWISH, F.GELU, F.GELU_TANH, F.ERF)
_BROADCASTS: dict[str, tuple[Shape, Shape]] = {
    "channels": ((2, 3, 4, 5), (5,)),
    "per-image": ((2, 1, 1, 12), (2, 3, 4, 12)),
    "pixels": ((1, 3, 4, 6), (1, 3, 4, 1)),
    "scalar": ((), (3, 7)),
    "both-sides": ((2, 1, 3, 1, 2), (4, 1, 5, 1)),
}
_INTEGERS = (DataType.S32, DataType.S64)


def cases() -> Iterator[Case]:
    for family in (_activations, _arithmetic, _conversions):
        yield from family()


def _activations() -> Iterator[Case]:
    for function in F:
        info = ActivationInfo(function, *_PARAMETERS.get(function, ()))
        yield from each(f"activation-{function.value}", (F32,), partial(_alone, info=info))
        if function is not F.IDENTITY:
            yield from each(f"conv_epilogue-{function.value}", (F32,), partial(_as_epilogue, info=info))
    for name in ("relu", "hard_swish", "logistic", "rsqrt"):
        yield from each(f"activation-{name}", (F16, U8, S8), partial(_alone, info=ActivationInfo(name)))
    for function in _SATURATING:
        yield from each(f"activation-{function.value}-far-out", (F32,), partial(_far_out, function=function))
    yield from each("activation-nan", (F32,), partial(_with_nan, functions=tuple(F)))
    yield from each("activation-nan", (F16,), partial(_with_nan, functions=(F.RELU, F.BOUNDED_RELU)))
    yield from each("activation-out-of-domain", (F32,), _out_of_domain)
    yield from each("activation-at-the-ends", (F32,), _at_the_ends)
    yield from each("activation-scalar", (F32, U8), lambda d: d.activate(d.tensor(), "abs"))
    yield from each("activation-large", (F32, S8), lambda d: d.activate(d.tensor(3, 101, 103, 7), "swish"), tiny=False)
    yield from each("activation-clamp", _INTEGERS, lambda d: d.activate(d.tensor(3, 5), ActivationInfo.clamp(-9, 30)))


def _arithmetic() -> Iterator[Case]:
    for kind in (kind for kind in ops.BinaryKind if not kind.is_bitwise):
        common = kind.value in ("add", "sub", "mul", "max", "div")
        yield from each(f"binary-{kind.value}", REALS if common else (F32, S8), partial(_pair, kind=kind.value))
    for name, shapes in _BROADCASTS.items():
        yield from each(f"binary-sub-{name}", (F32, U8), partial(_pair, kind="sub", shapes=shapes))
    yield from each("binary-mul-per-image", (F16, S8), partial(_pair, kind="mul", shapes=_BROADCASTS["per-image"]))
    yield from each("binary-add-relu", REALS, lambda d: d.binary("add", d.tensor(2, 37), d.tensor(2, 37), "relu"))
    yield from each("binary-mul-tanh", (F32,), lambda d: d.binary("mul", d.tensor(2, 37), d.fixed(), "tanh"))
    yield from each("binary-prelu-constant", REALS, lambda d: d.binary("prelu", d.tensor(1, 3, 4, 7), d.fixed(7)))
    yield from each("binary-constant-left", (F32, S8), lambda d: d.binary("sub", d.fixed(4, 1), d.tensor(2, 4, 3)))
    yield from each("binary-same-operand", (F32, U8), lambda d: d.binary("mul", x := d.tensor(5, 5), x))
    yield from each("binary-add-unlike-scales", EIGHT_BIT, _unlike_scales)
    yield from each("binary-pow-negative-base", (F32,), _whole_powers)
    yield from each(
        "binary-div-by-zero", (F32,), lambda d: d.binary("div", d.given([1, -1, 0, 3]), d.given([0, 0, 0, 2]))
    )
    for name in ("min", "max"):
        yield from each(f"binary-{name}-nan", FLOATS, partial(_pair_with_nan, kind=name))
    large = partial(_pair, kind="add", shapes=((2, 57, 59, 13), (13,)))
    yield from each("binary-add-large", (F32, U8), large, tiny=False)
    for name in ("add", "mul", "div"):
        yield from each(f"binary-{name}", _INTEGERS, partial(_pair, kind=name))
    for kind in (kind for kind in ops.BinaryKind if kind.is_bitwise):
        yield from each(f"binary-{kind.value}", (DataType.S32,), partial(_pair, kind=kind.value))
    for comparison in ops.CompareKind:
        yield from each(
            f"compare-{comparison.value}",
            REALS if comparison.value == "less" else (F32,),
            partial(_compare, kind=comparison),
        )
    yield from each("compare-where", REALS, _where)


def _conversions() -> Iterator[Case]:
    for target in REALS:
        sources = [source for source in REALS if source is not target or target.is_quantized]
        yield from each(f"convert-to-{target.name.lower()}", sources, partial(_convert, target=target))
    for target in EIGHT_BIT:
        yield from each(f"convert-ties-to-{target.name.lower()}", (F32,), partial(_quantize_ties, target=target))
    yield from each("convert-per-channel", (F32, S8), _convert_per_channel)
    yield from each("convert-f16-limits", (F32,), _narrow_limits)
    yield from each("convert-to-s32", (F32,), lambda d: d.add(ops.Convert(DataType.S32), d.tensor(19, low=-9, high=9)))
    plain = (DataType.U8, DataType.S8, DataType.BOOL, *_INTEGERS)
    yield from each("convert-to-f32", plain, lambda d: d.add(ops.Convert(F32), d.tensor(3, 7)))


def _alone(d: Draft, info: ActivationInfo) -> Value:
    if d.data_type.is_quantized:
        every_value = np.arange(256) + np.iinfo(d.data_type.dtype).min
        return d.activate(d.given(every_value, d.quantization(4)), info, 3)
    low, high = _DOMAINS.get(info.function, (0.05 if info.function in _POSITIVE_ONLY else -5, 5))
    return d.activate(d.tensor(1, 5, 7, 5, low=low, high=high), info)


def _as_epilogue(d: Draft, info: ActivationInfo) -> Value:
    # Eighths make the sums exact, so that floor and ceil cannot fall on either side of a step.
    low = 1 if info.function in _POSITIVE_ONLY else -10
    source, weights, bias = (d.random.randint(low, 11, shape) / 8 for shape in ((1, 3, 5, 6), (19, 1, 1, 6), (19,)))
    constants = (d.constant(array.astype(np.float32)) for array in (weights, bias))
    return d.add(ops.Conv2D(activation=info), d.given(source), *constants)


def _far_out(d: Draft, function: F) -> list[Value]:
    """Where a naive exponential overflows. The halves are apart, so that the large results hide no error."""
    far = np.array([1, 9, 17, 45, 87, 89, 104, 200, 1e4])
    return [d.activate(d.given(sign * far), function.value) for sign in (1, -1)]


def _with_nan(d: Draft, functions: tuple[F, ...]) -> list[Value]:
    source = d.given([math.nan, 0.5, 2, math.nan, 1.5])
    return [d.activate(source, function.value) for function in functions]


def _out_of_domain(d: Draft) -> list[Value]:
    source = d.given([-1, 0, 4, math.inf])
    return [d.activate(source, function.value) for function in (*_POSITIVE_ONLY, F.EXP, F.RELU)]


def _at_the_ends(d: Draft) -> list[Value]:
    source = d.given([-math.inf, -3e30, -2.5, -1, -0.5, 0, 0.5, 1, 1.5, 2e4, 3e30, math.inf])
    functions = F.ASIN, F.ACOS, F.ASINH, F.ACOSH, F.ATANH, F.LOG1P, F.SIGN
    halves = d.given([-2.5, -1.5, -0.5, 0.49999997, 0.5, 1.5, 2.5, math.inf])
    return [*(d.activate(source, function.value) for function in functions), d.activate(halves, "round")]


def _pair(d: Draft, kind: str, shapes: tuple[Shape, Shape] = ((1, 3, 5, 7), (1, 3, 5, 7))) -> Value:
    if kind == "floor_div" and d.data_type.is_float:  # no quotient is near a whole number, as GPUs divide inexactly
        return d.binary(
            kind, d.given(d.random.randint(-20, 20, shapes[0]) + 0.5), d.given(d.random.randint(1, 6, shapes[1]))
        )
    left = d.tensor(*shapes[0], low=0.25 if kind == "pow" else -2)
    return d.binary(kind, left, d.tensor(*shapes[1], low=0.5 if kind.endswith("div") else -2))


def _pair_with_nan(d: Draft, kind: str) -> Value:
    return d.binary(kind, d.given([math.nan, 1, math.nan, -2, 3]), d.given([1, math.nan, math.nan, 2, -math.inf]))


def _unlike_scales(d: Draft) -> Value:
    return d.binary("add", d.tensor(99, low=-0.02, high=0.02), d.tensor(99, low=-6, high=6))


def _whole_powers(d: Draft) -> Value:
    return d.binary("pow", d.given([[-2.0], [-0.5], [0.0], [1.5]]), d.given([0, 1, 2, 3, -1, 0.5]))


def _compare(d: Draft, kind: ops.CompareKind) -> Value:
    quantization = d.quantization()
    left, right = (d.given(d.random.randint(0, 4, shape), quantization) for shape in ((3, 7), (7,)))
    return d.add(ops.Compare(kind), left, right)


def _where(d: Draft) -> Value:
    condition = d.given(d.noise((3, 1, 5)) > 0, data_type=DataType.BOOL)
    return d.add(ops.Where(), condition, chosen := d.tensor(3, 2, 5), d.tensor(5, like=chosen))


def _convert(d: Draft, target: DataType) -> Value:
    quantization = QuantizationInfo(0.013, 100 if target is U8 else -20) if target.is_quantized else None
    return d.add(ops.Convert(target, quantization), d.tensor(1, 5, 7, 5))


def _quantize_ties(d: Draft, target: DataType) -> Value:
    values = [*(quarter / 4 for quarter in range(-12, 13)), 1e3, -1e3, 1e20, -1e20, math.inf, -math.inf, math.nan]
    return d.add(ops.Convert(target, QuantizationInfo(0.5, 7)), d.given(values))


def _convert_per_channel(d: Draft) -> Value:
    quantization = QuantizationInfo([0.02, 0.05, 0.011], [3, 0, -9], axis=1)
    if d.data_type.is_float:
        return d.add(ops.Convert(S8, quantization), d.tensor(2, 3, 5))
    return d.add(ops.Convert(F32), d.given(d.random.randint(-128, 128, (2, 3, 5)), quantization))


def _narrow_limits(d: Draft) -> Value:
    return d.add(ops.Convert(F16), d.given([65504, -65504, 1e6, -1e6, math.inf, math.nan, 0]))
