"""Rewrites a program into the nodes that have kernels here.

Afterwards 8-bit inputs and outputs are plain integers, since inside they are held centred; F16 is only stored and
moved; and every output is a tensor of its own that some node writes.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection

from acl.core import DataType, Node, Program, ProgramBuilder, Value, ops
from acl.core.rewrites import forms
from acl.core.rewrites.rewriter import Rewriter, Rules


def legalize(program: Program, native: Collection[type[ops.Operator]]) -> Program:
    rules: Rules = {
        ops.Binary: [_broadcast_explicitly],
        ops.Convert: [_drop_if_idle],
        ops.DepthwiseConv2D: [forms.add_residual_apart, forms.remove_depth_multiplier],
        ops.Normalize: [_scale_apart],
        ops.Pad: [forms.pad_by_taking],
        ops.Reduce: [forms.reduce_adjacent_axes],
        ops.Reinterpret: [_drop_if_idle],
    }
    # First, so that a layer that is taken apart is still rounded to F16 only once.
    program = Rewriter.sweep(program, {ops.Operator: [forms.compute_halves_in_f32]})
    return _with_plain_ends(Rewriter.exhaust(program, {**rules, ops.Operator: [forms.decompose_all_but(native)]}))


def _with_plain_ends(program: Program) -> Program:
    builder = ProgramBuilder()
    for value in program.inputs:
        if value.data_type.is_quantized:
            plain = builder.input(value.name, value.info.with_type(_plain(value)))
            meaning = ops.Reinterpret(value.data_type, value.info.quantization)
            builder.nodes.append(Node(value.name, meaning, (plain,), (value,)))
        else:
            builder.inputs.append(value)
    builder.nodes += program.nodes
    outputs: list[Value] = []
    for result in program.outputs:
        if result.data_type.is_quantized:
            result = builder.add(ops.Reinterpret(_plain(result)), result, name=result.name)
        if result.constant is not None or result in builder.inputs or result in outputs:
            copy = Value(result.name, result.info)
            builder.nodes.append(Node(result.name, ops.Reshape(result.shape), (result,), (copy,)))
            result = copy
        outputs.append(result)
    return builder.finish(outputs)


def _plain(value: Value) -> DataType:
    return DataType.of(value.info.dtype)


def _drop_if_idle(rw: Rewriter, node: Node) -> Value | None:
    return node.source if node.source.info == node.output.info else None


def _scale_apart(rw: Rewriter, node: Node[ops.Normalize]) -> Value | None:
    """The kernel scales lines that run along the channels, or along the axes just before them."""
    op, source, last = node.op, node.source, node.source.info.rank - 1
    if len(node.operands) == 1 or op.axes == (last,) or (op.axes[-1] == last - 1 and source.shape[last] > 1):
        return None
    result = rw.add(op, source)
    for kind, operand in zip((ops.BinaryKind.MUL, ops.BinaryKind.ADD), node.inputs[1:]):
        result = rw.add(ops.Binary(kind), result, operand) if operand else result
    return result


def _broadcast_explicitly(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    """The kernel has four axes, once neighbours that broadcast alike are merged."""
    if node.output.info.rank <= 4:
        return None
    sizes = itertools.zip_longest(*(reversed(value.shape) for value in node.operands), fillvalue=1)
    if len(list(itertools.groupby((left == 1, right == 1) for left, right in sizes if left * right > 1))) <= 4:
        return None
    return rw.add(node.op, *(rw.add(ops.Broadcast(node.output.shape), value) for value in node.operands))
