"""Lowers ranges, running sums, triangles, and the reductions of plain integers."""

from __future__ import annotations

from dataclasses import replace

from acl.core import Node, ops

from ..kernels.sequences import CumSum, Range, Summarize, Summary, Trilu
from .context import Context, Finished


def lower_range(context: Context, node: Node[ops.Range]) -> Finished:
    start, step = (context.repeated(value, node.output.shape) for value in node.operands)
    return Finished("range", [Range(context.view(node.output), start, step)])


def lower_cumulative_sum(context: Context, node: Node[ops.CumSum]) -> Finished:
    op, places = node.op, []
    for value in node.output, node.source:
        lines = context.lines(value, [op.axis])
        if op.reverse:
            *others, stride = lines.strides
            lines = replace(lines, offset=lines.offset + (lines.shape[-1] - 1) * stride, strides=(*others, -stride))
        places.append(lines)
    target, source = map(context.memory.view, places)
    return Finished("cumulative_sum", [CumSum(target, source, op.exclusive)])


def lower_triangle(context: Context, node: Node[ops.Trilu]) -> Finished:
    diagonal = context.repeated(node.operand("diagonal"), node.output.shape[:-1])
    return Finished("triangle", [Trilu(context.view(node.output), context.view(node.source), diagonal, node.op.upper)])


def lower_reduce(context: Context, node: Node[ops.Reduce]) -> Finished:
    return Finished("reduce", [_summarize(context, node, node.op.axes, Summary[node.op.kind.name])])


def lower_arg_max(context: Context, node: Node[ops.ArgMax]) -> Finished:
    kind = Summary.LAST_LARGEST if node.op.last else Summary.FIRST_LARGEST
    return Finished("arg_max", [_summarize(context, node, (node.op.axis,), kind)])


def _summarize(context: Context, node: Node, axes: tuple[int, ...], kind: Summary) -> Summarize:
    lines = context.lines(node.source, axes)
    target = context.place(node.output).reshaped(lines.shape[:-1])
    return Summarize(context.memory.view(target), context.memory.view(lines), kind)
