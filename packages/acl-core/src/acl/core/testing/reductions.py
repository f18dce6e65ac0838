"""Cases for pooling, reductions, normalizations and resizing."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..ir.program import Value
from ..ops import Coordinates, Interpolation, NearestRounding, PoolingType, ReduceKind
from ..types import DataType, QuantizationInfo, Shape
from .case import F16, F32, FLOATS, REALS, S8, U8, Case, Draft, Recipe, around, each

_MAX, _AVG = PoolingType.MAX, PoolingType.AVG
_LOG_SOFTMAX = ops.Softmax(1, log=True)


def cases() -> Iterator[Case]:
    for family in (_pools, _reductions, _normalizations, _resizes):
        yield from family()


def _pool(kind: PoolingType, shape: Shape, *geometry: Any, low: float = -2, high: float = 2, **options: Any) -> Recipe:
    def recipe(d: Draft) -> Value:
        source = d.tensor(*shape, low=low, high=high)
        settings = {"quantization": d.quantization(max(-low, high)) if kind is _AVG else None, **options}
        return d.add(ops.Pool2D(kind, *geometry, **settings), source)

    return recipe


def _pools() -> Iterator[Case]:
    for kind in PoolingType:
        name, pool = f"pool-{kind.value}", partial(_pool, kind)
        yield from each(f"{name}-3x3-stride2", REALS, pool((2, 7, 10, 19), (3, 3), (2, 2), around(1)))
        yield from each(f"{name}-2x2", (F32, U8), pool((1, 6, 7, 8), (2, 2), (2, 2), quantization=None))
        yield from each(f"{name}-uneven", (F32, S8), pool((1, 7, 8, 3), (2, 4), (1, 3), ((0, 1), (2, 0))))
        yield from each(f"{name}-ceil", (F32, U8), pool((1, 8, 6, 5), (3, 3), (2, 2), ceil_mode=True))
        yield from each(f"{name}-dilated", (F32,), pool((1, 7, 7, 4), (2, 3), (1, 1), around(1), (3, 2)))
        yield from each(f"{name}-kernel-over-input", (F32,), pool((1, 2, 1, 1), (5, 5), (1, 1), around(2)))
        yield from each(f"{name}-only-padding", (F32, S8), pool((1, 2, 2, 3), (2, 2), (2, 2), around(2)))
        yield from each(f"{name}-global", (F32, S8), pool((2, 7, 7, 21), (7, 7)))
        yield from each(f"{name}-nan", (F32,), partial(_apply_to_nan, op=ops.Pool2D(kind, (2, 2)), shape=(1, 4, 4, 5)))
    yield from each("pool-max-negative", REALS, _pool(_MAX, (1, 4, 4, 5), (3, 3), (1, 1), around(1), high=-0.5))
    counted = _pool(_AVG, (1, 6, 5, 6), (3, 3), (2, 2), around(1), count_padding=True, ceil_mode=True)
    yield from each("pool-avg-counts-padding", REALS, counted)
    dropped = _pool(_AVG, (1, 3, 5, 2), (2, 2), (2, 2), around(1), ceil_mode=True)
    yield from each("pool-avg-drops-empty-window", (F32,), dropped)
    overhang = ops.Pool2D(_AVG, (1, 2), (1, 2), ceil_mode=True, count_padding=True)
    yield from each(
        "pool-avg-overhang", (F32,), lambda d: d.add(overhang, d.given(np.arange(1, 6).reshape(1, 1, 5, 1)))
    )
    yield from each("pool-avg-overflow", (F16,), _pool(_AVG, (1, 20, 20, 3), (20, 20), low=500, high=900))
    yield from each("pool-avg-long-sum", (F32, U8), _pool(_AVG, (1, 270, 260, 2), (270, 260), low=0), tiny=False)
    yield from each("pool-max-large", (F32, U8), _pool(_MAX, (2, 57, 55, 24), (3, 3), (2, 2), around(1)), tiny=False)


def _reduce(kind: ReduceKind, shape: Shape, axes: Shape, keep: bool = True, low: float = -2, high: float = 2) -> Recipe:
    def recipe(d: Draft) -> Value:
        reaches = {ReduceKind.MEAN: high, ReduceKind.SUM: 3 * math.sqrt(math.prod(shape[axis] for axis in axes))}
        op = ops.Reduce(kind, axes, keep, d.quantization(reaches[kind]) if kind in reaches else None)
        return d.add(op, d.tensor(*shape, low=low, high=high))

    return recipe


def _reductions() -> Iterator[Case]:
    for kind in ReduceKind:
        name = f"reduce-{kind.value}"
        yield from each(f"{name}-pixels", REALS, _reduce(kind, (2, 5, 7, 19), (1, 2)))
        yield from each(f"{name}-channels", (F32, U8), _reduce(kind, (2, 3, 4, 21), (3,), False))
        yield from each(f"{name}-nan", (F32,), partial(_apply_to_nan, op=ops.Reduce(kind, (1,)), shape=(6, 9)))
    yield from each("reduce-mean-apart", (F32, S8), _reduce(ReduceKind.MEAN, (3, 4, 5, 2, 3), (0, 2, 4), False))
    yield from each("reduce-mean-no-axes", (F32,), _reduce(ReduceKind.MEAN, (3, 4), ()))
    yield from each("reduce-sum-everything", (F32, DataType.S32), _reduce(ReduceKind.SUM, (3, 4, 5), (0, 1, 2), False))
    yield from each("reduce-max-negative", (F32,), _reduce(ReduceKind.MAX, (4, 5), (1,), high=-0.5))
    yield from each("reduce-min-first-axis", (F32,), _reduce(ReduceKind.MIN, (4, 5), (0,), low=0.5))
    yield from each("reduce-sum-empty", (F32,), _reduce(ReduceKind.SUM, (3, 0), (1,)))
    yield from each("reduce-mean-overflow", (F16,), _reduce(ReduceKind.MEAN, (1, 20, 20, 3), (1, 2), low=500, high=900))
    long_mean = _reduce(ReduceKind.MEAN, (1, 270, 260, 3), (1, 2), low=0)
    yield from each("reduce-mean-long-sum", (F32, F16, S8), long_mean, tiny=False)
    yield from each("reduce-sum-long-row", (F32,), _reduce(ReduceKind.SUM, (2, 270_001), (1,), low=-1), tiny=False)


def _log_of_likeliest(d: Draft, length: int) -> Value:
    """Only each row's result nearest to zero is kept, since the others' size would hide its error."""
    logits = d.noise((3, length), -20, -18)
    logits[:, 2] = 0
    return d.add(ops.Slice((range(3), range(2, 3))), d.add(_LOG_SOFTMAX, d.given(logits)))


def _softmax(shape: Shape, axis: int, low: float = -4, high: float = 4, **options: Any) -> Recipe:
    def recipe(d: Draft) -> Value:
        shares = QuantizationInfo(1 / 256, np.iinfo(d.data_type.dtype).min) if d.data_type.is_quantized else None
        return d.add(ops.Softmax(axis, quantization=shares, **options), d.tensor(*shape, low=low, high=high))

    return recipe


def _normalize(d: Draft, shape: Shape, axes: Shape, affine: bool = False, mean: float = 0) -> Value:
    parameters = [d.fixed(shape[-1]) for _ in range(2 if affine else 0)]
    return d.add(ops.Normalize(axes), d.tensor(*shape, low=mean - 2, high=mean + 2), *parameters)


def _rms(shape: Shape, axes: Shape, parameters: int = 0, size: float = 2) -> Recipe:
    def recipe(d: Draft) -> Value:
        source = d.tensor(*shape, low=-size / 2, high=size)
        return d.add(ops.RmsNormalize(axes), source, *(d.fixed(shape[-1]) for _ in range(parameters)))

    return recipe


def _normalizations() -> Iterator[Case]:
    yield from each("softmax-rows", REALS, _softmax((3, 21), 1))
    yield from each("softmax-classes", (F32, U8), _softmax((1, 1001), 1, -12, 12))
    yield from each("softmax-middle-axis", REALS, _softmax((2, 5, 3, 3), 1, beta=0.6))
    yield from each("softmax-two-channels", (F32, S8), _softmax((1, 4, 5, 2), 3))
    yield from each("softmax-one-element", (F32, U8), _softmax((3, 1), 1))
    yield from each("softmax-large-values", (F32,), _softmax((2, 7), 1, 500, 510))
    yield from each("softmax-very-negative", (F32,), _softmax((2, 7), 1, -510, -500))
    yield from each("softmax-log", FLOATS, _softmax((3, 13), 1, -80, 80, log=True))
    yield from each("softmax-log-first-axis", (F32,), _softmax((5, 6), 0, log=True, beta=2))
    yield from each("softmax-log-near-zero", (F32,), partial(_log_of_likeliest, length=5))
    yield from each("softmax-log-near-zero-long", (F32,), partial(_log_of_likeliest, length=600))
    yield from each("softmax-log-ties", (F32,), lambda d: d.add(_LOG_SOFTMAX, d.given(d.noise((3, 13)).round())))
    yield from each("softmax-log-nan", (F32,), partial(_apply_to_nan, op=_LOG_SOFTMAX, shape=(6, 5)))
    yield from each("softmax-log-masked", (F32,), lambda d: d.add(_LOG_SOFTMAX, d.spoilt(4, 5, value=-math.inf)))
    yield from each("softmax-long-sum", (F32,), _softmax((1, 70_001), 1), tiny=False)
    yield from each("softmax-nan", (F32,), partial(_apply_to_nan, op=ops.Softmax(1), shape=(6, 5)))
    yield from each("softmax-masked", (F32,), lambda d: d.add(ops.Softmax(1), d.spoilt(4, 5, value=-math.inf)))
    yield from each("normalize-layer", FLOATS, partial(_normalize, shape=(2, 3, 4, 21), axes=(3,), affine=True))
    yield from each("normalize-instance", FLOATS, partial(_normalize, shape=(2, 5, 6, 7), axes=(1, 2), affine=True))
    yield from each("normalize-first-axis", (F32,), partial(_normalize, shape=(5, 3, 4), axes=(0,), affine=True))
    yield from each("normalize-trailing-axes", (F32,), partial(_normalize, shape=(3, 4, 5), axes=(1, 2)))
    yield from each("normalize-large-mean", (F32,), partial(_normalize, shape=(3, 16), axes=(1,), mean=30))
    yield from each("normalize-long-sum", (F32,), partial(_normalize, shape=(1, 70_001, 2), axes=(1,)), tiny=False)
    yield from each("normalize-rms", FLOATS, _rms((2, 3, 21), (2,), parameters=1))
    yield from each("normalize-rms-middle-axes", (F32,), _rms((2, 5, 6, 7), (1, 2), parameters=2))
    yield from each("normalize-rms-first-axis", (F32,), _rms((5, 3, 4), (0,), parameters=1))
    yield from each("normalize-rms-large-squares", FLOATS, _rms((3, 16), (1,), size=3e4))
    yield from each("normalize-rms-below-epsilon", (F32,), _rms((3, 5), (1,), size=1e-3))
    yield from each(
        "normalize-local", FLOATS, lambda d: d.add(ops.LocalResponseNorm(2, 2, 0.3, 0.75), d.tensor(2, 3, 3, 11))
    )
    lopsided = ops.LocalResponseNorm(1, 6, 0.1, 0.5, 2.0)
    yield from each("normalize-local-lopsided", (F32,), lambda d: d.add(lopsided, d.tensor(4, 5)))


def _resize(shape: Shape, *arguments: Any, **options: Any) -> Recipe:
    return lambda d: d.add(ops.Resize(*arguments, **options), d.tensor(*shape))


def _resizes() -> Iterator[Case]:
    nearest, linear, cubic = Interpolation.NEAREST, Interpolation.LINEAR, Interpolation.CUBIC
    yield from each("resize-linear-double", REALS, _resize((2, 3, 4, 19), (6, 8)))
    double = _resize((2, 3, 4, 9), (6, 8), nearest, Coordinates.ASYMMETRIC, rounding=NearestRounding.FLOOR)
    yield from each("resize-nearest-double", REALS, double)
    for mode in Coordinates:
        types = REALS if mode is Coordinates.ALIGN_CORNERS else (F32,)
        yield from each(f"resize-linear-{mode.value}", types, _resize((1, 7, 5, 3), (10, 3), linear, mode, (1.5, 0.7)))
    for rounding in NearestRounding:
        recipe = _resize((1, 4, 7, 5), (8, 10), nearest, Coordinates.ASYMMETRIC, (2, 1.5), rounding)
        yield from each(f"resize-nearest-{rounding.value}", (F32,), recipe)
    yield from each(
        "resize-from-one-pixel", (F32, U8), _resize((1, 1, 1, 8), (5, 4), linear, Coordinates.ALIGN_CORNERS)
    )
    yield from each(
        "resize-to-one-pixel", (F32, S8), _resize((1, 5, 4, 1), (1, 1), linear, Coordinates.PYTORCH_HALF_PIXEL)
    )
    yield from each("resize-cubic", FLOATS, _resize((1, 5, 4, 5), (8, 9), cubic))
    inside = _resize((1, 5, 4, 2), (7, 3), cubic, cubic_coefficient=-0.5, exclude_outside=True)
    yield from each("resize-cubic-inside", (F32,), inside)
    yield from each("resize-antialias", (F32,), _resize((1, 13, 11, 3), (4, 5), antialias=True))
    yield from each(
        "resize-nearest-nan", (F32,), partial(_apply_to_nan, op=ops.Resize((6, 6), nearest), shape=(1, 3, 3, 3))
    )
    yield from each(
        "resize-large", (F32, U8), _resize((1, 17, 17, 21), (65, 67), linear, Coordinates.ALIGN_CORNERS), tiny=False
    )


def _apply_to_nan(d: Draft, op: ops.Operator, shape: Shape) -> Value:
    return d.add(op, d.spoilt(*shape))
