"""Lowers pooling, resizing, and the operators that work along an axis."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from acl.core import Node, Value, ops
from acl.core.numerics import quantized
from acl.core.types import Array

from ..kernels import lines
from ..kernels.chain import Stage
from ..kernels.epilogue import SLACK
from ..kernels.pooling import Pool
from ..kernels.resize import Resize
from ..runtime.image import Image
from ..ukernels.table import Arithmetic
from .context import Context, Staged
from .epilogue import UNBOUNDED, Bounds
from .linear import window_of

_REDUCTIONS = {ops.ReduceKind.MAX: Arithmetic.MAX, ops.ReduceKind.MIN: Arithmetic.MIN}


def lower_pool(context: Context, node: Node) -> Staged:
    op, source = node.op, node.operands[0]
    assert isinstance(op, ops.Pool2D)
    (down, row_kinds), (across, column_kinds) = (_kinds(op.divisors(axis, source.shape[1 + axis])) for axis in range(2))
    scales, bounds = _averaging(node, np.outer(down, across))
    kind = Arithmetic.MAX if op.kind is ops.PoolingType.MAX else Arithmetic.ADD
    layer = context.isa, context.image(source), context.image(node.output), window_of(op, op.kernel)
    stage = Pool(*layer, kind, bounds, scales, row_kinds, column_kinds)
    return Staged(f"{op.kind.value}_pool", stage, node.output.info.size * math.prod(op.kernel) / context.isa.lanes)


def lower_reduce(context: Context, node: Node) -> Staged:
    op, size = node.op, node.operands[0].info.size
    assert isinstance(op, ops.Reduce)
    count = size // node.output.info.size
    source, target, along_channels = _lines(context, node, op.axes, 1)
    scales, bounds = _averaging(node, np.array([[count if op.kind is ops.ReduceKind.MEAN else 1]]))
    kind = _REDUCTIONS.get(op.kind, Arithmetic.ADD)
    if along_channels:
        return Staged("reduce", lines.ReduceChannels(context.isa, source, target, kind, scales[0, 0], bounds), 3 * size)
    window = (1, 1, 0, 1), (count, 1, 0, 1)
    kinds = np.zeros(target.height, np.int32), np.zeros(1, np.int32)
    return Staged("reduce", Pool(context.isa, source, target, window, kind, bounds, scales, *kinds), size / 4)


def lower_resize(context: Context, node: Node) -> Staged:
    op, source, output = node.op, node.operands[0], node.output.info
    assert isinstance(op, ops.Resize)
    is_quantized = output.data_type.is_quantized
    down, across = (
        (indices, quantized.resize_weights(weights) if is_quantized else weights.astype(np.float32).view(np.int32))
        for indices, weights in (op.taps(axis, source.shape[1 + axis]) for axis in range(2))
    )
    scale = quantized.resize_rule(output).scales[0] if is_quantized else 1
    stage = Resize(context.isa, context.image(source), context.image(node.output), down, across, scale)
    return Staged(f"resize_{op.interpolation.value}", stage, output.size / 2)


def lower_softmax(context: Context, node: Node) -> Staged:
    op, source, output = node.op, node.operands[0].info, node.output.info
    assert isinstance(op, ops.Softmax)
    layer = context.isa, *_lines(context, node, [op.axis], source.shape[op.axis])
    stage: Stage
    if source.data_type.is_quantized:
        terms, rule = quantized.softmax_rule(source, output, op.beta, source.shape[op.axis])
        stage = lines.CentredSoftmax(
            *layer, terms, quantized.SOFTMAX_FRACTION_BITS, rule.scales[0], rule.centred_bounds
        )
    else:
        stage = lines.Softmax(*layer, op.beta, op.log)
    return Staged("softmax", stage, 4 * source.size + 60 * source.size / source.shape[op.axis])


def lower_normalize(context: Context, node: Node) -> Staged:
    op, shape = node.op, node.output.shape
    assert isinstance(op, ops.Normalize)

    def padded(value: Value | None, neutral: float) -> Array:
        values = np.full(shape[-1] + SLACK, neutral, np.float32)
        values[: shape[-1]] = neutral if value is None else value.read()
        return values

    affine = (padded(node.inputs[1], 1), padded(node.inputs[2], 0)) if len(node.operands) > 1 else (None, None)
    images = _lines(context, node, op.axes, math.prod(shape[axis] for axis in op.axes))
    return Staged("normalize", lines.Normalize(context.isa, *images, op.epsilon, *affine), 3 * node.output.info.size)


def lower_local_norm(context: Context, node: Node) -> Staged:
    op, output = node.op, node.output.info
    assert isinstance(op, ops.LocalResponseNorm)
    source, target, _ = _lines(context, node, [output.rank - 1], output.shape[-1])
    stage = lines.NormalizeLocally(context.isa, source, target, op.before, op.after, op.scale, op.beta, op.bias)
    return Staged("local_norm", stage, 40 * output.size)


def lower_arg_max(context: Context, node: Node) -> Staged:
    assert isinstance(node.op, ops.ArgMax)
    stage = lines.ArgMax(context.isa, *_lines(context, node, [node.op.axis], 1), node.op.last)
    return Staged("arg_max", stage, 2 * node.operands[0].info.size)


def lower_take(context: Context, node: Node) -> Staged:
    op = node.op
    assert isinstance(op, ops.Take)
    stage = lines.Take(context.isa, *_lines(context, node, [op.axis], len(op.indices)), np.array(op.indices, np.int32))
    return Staged("take", stage, node.output.info.size)


def _lines(context: Context, node: Node, axes: Sequence[int], results: int) -> tuple[Image, Image, bool]:
    """The source and target as images whose lines are the adjacent `axes`, and whether those run along channels."""
    source, shape = node.operands[0], node.operands[0].shape
    outer, inner = math.prod(shape[: min(axes)]), math.prod(shape[max(axes) + 1 :])
    values = (source, source.info.size // (outer * inner)), (node.output, results)

    def image(value: Value, length: int) -> Image:
        if value in context.rings:
            return context.rings[value]
        location = context.storage.location(value)
        if context.rings:
            return location.reshaped((*shape[:3], length)).image()
        if inner > 1:
            return location.reshaped((1, outer, length, inner)).image()
        return (location.reshaped((outer, length)) if location.is_dense else location).as_rows().image()

    return image(*values[0]), image(*values[1]), inner == 1


def _kinds(counts: Array) -> tuple[Array, Array]:
    """The distinct counts, and each one's index among them."""
    distinct = np.array(sorted(set(counts.tolist())), np.int64)
    return distinct, np.searchsorted(distinct, counts).astype(np.int32)


def _averaging(node: Node, counts: Array) -> tuple[Array, Bounds]:
    if not node.output.data_type.is_quantized:
        return (1 / counts).astype(np.float32), UNBOUNDED
    rule = quantized.mean_rule(node.operands[0].info, node.output.info, counts)
    return rule.scales, rule.centred_bounds
