"""Lowers the operators that search, and have two outputs."""

from __future__ import annotations

from acl.core import DataType, Node, TensorInfo, ops
from acl.core.sizes import smaller

from ..kernels.selection import ListKept, NonZero, Suppress, TopK
from ..runtime.kernel import Kernel
from .context import Context, Finished


def lower_top_k(context: Context, node: Node[ops.TopK]) -> Finished:
    lines = (context.lines(value, [node.op.axis]) for value in (*node.outputs, node.source))
    values, positions, source = map(context.memory.view, lines)
    return Finished("top_k", [TopK(values, positions, source, node.op.largest)])


def lower_non_zero(context: Context, node: Node[ops.NonZero]) -> Finished:
    coordinates, count, source = map(context.view, (*node.outputs, node.source))
    return Finished("non_zero", [NonZero(coordinates, count, source, node.op.zero_fill)])


def lower_suppression(context: Context, node: Node[ops.NonMaxSuppression]) -> Finished:
    op, (boxes, scores, overlap, least_score), view = node.op, node.operands, context.memory.view
    images, classes, candidates = scores.shape
    counts_and_indices = TensorInfo((images, classes, 1 + smaller(op.max_per_class, candidates)), DataType.S32)
    kept = view(context.memory.add_temporary(counts_and_indices))
    corners = context.place(boxes).reshaped((images, 1, candidates, 4)).broadcast((images, classes, candidates, 4))
    thresholds = [context.repeated(value, (images, classes)) for value in (overlap, least_score)]
    rows, count = map(context.view, node.outputs)
    kernels: list[Kernel] = [
        Suppress(kept, view(corners), context.view(scores), thresholds[0], thresholds[1], op.centred),
        ListKept(rows, count, kept, context.repeated(overlap, ()), op.zero_fill),
    ]
    return Finished("suppression", kernels)
