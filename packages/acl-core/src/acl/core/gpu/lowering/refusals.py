"""What the kernels cannot run, among the types and functions that the back end lists."""

from __future__ import annotations

from typing import Any

from ... import ops
from ...ir.program import Node
from ...types import DataType
from ..driver.device import Limits
from . import attention, elementwise, reduction, runs

_REALS = DataType.F32, DataType.F16, DataType.QASYMM8, DataType.QASYMM8_SIGNED
_INTEGERS: dict[type, tuple[DataType, ...]] = {
    ops.ArgMax: (DataType.BOOL, DataType.U8, DataType.S8, DataType.S32),
    ops.CumSum: (DataType.S32, DataType.S64),
}


def refusal(node: Node[Any], limits: Limits) -> str | None:
    """Why the kernels cannot run a node of an operator that has a lowering, if they cannot."""
    op, source, output = node.op, node.operands[0].info, node.output.info
    if op.is_movement or output.size == 0:
        return None
    values = *node.operands, node.output
    if node.may_run_on_host and any(value.info.nbytes > limits.buffer_bytes for value in values):
        return f"a tensor exceeds the largest buffer, {limits.buffer_bytes:,} bytes"
    if isinstance(op, ops.Gather | ops.GatherND | ops.GatherElements):
        return None
    if isinstance(op, ops.Attention):
        return attention.refusal(node, limits)
    if isinstance(op, runs.OPERATORS):
        return _elementwise_refusal(node)
    if source.data_type not in (*_REALS, *_INTEGERS.get(type(op), ())):
        return f"no kernel computes {op.kind_name} on {source.data_type.name}"
    if isinstance(op, ops.MatMul) and source.size == 0:
        return "no kernel multiplies empty matrices"
    if limits.loop_iterations is not None and reduction.loop_iterations(node, limits) > limits.loop_iterations:
        return f"its loops over shape {source.shape} exceed the device's limit of {limits.loop_iterations} iterations"
    return None


def _elementwise_refusal(node: Node) -> str | None:
    source, output = node.source.info, node.output.info
    if any(info.quantization is not None and info.quantization.per_channel for info in (source, output)):
        return "no kernel converts tensors that are quantized per channel"
    if elementwise.is_plain(node) or runs.formula_of(node) is not None:
        return None
    if isinstance(node.op, ops.Convert):
        return f"no kernel converts {source.data_type.name} to {output.data_type.name}"
    return f"no kernel computes {node.op.kind_name} on {source.data_type.name}"
