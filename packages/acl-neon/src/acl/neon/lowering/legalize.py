"""Rewrites a program into the nodes that have kernels here.

Afterwards F16 is only stored and moved. `with_plain_ends` then makes 8-bit inputs and outputs plain integers, since
inside they are held centred, and every output a tensor of its own that some node writes.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from acl.core import DataType, Node, Program, ProgramBuilder, Value, ops
from acl.core.lazy import Deferred
from acl.core.rewrites import forms
from acl.core.rewrites.rewriter import Rewriter, Rules
from acl.core.sizes import estimate

from .halves import compute_in_f32
from .kinds import GATHERS, is_empty, is_exact

if TYPE_CHECKING:
    from . import maxima, signals
else:  # few models need them
    maxima = Deferred(f"{__package__}.maxima")
    signals = Deferred(f"{__package__}.signals")

_LEAST_GATHERED_ROW = 16


def legalize(program: Program, native: Collection[type[ops.Operator]], keep_wide: bool) -> Program:
    rules: Rules = {
        ops.ArgMax: [_keep_channel_axis],
        ops.Binary: [_broadcast_explicitly],
        ops.Conv2D: [_filter_one_channel],
        ops.Convert: [_drop_if_idle, _cast_by_way_of_f32],
        ops.DepthwiseConv2D: [forms.add_residual_apart, forms.remove_depth_multiplier],
        ops.Fourier: [signals.shorten_fourier],
        ops.LocateMaxima: [maxima.locate_in_floats],
        ops.MatMul: [_multiply_nothing],
        ops.Normalizing: [_scale_apart],
        ops.Pad: [forms.pad_by_taking],
        ops.Reduce: [_reduce_nothing, forms.reduce_adjacent_axes],
        ops.Reinterpret: [_drop_if_idle],
        ops.Take: [_gather_rows],
        **{kind: [_gather_stored_bytes] for kind in GATHERS},
    }
    # First, so that a layer that is taken apart is still rounded to F16 only once.
    program = compute_in_f32(program, rounds_each=not keep_wide)
    return Rewriter.exhaust(program, {**rules, ops.Operator: [forms.decompose_all_but(native)]})


def with_plain_ends(program: Program) -> Program:
    """No sweep may follow, since it would merge the copies of a repeated output."""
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


def _filter_one_channel(rw: Rewriter, node: Node[ops.Conv2D]) -> Value | None:
    """The depthwise kernel fills its lanes with adjacent pixels, where the GEMM tile would use one."""
    op, weights = node.op, node.operand("weights")
    filters, height, width, _ = weights.shape
    if filters != 1 or node.source.shape[3] != 1 or op.method is not None or not weights.data_type.is_float:
        return None
    depthwise = ops.DepthwiseConv2D(
        activation=op.activation, stride=op.stride, padding=op.padding, dilation=op.dilation
    )
    return rw.add(depthwise, node.source, rw.add(ops.Reshape((height, width, 1)), weights), *node.inputs[2:])


def _keep_channel_axis(rw: Rewriter, node: Node[ops.ArgMax]) -> Value | None:
    """The result is then an image, and may end a chain."""
    if node.op.keep_axis or (node.op.axis, node.source.info.rank) != (3, 4):
        return None
    return rw.add(ops.Reshape(node.output.shape), rw.add(node.op.changed(keep_axis=True), node.source))


def _drop_if_idle(rw: Rewriter, node: Node) -> Value | None:
    return node.source if node.source.info == node.output.info else None


def _cast_by_way_of_f32(rw: Rewriter, node: Node[ops.Convert]) -> Value | None:
    """It rounds only once, since F32 holds every integer in the range of F16."""
    if not is_exact(node) or DataType.F16 not in (node.source.data_type, node.output.data_type):
        return None
    return rw.add(node.op, rw.add(ops.Convert(DataType.F32), node.source))


def _gather_stored_bytes(rw: Rewriter, node: Node) -> Value | None:
    """So that only what is read of a constant 8-bit table is centred."""
    table, indices = node.operands
    if table.constant is None or not table.data_type.is_quantized:
        return None
    stored = rw.add(node.op, rw.add(ops.Reinterpret(_plain(table)), table), indices)
    return rw.add(ops.Reinterpret(table.data_type, table.info.quantization), stored)


def _gather_rows(rw: Rewriter, node: Node[ops.Take]) -> Value | None:
    """Threads share out a gather's rows, but only the outer axes of a `Take`."""
    if node.op.axis or node.source.info.rank < 2 or estimate(node.source.shape[-1]) < _LEAST_GATHERED_ROW:
        return None
    return rw.add(ops.Gather(), node.source, rw.constant(np.array(node.op.indices, np.int32)))


def _reduce_nothing(rw: Rewriter, node: Node[ops.Reduce]) -> Value | None:
    if 0 not in node.source.shape or is_empty(node):
        return None
    result = rw.add(node.op.changed(axes=(0,), keep_axes=False), _empty_like(rw, node.source, 0))
    return rw.add(ops.Broadcast(node.output.shape), result)


def _multiply_nothing(rw: Rewriter, node: Node[ops.MatMul]) -> Value | None:
    left, right = node.operands
    if left.shape[-1] != 0:
        return None
    zero = rw.add(node.op, _empty_like(rw, left, 1, 0), _empty_like(rw, right, 0, 1))
    return rw.add(ops.Broadcast(node.output.shape), zero)


def _empty_like(rw: Rewriter, value: Value, *shape: int) -> Value:
    return rw.constant(np.empty(shape, value.info.dtype), value.info.quantization)


def _scale_apart(rw: Rewriter, node: Node[ops.Normalizing]) -> Value | None:
    """The kernel scales by constants, and only lines that run along the channels or the axes just before them."""
    op, source, last = node.op, node.source, node.source.info.rank - 1
    suits = op.axes == (last,) or (op.axes[-1] == last - 1 and source.shape[last] != 1)
    if all(suits and value.constant is not None for value in node.operands[1:]):
        return None
    result = rw.add(op, source)
    for kind, operand in zip((ops.BinaryKind.MUL, ops.BinaryKind.ADD), node.inputs[1:]):
        result = rw.add(ops.Binary(kind), result, operand) if operand else result
    return result


def _broadcast_explicitly(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    """The kernel has four axes, once neighbours that broadcast alike are merged."""
    if node.output.info.rank <= 4 or is_exact(node):
        return None
    sizes = itertools.zip_longest(*(reversed(value.shape) for value in node.operands), fillvalue=1)
    repeats = [(left == 1, right == 1) for left, right in sizes]
    if len(list(itertools.groupby(pair for pair in repeats if not all(pair)))) <= 4:
        return None
    return rw.add(node.op, *(rw.add(ops.Broadcast(node.output.shape), value) for value in node.operands))
