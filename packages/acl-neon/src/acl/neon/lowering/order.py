"""Rearranges a legal program so that more of it can be chained."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from acl.core import CompileOptions, ConvolutionMethod, DataType, Node, Program, Value, ops

from .methods import convolution_method


def arrange(program: Program, options: CompileOptions) -> Program:
    """Each node directly after the writer of its first input, with side branches before both."""
    writers = program.writers()
    ordered: list[Node] = []
    seen: set[Node] = set()
    pending: list[Value | Node] = list(reversed(program.outputs))
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            ordered.append(item)
        elif item in writers and writers[item] not in seen:
            seen.add(writers[item])
            node = _without_residual_padding(writers[item], writers, options)
            pending += [node, *node.operands]
    return replace(program, nodes=tuple(ordered))


def _without_residual_padding(node: Node[Any], writers: dict[Value, Node], options: CompileOptions) -> Node:
    """The GEMM tile takes a residual that lacks the last channels, so zeros need not be appended to one."""
    if not isinstance(node.op, ops.Conv2D) or node.optional("residual") not in writers:
        return node
    pad = writers[node.operand("residual")]
    if (
        isinstance(pad.op, ops.Pad)
        and pad.op == ops.Pad(((0, 0), (0, 0), (0, 0), (0, pad.op.padding[3][1])))
        and pad.output.data_type is DataType.F32
        and convolution_method(node, options) is not ConvolutionMethod.WINOGRAD
    ):
        return replace(node, inputs=(*node.inputs[:3], pad.source))
    return node
