"""Lowers pooling, resizing, and the operators that work along an axis."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from acl.core import Node, Value, ops
from acl.core.numerics import quantized
from acl.core.types import Array

from ..kernels import lines
from ..kernels.epilogue import SLACK
from ..kernels.pooling import Pool
from ..kernels.resize import Resize
from ..runtime.image import Operands
from ..ukernels.table import Reduction
from .context import Axis, Context, Linked
from .epilogue import Scaling
from .linear import window_of
from .location import Location

_REDUCTIONS = {ops.ReduceKind.MAX: Reduction.MAXIMUM, ops.ReduceKind.MIN: Reduction.MINIMUM}
_FILTER_REACHES = {ops.Interpolation.NEAREST: 0, ops.Interpolation.LINEAR: 1, ops.Interpolation.CUBIC: 2}


def lower_pool(context: Context, node: Node[ops.Pool2D]) -> Linked:
    op, averages = node.op, node.op.kind is ops.PoolingType.AVG
    operands = context.operands([context.place(node.source), context.place(node.output)], window_of(op, op.kernel))
    kind = Reduction.SUM if averages else Reduction.MAXIMUM
    return Linked(f"{op.kind.value}_pool", Pool(operands, kind, Scaling.of(node, averages), op.count_padding))


def lower_reduce(context: Context, node: Node[ops.Reduce]) -> Linked:
    op, count = node.op, math.prod(node.source.shape[axis] for axis in node.op.axes)
    operands, along_channels = _lines(context, node, op.axes, 1, [(1, 1, 0, 0, 1), (count, 1, 0, 0, 1)])
    kind, scaling = _REDUCTIONS.get(op.kind, Reduction.SUM), Scaling.of(node, op.kind is ops.ReduceKind.MEAN)
    link = lines.ReduceChannels(operands, True, kind, scaling) if along_channels else Pool(operands, kind, scaling)
    return Linked("reduce", link)


def lower_resize(context: Context, node: Node[ops.Resize]) -> Linked:
    op, output = node.op, node.output.info
    positions = [op.positions(axis, node.source.shape[1 + axis]) for axis in range(2)]
    slot = context.memory.add_sizes(size for each in positions for size in (*each, op.rounding_bias(each[2])))
    scale = quantized.resize_rule(output).scales[0] if output.data_type.is_quantized else 1
    operands = context.operands([context.place(node.source), context.place(node.output)])
    link = Resize(operands, op, slot, _FILTER_REACHES[op.interpolation], 2**quantized.RESIZE_WEIGHT_BITS, scale)
    return Linked(f"resize_{op.interpolation.value}", link)


def lower_softmax(context: Context, node: Node[ops.Softmax]) -> Linked:
    op, source = node.op, node.source.info
    layer = _lines(context, node, [op.axis], source.shape[op.axis])
    if not source.data_type.is_quantized:
        return Linked("softmax", lines.Softmax(*layer, op.beta, op.log))
    _, rule = quantized.softmax_rule(source, node.output.info, op.beta, 1)
    terms, bits = quantized.softmax_exponentials(source, op.beta), quantized.SOFTMAX_FRACTION_BITS
    return Linked("softmax", lines.CentredSoftmax(*layer, terms, bits, rule.scales[0], rule.centred_bounds))


def lower_normalize(context: Context, node: Node[ops.Normalizing]) -> Linked:
    op, shape = node.op, node.output.shape

    def padded(value: Value | None, neutral: float) -> Array:
        (channels,) = node.operands[-1].shape
        values = np.full(channels + SLACK, neutral, np.float32)
        values[:channels] = neutral if value is None else value.read()
        return values

    affine = (padded(node.optional(1), 1), padded(node.optional(2), 0)) if len(node.operands) > 1 else (None, None)
    layer = _lines(context, node, op.axes, math.prod(shape[axis] for axis in op.axes))
    return Linked(
        "normalize" if op.centres else "rms_normalize", lines.Normalize(*layer, op.centres, op.epsilon, *affine)
    )


def lower_local_norm(context: Context, node: Node[ops.LocalResponseNorm]) -> Linked:
    op, output = node.op, node.output.info
    layer = _lines(context, node, [output.rank - 1], output.shape[-1])
    return Linked("local_norm", lines.NormalizeLocally(*layer, op.before, op.after, op.scale, op.beta, op.bias))


def lower_arg_max(context: Context, node: Node[ops.ArgMax]) -> Linked:
    return Linked("arg_max", lines.ArgMax(*_lines(context, node, [node.op.axis], 1), node.op.last))


def lower_take(context: Context, node: Node[ops.Take]) -> Linked:
    indices = np.array(node.op.indices, np.int32)
    return Linked("take", lines.Take(*_lines(context, node, [node.op.axis], len(indices)), indices))


def _lines(
    context: Context, node: Node, axes: Sequence[int], results: int, window: Sequence[Axis] = ()
) -> tuple[Operands, bool]:
    """The source and target as images whose lines are the adjacent `axes`, and whether those run along channels."""
    shape, first, end = node.source.shape, min(axes), max(axes) + 1
    outer, inner = math.prod(shape[:first]), math.prod(shape[end:])
    along_channels = inner == 1

    def image(value: Value, length: int) -> Location:
        place = context.place(value)
        if context.rings:
            return place.reshaped((*shape[:-1], length)).as_image()
        if not along_channels:
            return place.reshaped((1, outer, length, inner))
        return (place.reshaped((outer, length)) if place.is_dense else place).as_rows()

    places = image(node.source, math.prod(shape[first:end])), image(node.output, results)
    return context.operands(places, window), along_channels
