"""Sorts nodes by the family of kernels that runs them."""

from __future__ import annotations

from acl.core import DataType, Node, TensorInfo, ops

GATHERS = (ops.Gather, ops.GatherND, ops.GatherElements)
_WIDENED = (DataType.U8, DataType.S8, DataType.S16)  # the integers that a link converts to floats


def is_real(info: TensorInfo) -> bool:
    return info.data_type.is_float or info.data_type.is_quantized


def is_empty(node: Node) -> bool:
    """Whether it has nothing to write."""
    return all(0 in value.shape for value in node.outputs)


def is_exact(node: Node) -> bool:
    """Whether it selects, compares, casts or computes on plain integers, which no link does."""
    source = node.source.info
    if isinstance(node.op, ops.Convert):
        return not (is_real(node.output.info) and (is_real(source) or source.data_type in _WIDENED))
    if isinstance(node.op, ops.Activation | ops.Binary | ops.Reduce | ops.ArgMax):
        return not is_real(source)
    return isinstance(node.op, ops.Compare | ops.Where)
