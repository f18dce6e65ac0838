"""Lowers the operators that only move elements, to strided copies."""

from __future__ import annotations

from acl.core import Node, ops
from acl.core.ir.builder import constant_value
from acl.core.sizes import is_free, surely_equal

from ..kernels.copy import Copy
from ..runtime.kernel import Kernel
from .context import Context, Finished
from .location import Location


def lower_view(context: Context, node: Node) -> Finished:
    source, target = context.place(node.source), context.place(node.output)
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


def lower_concat(context: Context, node: Node[ops.Concat]) -> Finished:
    axis, start, target, kernels = node.op.axis, 0, context.place(node.output), []
    for value in node.operands:
        kernels += _copy(context, context.place(value), target.cut(axis, start, value.shape[axis]))
        start += value.shape[axis]
    return Finished("copy", kernels)


def lower_pad(context: Context, node: Node[ops.Pad]) -> Finished:
    op, source, output = node.op, node.source, node.output.info
    # A row of the constant, so that the borders are filled by runs.
    run = output.shape[-1] if output.rank and not is_free((output.shape[-1], op.padding[-1])) else 1
    fill = context.place(constant_value(op.fill(output).repeat(run), output.quantization))
    inside, kernels = context.place(node.output), []
    for axis, (before, after) in enumerate(op.padding):
        for start, count in ((0, before), (before + source.shape[axis], after)):
            border = inside.cut(axis, start, count)
            kernels += _copy(
                context, fill.cut(0, 0, 1 if run == 1 else border.shape[-1]).broadcast(border.shape), border
            )
        inside = inside.cut(axis, before, source.shape[axis])
    return Finished("copy", kernels + _copy(context, context.place(source), inside))


def _copy(context: Context, source: Location, target: Location) -> list[Kernel]:
    axes = zip(target.shape, source.strides, target.strides)
    pairs = (
        (source.buffer, target.buffer),
        (source.offset, target.offset),
        *(steps for size, *steps in axes if not surely_equal(size, 1)),
    )
    if all(surely_equal(*pair) for pair in pairs) or any(surely_equal(size, 0) for size in target.shape):
        return []
    return [Copy(context.isa, context.memory.view(source), context.memory.view(target))]
