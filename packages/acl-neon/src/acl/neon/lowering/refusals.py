"""The nodes that have a lowering here, but no kernel for their types or shapes."""

from __future__ import annotations

from acl.core import DataType, Node, TensorInfo, ops

_CONVERTIBLE = (DataType.U8, DataType.S8)  # besides real numbers


def refusal(node: Node) -> str | None:
    source, output = node.operands[0].info, node.output.info
    if any(value.info.size == 0 for value in (*node.operands, node.output)):
        return "a tensor is empty"
    if any(info.quantization and info.quantization.per_channel for info in (source, output)):
        return "only weights may be quantized per channel"
    if isinstance(node.op, ops.Convert):
        if (_is_real(source) or source.data_type in _CONVERTIBLE) and _is_real(output):
            return None
        return f"no kernel converts {source.data_type.name} to {output.data_type.name}"
    if not (_is_real(source) or node.op.is_movement):
        return f"no kernel computes on {source.data_type.name}"
    return None


def _is_real(info: TensorInfo) -> bool:
    return info.data_type.is_float or info.data_type.is_quantized
