"""The nodes that have a lowering here, but no kernel for their types or shapes."""

from __future__ import annotations

from acl.core import Node, ops
from acl.core.ops.dynamic import IntegerProduct

from .kinds import is_empty, is_real


def refusal(node: Node) -> str | None:
    source, output = node.source.info, node.output.info
    if any(info.quantization and info.quantization.per_channel for info in (source, output)):
        return "only weights may be quantized per channel"
    if is_empty(node):
        return None
    if 0 in source.shape and isinstance(node.op, ops.Convolving | ops.Pool2D | IntegerProduct):
        return "a tensor is empty"
    if isinstance(node.op, ops.MatMul) and not is_real(source):
        return f"no kernel computes on {source.data_type.name}"
    return None
