"""Reference pooling, reductions, normalizations and resizing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import ops
from ...types import Array
from .. import quantized
from .call import Call
from .linear import overlaps


def pool(op: ops.Pool2D, call: Call) -> Array:
    is_max = op.kind is ops.PoolingType.MAX
    source = call.stored(0) if is_max else call.wide(0)
    result = np.full(call.output.shape, _extremes(source)[0] if is_max else 0, source.dtype)
    geometry = source.shape[1:3], result.shape[1:3], op.kernel, op.stride, op.padding, op.dilation
    for _, _, windows, pixels in overlaps(*geometry):
        result[windows] = (np.maximum if is_max else np.add)(result[windows], source[pixels])
    if is_max:
        return result
    counts = np.outer(op.divisors(0, source.shape[1]).astype(np.int64), op.divisors(1, source.shape[2]))
    return _divide(call, result, counts[:, :, None])


def reduce(op: ops.Reduce, call: Call) -> Array:
    source = call.stored(0)
    lowest, highest = _extremes(source)
    if op.kind is ops.ReduceKind.MAX:
        return np.asarray(source.max(op.axes, initial=lowest))
    if op.kind is ops.ReduceKind.MIN:
        return np.asarray(source.min(op.axes, initial=highest))
    sums = np.asarray(call.wide(0).sum(op.axes))
    if op.kind is ops.ReduceKind.SUM:
        return _divide(call, sums, 1) if call.is_quantized else sums
    return _divide(call, sums, math.prod(source.shape[axis] for axis in op.axes))


def softmax(op: ops.Softmax, call: Call) -> Array:
    source = call.wide(0)
    below_peak = source.max(op.axis, keepdims=True) - source
    if call.is_quantized:
        table, rule = quantized.softmax_rule(call.info(0), call.output, op.beta, source.shape[op.axis])
        terms = table[below_peak.astype(np.intp)].astype(np.int64)
        shares = (terms << quantized.SOFTMAX_FRACTION_BITS) // terms.sum(op.axis, keepdims=True)
        return rule.apply(shares, call.output.dtype)
    terms = np.exp(-op.beta * below_peak)
    if not op.log:
        return np.asarray(terms / terms.sum(op.axis, keepdims=True))
    is_peak = below_peak == 0  # the others' sum would be lost beside a peak's term of 1
    others = np.where(is_peak, 0, terms).sum(op.axis, keepdims=True) + (is_peak.sum(op.axis, keepdims=True) - 1)
    return np.asarray(-op.beta * below_peak - np.log1p(others))


def normalize(op: ops.Normalizing, call: Call) -> Array:
    source = call.wide(0)
    centred = source - source.mean(op.axes, keepdims=True) if op.centres else source
    result = centred / np.sqrt(np.square(centred).mean(op.axes, keepdims=True) + op.epsilon)
    return np.asarray(result * (call.wide(1) if call.has(1) else 1) + (call.wide(2) if call.has(2) else 0))


def normalize_locally(op: ops.LocalResponseNorm, call: Call) -> Array:
    source = call.wide(0)
    squares, sums = source**2, np.empty_like(source)
    for channel in range(source.shape[-1]):
        sums[..., channel] = squares[..., max(0, channel - op.before) : channel + op.after + 1].sum(-1)
    return np.asarray(source / (op.bias + op.scale * sums) ** op.beta)


def resize(op: ops.Resize, call: Call) -> Array:
    result = call.wide(0)
    for axis in range(2):
        indices, weights = op.taps(axis, result.shape[1 + axis])
        if call.is_quantized:
            weights = quantized.resize_weights(weights)
        shape = (-1, 1, 1)[: 3 - axis]
        taps = zip(indices.T, weights.T)
        result = np.asarray(sum(result.take(index, 1 + axis) * weight.reshape(shape) for index, weight in taps))
    return quantized.resize_rule(call.output).apply(result, call.output.dtype) if call.is_quantized else result


def _divide(call: Call, sums: Array, counts: Array | int) -> Array:
    if call.is_quantized:
        return quantized.mean_rule(call.info(0), call.output, np.maximum(counts, 1)).apply(sums, call.output.dtype)
    return np.asarray(sums / counts)


def _extremes(array: Array) -> tuple[Any, Any]:
    if array.dtype.kind in "iu":
        return np.iinfo(array.dtype).min, np.iinfo(array.dtype).max
    return (False, True) if array.dtype.kind == "b" else (-np.inf, np.inf)
