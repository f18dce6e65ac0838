"""Looks rows up in a constant table as it is stored, and converts only those."""

from __future__ import annotations

from acl.core import DataType, Node, Program, Value, ops
from acl.core.ir.builder import unfold
from acl.core.rewrites.rewriter import Rewriter
from acl.core.types import Array


def convert_after_lookups(program: Program) -> Program:
    if not any(isinstance(node.op, ops.Gather) and _stored_table(node) for node in program.nodes):
        return program
    return Rewriter.sweep(program, {ops.Gather: [_convert_rows]})


def _stored_table(node: Node) -> Value | None:
    match unfold(node.source):
        case ops.Convert(), stored if stored.info.nbytes < node.source.info.nbytes:
            return stored
    return None


def _convert_rows(rw: Rewriter, node: Node[ops.Gather]) -> Value | None:
    op, indices, output, stored = node.op, node.operand("indices"), node.output.info, _stored_table(node)
    if stored is None:
        return None
    quantization, rank = stored.info.quantization, stored.info.rank
    if quantization is None or not quantization.per_channel:
        return rw.add(ops.Convert(output.data_type), rw.add(op, stored, indices))

    def for_each_row(numbers: Array) -> Value:
        """The channels' numbers, shaped to broadcast over the result."""
        axis = quantization.axis
        if axis == op.axis:
            picked = rw.add(ops.Gather(), rw.constant(numbers.ravel()), indices)
            shape = *indices.shape[: op.batch_axes], *[1] * (axis - op.batch_axes), *indices.shape[op.batch_axes :]
            return rw.add(ops.Reshape((*shape, *[1] * (rank - 1 - axis))), picked)
        return rw.constant(numbers.reshape(-1, *[1] * ((rank if axis > op.axis else output.rank) - 1 - axis)))

    scales, zero_points = quantization.along_axis(rank)
    rows = rw.add(op, rw.add(ops.Reinterpret(DataType.of(stored.info.dtype)), stored), indices)
    steps = rw.add(ops.Convert(DataType.F32), rows)
    if zero_points.any():
        steps = rw.add(ops.Binary(ops.BinaryKind.SUB), steps, for_each_row(zero_points.astype(scales.dtype)))
    result = rw.add(ops.Binary(ops.BinaryKind.MUL), steps, for_each_row(scales))
    return result if result.info == output else rw.add(ops.Convert(output.data_type), result)
