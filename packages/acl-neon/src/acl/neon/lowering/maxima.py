"""Lowers the search for a pool's maxima."""

from __future__ import annotations

from acl.core import DataType, Node, Value, ops
from acl.core.rewrites.rewriter import Rewriter

from ..kernels.maxima import LocateMaxima
from .context import Context, Finished


def locate_in_floats(rw: Rewriter, node: Node[ops.LocateMaxima]) -> Value | None:
    source = node.source
    return rw.add(node.op, rw.add(ops.Convert(DataType.F32), source)) if source.data_type.is_quantized else None


def lower_maxima(context: Context, node: Node[ops.LocateMaxima]) -> Finished:
    op, source, target = node.op, context.view(node.source), context.view(node.output)
    axes = zip(op.kernel, op.stride, op.padding, op.dilation)
    window = context.memory.add_sizes(size for kernel, step, sides, gap in axes for size in (kernel, step, *sides, gap))
    return Finished("locate_maxima", [LocateMaxima(source, target, window, op.column_major)])
