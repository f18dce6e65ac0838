"""Cases for convolutions and matrix products."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..activation import ActivationInfo
from ..ir.program import Value
from ..ops import ConvolutionMethod
from ..types import QuantizationInfo, Shape
from .case import EIGHT_BIT, F16, F32, FLOATS, REALS, S8, U8, Case, Draft, Recipe, around, each

_UNEVEN = ((0, 2), (1, 0))
_SAME_FOR_EVEN = ((0, 1), (0, 1))
_BEYOND_LOOP_LIMIT = 70_001  # llvmpipe ends an invocation's loops after 65,535 iterations


def cases() -> Iterator[Case]:
    for family in (_convolutions, _forced, _depthwise, _transposed, _products, _extremes):
        yield from family()


def _layer(kind: type[ops.Weighted], source: Shape, weights: Shape, *, residual: bool = False, **more: Any) -> Recipe:
    def recipe(d: Draft) -> Value:
        x = d.tensor(*source)
        addend = d.tensor(*d.weighted(kind, x, weights, **more).shape) if residual else None
        return d.weighted(kind, x, weights, residual=addend, **more)

    return recipe


_conv = partial(_layer, ops.Conv2D)


def _convolutions() -> Iterator[Case]:
    yield from each("conv-1x1", REALS, _conv((1, 5, 7, 19), (21, 1, 1, 19), activation="relu6"))
    yield from each("conv-1x1-whole-tiles", (F32, S8), _conv((1, 4, 12, 16), (32, 1, 1, 16), bias=False))
    yield from each("conv-1x1-stride2", (F32, U8), _conv((2, 7, 6, 8), (12, 1, 1, 8), stride=(2, 2)))
    yield from each(
        "conv-1x1-stride3-padded", (F32, S8), _conv((1, 7, 8, 5), (3, 1, 1, 5), stride=(3, 3), padding=_UNEVEN)
    )
    yield from each("conv-1x1-one-pixel", REALS, _conv((1, 1, 1, 67), (35, 1, 1, 67)))
    yield from each("conv-1x1-one-channel", (F32, U8), _conv((1, 3, 5, 1), (1, 1, 1, 1)))
    yield from each("conv-3x3", REALS, _conv((2, 5, 7, 5), (7, 3, 3, 5), padding=around(1), activation="relu"))
    yield from each("conv-3x3-stem", REALS, _conv((1, 12, 14, 3), (17, 3, 3, 3), stride=(2, 2), padding=_SAME_FOR_EVEN))
    yield from each("conv-3x3-one-pixel", (F32, S8), _conv((3, 1, 1, 9), (5, 3, 3, 9), padding=around(1)))
    yield from each("conv-5x5-stride2", (F32, U8), _conv((1, 9, 11, 4), (6, 5, 5, 4), stride=(2, 2), padding=around(2)))
    yield from each("conv-7x7-stem", (F32, F16), _conv((1, 10, 9, 3), (8, 7, 7, 3), stride=(2, 2), padding=around(3)))
    yield from each("conv-4x4-patches", (F32,), _conv((2, 8, 13, 3), (10, 4, 4, 3), stride=(4, 4)))
    yield from each(
        "conv-10x4-grey", (F32, S8), _conv((1, 13, 6, 1), (8, 10, 4, 1), stride=(2, 2), padding=((4, 5), (1, 1)))
    )
    yield from each("conv-uneven", REALS, _conv((2, 8, 9, 6), (5, 2, 3, 6), stride=(1, 3), padding=_UNEVEN))
    yield from each("conv-dilated", REALS, _conv((1, 8, 9, 4), (9, 3, 3, 4), dilation=(2, 3), padding=around(2)))
    yield from each("conv-kernel-over-input", (F32, U8), _conv((1, 2, 3, 3), (4, 5, 7, 3), padding=around(3)))
    yield from each("conv-only-padding", (F32, U8), _conv((1, 2, 2, 4), (4, 2, 2, 4), padding=around(4), stride=(2, 1)))
    yield from each("conv-groups", REALS, _conv((2, 5, 4, 9), (15, 3, 3, 3), groups=3, padding=around(1)))
    yield from each("conv-groups-1x1", (F32, S8), _conv((1, 4, 5, 16), (24, 1, 1, 8), groups=2))
    yield from each("conv-groups-of-one", (F32, U8), _conv((1, 5, 5, 5), (10, 3, 3, 1), groups=5, stride=(2, 1)))
    yield from each("conv-residual-1x1", FLOATS, _conv((2, 3, 5, 8), (19, 1, 1, 8), residual=True, activation="relu"))
    yield from each("conv-residual-3x3", (F32,), _conv((1, 6, 5, 4), (6, 3, 3, 4), residual=True, bias=False))
    yield from each("conv-clamp", EIGHT_BIT, _conv((1, 4, 4, 8), (8, 1, 1, 8), activation=ActivationInfo.clamp(-1, 1)))
    large = {
        "1x1-deep": _conv((1, 7, 7, 1100), (72, 1, 1, 1100)),
        "1x1-wide": _conv((2, 29, 31, 24), (150, 1, 1, 24), activation="relu"),
        "3x3-wide": _conv((2, 15, 17, 48), (70, 3, 3, 48), padding=around(1), activation="relu"),
        "3x3-deep-stride2": _conv((1, 14, 14, 160), (40, 3, 3, 160), padding=around(1), stride=(2, 2)),
    }
    for name, recipe in large.items():
        yield from each(f"conv-{name}", REALS if name.endswith("wide") else (F32, S8), recipe, tiny=False)


def _forced() -> Iterator[Case]:
    for method in (ConvolutionMethod.DIRECT, ConvolutionMethod.GEMM):
        name, conv = f"conv_{method.value}", partial(_conv, method=method)
        yield from each(f"{name}-3x3", REALS, conv((2, 5, 6, 5), (9, 3, 3, 5), padding=around(1), activation="relu"))
        yield from each(f"{name}-1x1-stride3", (F32, U8), conv((1, 7, 10, 18), (17, 1, 1, 18), stride=(3, 3)))
        yield from each(f"{name}-5x5", (F32,), conv((1, 6, 7, 3), (5, 5, 5, 3), padding=around(2), residual=True))
        yield from each(
            f"{name}-9x9-stride2", (F32, S8), conv((1, 9, 12, 2), (4, 9, 9, 2), stride=(2, 2), padding=around(4))
        )
        general = conv((1, 7, 8, 6), (10, 2, 4, 3), groups=2, dilation=(3, 1), stride=(1, 2), padding=_UNEVEN)
        yield from each(f"{name}-general", (F32, U8), general)
        yield from each(f"{name}-nan", (F32,), partial(_convolve_nan, method=method))
    winograd = partial(_conv, method=ConvolutionMethod.WINOGRAD)
    yield from each("conv_winograd-whole-tiles", FLOATS, winograd((1, 8, 8, 4), (8, 3, 3, 4), padding=around(1)))
    yield from each("conv_winograd-remainders", FLOATS, winograd((2, 7, 9, 3), (5, 3, 3, 3), padding=_UNEVEN))
    yield from each("conv_winograd-one-pixel", (F32,), winograd((1, 3, 3, 1), (1, 3, 3, 1), bias=False))
    yield from each("conv_winograd-wide-padding", (F32,), winograd((1, 2, 3, 5), (3, 3, 3, 5), padding=around(3)))
    fused = winograd((1, 5, 6, 5), (18, 3, 3, 5), padding=around(1), residual=True, activation="hard_swish")
    yield from each("conv_winograd-epilogue", FLOATS, fused)
    large = winograd((2, 30, 27, 35), (50, 3, 3, 35), padding=around(1), residual=True, activation="relu")
    yield from each("conv_winograd-large", FLOATS, large, tiny=False)
    yield from each(
        "conv_winograd-deep", (F32,), winograd((1, 7, 7, 300), (40, 3, 3, 300), padding=around(1)), tiny=False
    )
    yield from each("conv_winograd-near-overflow", (F16,), _winograd_near_overflow)


def _depthwise() -> Iterator[Case]:
    layer = partial(_layer, ops.DepthwiseConv2D)
    yield from each("depthwise-3x3", REALS, layer((2, 6, 11, 19), (3, 3, 19), padding=around(1), activation="relu6"))
    yield from each(
        "depthwise-3x3-stride2", REALS, layer((1, 10, 14, 24), (3, 3, 24), stride=(2, 2), padding=_SAME_FOR_EVEN)
    )
    yield from each("depthwise-3x3-untuned", (F32, U8), layer((1, 6, 7, 8), (3, 3, 8), padding=around(1), tuned=False))
    yield from each("depthwise-3x3-valid", (F32, S8), layer((1, 3, 9, 5), (3, 3, 5), bias=False))
    yield from each("depthwise-3x3-uneven", (F32, U8), layer((1, 9, 8, 3), (3, 3, 3), stride=(3, 1), padding=_UNEVEN))
    yield from each("depthwise-5x5", (F32, S8), layer((1, 7, 9, 17), (5, 5, 17), padding=around(2)))
    yield from each(
        "depthwise-5x5-stride2", (F32, F16), layer((1, 9, 9, 16), (5, 5, 16), padding=around(2), stride=(2, 2))
    )
    yield from each("depthwise-5x1", (F32, U8), layer((1, 8, 4, 6), (5, 1, 6), padding=((2, 2), (0, 0))))
    yield from each("depthwise-1x1", (F32,), layer((1, 3, 4, 7), (1, 1, 7)))
    yield from each("depthwise-kernel-over-input", (F32, S8), layer((2, 2, 1, 9), (7, 7, 9), padding=around(3)))
    yield from each("depthwise-dilated", REALS, layer((1, 8, 9, 10), (3, 3, 10), dilation=(2, 4), padding=around(4)))
    yield from each("depthwise-multiplier", REALS, layer((2, 5, 6, 5), (3, 3, 15), padding=around(1), stride=(1, 2)))
    yield from each("depthwise-one-channel", (F32, U8), layer((1, 6, 6, 1), (3, 3, 1), padding=around(1)))
    yield from each(
        "depthwise-one-channel-to-eight", (F32, S8), layer((1, 12, 9, 1), (10, 8, 8), stride=(2, 2), padding=around(4))
    )
    fused = layer((1, 5, 5, 11), (3, 3, 11), padding=around(1), residual=True, activation="swish")
    yield from each("depthwise-residual", FLOATS, fused)
    yield from each("depthwise-large", (F32, U8), layer((2, 37, 41, 72), (3, 3, 72), padding=around(1)), tiny=False)
    yield from each("depthwise-nan", FLOATS, lambda d: d.depthwise(d.spoilt(1, 7, 7, 5), 3, "relu6"))


def _transposed() -> Iterator[Case]:
    layer = partial(_layer, ops.ConvTranspose2D)
    yield from each("deconv-2x2-stride2", REALS, layer((2, 3, 5, 6), (9, 2, 2, 6), stride=(2, 2), activation="relu"))
    yield from each("deconv-3x3-same", REALS, layer((1, 4, 5, 5), (3, 3, 3, 5), stride=(2, 2), padding=_SAME_FOR_EVEN))
    yield from each(
        "deconv-4x4", (F32,), layer((1, 4, 3, 8), (17, 4, 4, 8), stride=(2, 2), padding=around(1), bias=False)
    )
    yield from each(
        "deconv-nan",
        (F32,),
        lambda d: d.weighted(ops.ConvTranspose2D, d.spoilt(1, 5, 4, 2), (3, 3, 3, 2), stride=(2, 2)),
    )
    yield from each("deconv-stride1", (F32, S8), layer((1, 4, 4, 3), (4, 3, 2, 3)))
    yield from each(
        "deconv-output-padding",
        (F32, U8),
        layer((1, 3, 3, 4), (5, 3, 3, 4), stride=(3, 2), padding=((1, -2), (-1, -1))),
    )
    yield from each("deconv-stride-over-kernel", (F32, S8), layer((1, 3, 2, 3), (1, 1, 2, 3), stride=(3, 4)))
    yield from each(
        "deconv-dilated-groups", (F32, U8), layer((1, 3, 4, 6), (4, 3, 2, 3), groups=2, dilation=(2, 3), stride=(2, 1))
    )
    yield from each(
        "deconv-depthwise", (F32,), layer((1, 3, 3, 5), (5, 4, 4, 1), groups=5, stride=(2, 2), padding=around(1))
    )
    yield from each(
        "deconv-residual",
        FLOATS,
        layer((1, 2, 3, 4), (6, 2, 2, 4), stride=(2, 2), residual=True, activation="logistic"),
    )


def _products() -> Iterator[Case]:
    dense = partial(_layer, ops.Dense)
    yield from each("dense-one-row", REALS, dense((1, 131), (37, 131)))
    yield from each("dense-rows", REALS, dense((13, 21), (18, 21), activation="relu"))
    yield from each("dense-vector", (F32,), dense((5,), (1, 5), bias=False))
    yield from each("dense-rank3-residual", FLOATS, dense((2, 3, 9), (7, 9), residual=True, activation="gelu"))
    yield from each("dense-classifier", (F32, S8), dense((2, 1280), (1001, 1280)), tiny=False)
    for name, types, left, right in (
        ("plain", REALS, (7, 13), (13, 19)),
        ("batched", (F32, S8), (2, 3, 5, 8), (2, 3, 8, 4)),
        ("broadcast", (F32, U8), (3, 1, 2, 5), (2, 5, 3)),
        ("dot", (F32,), (1, 33), (33, 1)),
    ):
        yield from each(f"matmul-{name}", types, partial(_multiply, left=left, right=right))
    yield from each("matmul-large", (F32, S8), partial(_multiply, left=(2, 50, 300), right=(2, 300, 70)), tiny=False)
    product = ops.MatMul(quantization=QuantizationInfo(0.1, 120))
    yield from each("matmul-constant-left", (F32,), lambda d: d.add(ops.MatMul(), d.fixed(4, 6), d.tensor(2, 6, 5)))
    yield from each("matmul-constant-right", (U8,), lambda d: d.add(product, d.tensor(2, 4, 6), d.fixed(6, 5)))
    yield from each("matmul-mixed-signs", (U8,), lambda d: d.add(product, d.tensor(4, 9), _signed_input(d, (9, 5))))


def _extremes() -> Iterator[Case]:
    yield from each("dense-long-sum", (F32, F16, U8), _long_dense, tiny=False)
    yield from each("conv-long-sum", (F32,), _conv((1, 3, 3, 30_000), (2, 3, 3, 30_000), stride=(2, 2)), tiny=False)
    yield from each(
        "matmul-long-sum",
        (F32,),
        partial(_multiply, left=(2, _BEYOND_LOOP_LIMIT), right=(_BEYOND_LOOP_LIMIT, 3)),
        tiny=False,
    )
    yield from each("conv-1x1-nan", FLOATS, lambda d: d.conv(d.spoilt(1, 4, 5, 3), 5, 1, "relu"))
    yield from each("conv-1x1-infinity", (F32,), lambda d: d.conv(d.spoilt(1, 4, 5, 5, value=math.inf), 3))
    yield from each("conv-groups-nan", (F32,), lambda d: d.conv(d.spoilt(1, 3, 3, 6), 6, groups=2))
    yield from each("conv-saturating", EIGHT_BIT, partial(_saturating, kind=ops.Conv2D, shape=(6, 3, 3, 16)))
    yield from each("depthwise-saturating", EIGHT_BIT, partial(_saturating, kind=ops.DepthwiseConv2D, shape=(3, 3, 16)))
    yield from each("conv-mixed-signs", EIGHT_BIT, partial(_mixed_signs, kind=ops.Conv2D, shape=(6, 3, 3, 6)))
    yield from each(
        "depthwise-mixed-signs", EIGHT_BIT, partial(_mixed_signs, kind=ops.DepthwiseConv2D, shape=(3, 3, 6))
    )
    yield from each("dense-rounds-half-to-even", EIGHT_BIT, _ties)
    yield from each("dense-huge-multiplier", (S8,), partial(_ties, scale=1e-12))


def _multiply(d: Draft, left: Shape, right: Shape) -> Value:
    op = ops.MatMul(quantization=d.quantization(3 * math.sqrt(left[-1])))
    return d.add(op, d.tensor(*left), d.tensor(*right))


def _signed_input(d: Draft, shape: Shape) -> Value:
    return d.given(d.random.randint(-128, 128, shape), QuantizationInfo(0.02, -7), S8)


def _convolve_nan(d: Draft, method: ConvolutionMethod) -> Value:
    return d.conv(d.spoilt(1, 7, 8, 3), 5, 3, "relu6", method=method)


def _winograd_near_overflow(d: Draft) -> Value:
    """Inputs and outputs fit F16, but Winograd's transformed inputs do not."""
    weights = d.fixed(4, 3, 3, 4, low=-0.05, high=0.05)
    op = ops.Conv2D(padding=around(1), method=ConvolutionMethod.WINOGRAD)
    return d.add(op, d.tensor(1, 8, 8, 4, low=-40_000, high=40_000), weights)


def _long_dense(d: Draft) -> Value:
    """Over 65,535 terms even when they are taken four at a time."""
    terms = 4 * _BEYOND_LOOP_LIMIT
    return d.weighted(ops.Dense, d.tensor(1, terms), (5, terms))


def _saturating(d: Draft, kind: type[ops.Weighted], shape: Shape) -> Value:
    """Pairs of the largest products overflow 16 bits."""
    extent = np.iinfo(d.data_type.dtype)
    source = d.given(
        d.random.choice([extent.min, extent.max, extent.max], (1, 4, 5, 16)), QuantizationInfo(1, extent.min)
    )
    weights = d.constant(d.random.choice([-128, 127], shape).astype(np.int8), QuantizationInfo(1))
    scale = 255 * math.sqrt(math.prod(shape) / shape[kind().filter_axis]) * 2
    return d.add(kind(quantization=QuantizationInfo(scale, extent.min + 128)), source, weights)


def _mixed_signs(d: Draft, kind: type[ops.Convolving], shape: Shape) -> Value:
    """Weights of the other 8-bit type, with a zero point for each filter."""
    op = kind(padding=around(1), quantization=d.quantization(6))
    other = np.iinfo(np.int8 if d.data_type is U8 else np.uint8)
    zero_points = other.min + d.random.randint(90, 170, 6)
    quantization = QuantizationInfo(d.noise((6,), 0.002, 0.004), zero_points, op.filter_axis)
    weights = d.constant(d.random.randint(other.min, other.max + 1, shape).astype(other.dtype), quantization)
    return d.add(op, d.tensor(1, 4, 5, 6), weights)


def _ties(d: Draft, scale: float = 4) -> Value:
    stored = np.arange(256)[:, None] + np.iinfo(d.data_type.dtype).min
    middle = int(stored[127, 0])  # odd, so adding it before rounding would change the result
    weights = d.constant(np.array([[1], [-1], [2]], np.int8), QuantizationInfo(1))
    op = ops.Dense(quantization=QuantizationInfo(scale, middle))
    return d.add(op, d.given(stored, QuantizationInfo(1, middle)), weights)
