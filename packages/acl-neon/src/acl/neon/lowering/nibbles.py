"""Keeps a dense layer's weights in 4 bits, where its floats were folded from blocks of those."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from acl.core import DataType, Node, Program, ProgramBuilder, Value, ops
from acl.core.geometry import ceil_div
from acl.core.ir.builder import unfold, unfold_node
from acl.core.ops.dynamic import DequantizeBlocks
from acl.core.rewrites.rewriter import Rewriter
from acl.core.types import Array

from ..kernels.chain import Chain
from ..kernels.convolution import NibbleDense
from ..ukernels.table import Element
from .context import Context, Finished
from .epilogue import make_epilogue

_SWAP = ops.Transpose((1, 0))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PackedDense(ops.Dense):
    """A dense layer of whose weights only the recipe is read."""

    @property
    def kind_name(self) -> str:
        return "Dense"


class _Blocks(NamedTuple):
    fields: Value
    scales: Value
    zero_points: Value


def keep_nibbles(program: Program, keep_wide: bool) -> Program:
    """F16 scales need `keep_wide`, since the weights are then not rounded."""

    def is_packed(node: Node) -> bool:
        if not isinstance(node.op, ops.Dense) or node.output.data_type is not DataType.F32:
            return False
        blocks = _blocks_of(node.operand("weights"))
        return blocks is not None and (keep_wide or blocks.scales.data_type is DataType.F32)

    def rule(rw: Rewriter, node: Node[ops.Dense]) -> Value | None:
        return rw.add(PackedDense(**vars(node.op)), *node.inputs) if is_packed(node) else None

    return Rewriter.sweep(program, {ops.Dense: [rule]}) if any(map(is_packed, program.nodes)) else program


def _blocks_of(weights: Value) -> _Blocks | None:
    if (folded := unfold_node(weights)) is None:
        return None
    op, operands = folded
    if op == DequantizeBlocks(4) and operands[0].info.rank == 3 and operands[0].shape[2] % 4 == 0:
        return _Blocks(*operands)
    if op in (ops.Convert(DataType.F32), ops.Slice(tuple(map(range, weights.shape)))):
        return _blocks_of(operands[0]) if operands[0].shape == weights.shape else None
    if op == _SWAP and (swapped := unfold(operands[0])) and swapped[0] == _SWAP:
        return _blocks_of(swapped[1])
    if op != ops.Concat(0):
        return None
    parts = list(filter(None, map(_blocks_of, operands)))
    if len(parts) < len(operands) or len({(part.fields.shape[1:], part.scales.data_type) for part in parts}) > 1:
        return None
    return _Blocks(*(ProgramBuilder().add(ops.Concat(0), *pieces) for pieces in zip(*parts)))


def lower_packed_dense(context: Context, node: Node[PackedDense]) -> Finished:
    isa, blocks = context.isa, _blocks_of(node.operand("weights"))
    assert blocks is not None
    kernel = next(kernel for kernel in isa.gemm_kernels if kernel.left == Element.FLOAT32)
    width, (filters, count, nbytes) = isa.lanes * max(kernel.tile_rows), blocks.fields.shape

    def pack(fields: Array) -> Array:
        scales, zero_points = (value.read().astype(np.float32) for value in blocks[1:])
        rows = np.zeros((ceil_div(filters, width) * width, count, 2 + nbytes // 4), np.float32)
        rows[:filters, :, 0], rows[:filters, :, 1] = scales, -zero_points * scales
        rows[:filters].view(np.uint8)[..., 8:] = fields
        packed = context.slabs.allocate(rows.nbytes)
        panels = rows.view(np.int32).reshape(-1, width, rows[0].size).swapaxes(1, 2)
        packed.view(np.int32).reshape(panels.shape)[...] = panels
        return packed

    form = "nibbles", *(value.constant.key for value in blocks[1:] if value.constant)
    buffer = context.memory.add_constant(context.packed(blocks.fields, form, pack))
    values = filter(None, (node.source, node.output, node.optional("residual")))
    operands = context.operands([context.place(value).as_rows() for value in values])
    epilogue = make_epilogue(context, node, filters)
    link = NibbleDense(operands, kernel, buffer, count, nbytes // 4, epilogue)
    return Finished("gemm_4_bit", [Chain([link])])
