"""Lowers attention."""

from __future__ import annotations

from acl.core import Node, ops

from ..kernels.attention import Attention
from .context import Context, Finished


def lower_attention(context: Context, node: Node[ops.Attention]) -> Finished:
    memory, offset = context.memory, node.op.causal_offset
    query, key, value, target = (memory.view(context.place(each)) for each in (*node.operands[:3], node.output))
    scores = (*node.source.shape[:-1], node.operand("key").shape[-2])
    terms = [memory.view(context.place(term).broadcast(scores)) if term else None for term in node.inputs[3:]]
    causal_slot = -1 if offset is None else memory.add_sizes([offset])
    return Finished("attention", [Attention(context.isa, query, key, value, target, terms, node.op, causal_slot)])
