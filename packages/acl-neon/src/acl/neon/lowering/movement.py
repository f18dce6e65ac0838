"""Lowers the operators that only move elements, to strided copies."""

from __future__ import annotations

import math

from acl.core import Node, ops
from acl.core.ir.builder import constant_value

from ..kernels.copy import Copy
from ..runtime.kernel import Kernel
from .context import Context, Finished
from .location import Location, merge_axes

_LARGEST_ITEM = 16  # bytes that are moved as one element
_TRANSPOSED_ROWS = 256  # of a tile, so that the cache lines of a strip are still there for the next


def lower_view(context: Context, node: Node) -> Finished:
    source, target = context.storage.location(node.operands[0]), context.storage.location(node.output)
    match node.op:
        case ops.Transpose():
            source = source.transposed(node.op.permutation)
        case ops.Slice():
            source = source.sliced(node.op.ranges)
        case ops.Broadcast():
            source = source.broadcast(target.shape)
        case _:
            source = source.reshaped(target.shape)
    return Finished("copy", _copy(context, source, target))


def lower_concat(context: Context, node: Node) -> Finished:
    assert isinstance(node.op, ops.Concat)
    axis, start, target, kernels = node.op.axis, 0, context.storage.location(node.output), []
    for value in node.operands:
        kernels += _copy(context, context.storage.location(value), target.cut(axis, start, value.shape[axis]))
        start += value.shape[axis]
    return Finished("copy", kernels)


def lower_pad(context: Context, node: Node) -> Finished:
    op, source, output = node.op, node.operands[0], node.output.info
    assert isinstance(op, ops.Pad)
    # A row of the constant, so that the borders are filled by runs.
    fill = context.storage.location(constant_value(op.fill(output).repeat(output.shape[-1:] or 1), output.quantization))
    inside, kernels = context.storage.location(node.output), []
    for axis, (before, after) in enumerate(op.padding):
        for start, count in ((0, before), (before + source.shape[axis], after)):
            border = inside.cut(axis, start, count)
            kernels += _copy(context, fill.cut(0, 0, border.shape[-1]).broadcast(border.shape), border)
        inside = inside.cut(axis, before, source.shape[axis])
    return Finished("copy", kernels + _copy(context, context.storage.location(source), inside))


def _copy(context: Context, source: Location, target: Location) -> list[Kernel]:
    axes, itemsize = merge_axes(target.shape, source.strides, target.strides), target.itemsize
    in_place = (source.memory, source.offset) == (target.memory, target.offset) and all(a == b for _, a, b in axes)
    if in_place or 0 in target.shape:
        return []
    if axes and axes[-1][1:] == (itemsize, itemsize) and axes[-1][0] * itemsize <= _LARGEST_ITEM:
        itemsize *= axes.pop()[0]
    axes = [(1, 0, 0)] * (2 - len(axes)) + axes
    runs = axes[-1][1:] == (itemsize, itemsize)
    if not runs:  # read along the source's closest axis while writing along the target's
        axes.insert(-1, axes.pop(min(range(len(axes) - 1), key=lambda axis: abs(axes[axis][1]) or math.inf)))
    elements = math.prod(axis[0] for axis in axes)
    cycles = elements * itemsize / 8 if runs else 2 * elements
    shares = -(-context.tiles_for(cycles) // math.prod(axis[0] for axis in axes[:-2]))
    rows, columns = axes[-2][0], axes[-1][0]
    tile = (-(-rows // shares), columns) if rows >= shares else (rows, -(-columns // shares))
    if not runs:
        tile = min(tile[0], _TRANSPOSED_ROWS), tile[1]
    places = source.memory, source.offset, target.memory, target.offset
    return [context.sized(Copy(context.isa, *places, axes, itemsize, tile), cycles)]
