"""Finds the 8-bit sums that can leave int32."""

from __future__ import annotations

import warnings

import numpy as np

from ..errors import printable
from ..ir.program import Node, Program
from ..numerics.quantized import centred, centred_range
from ..ops import MatMul, Weighted

_SAFE_TERMS = 2**31 // 255**2  # so many products of centred values fit int32 whatever they are


def warn_of_overflow(program: Program) -> None:
    """Warn of each sum of products that some input would take beyond int32.

    It is not refused, since the worst case needs an input that is extreme wherever a filter is, and few are.
    """
    for node in program.nodes:
        if node.op.sums_products and node.output.data_type.is_quantized and _can_overflow(node):
            warnings.warn(
                f"node '{printable(node.name)}' ({node.op.kind_name}) sums {_terms(node)} 8-bit products, which can "
                "overflow 32 bits for extreme inputs; its results would then be wrong",
                RuntimeWarning,
                stacklevel=2,
            )


def _terms(node: Node) -> int:
    source, weights = node.operands[:2]
    return source.shape[-1] if isinstance(node.op, MatMul) else weights.info.size // node.output.shape[-1]


def _can_overflow(node: Node) -> bool:
    terms = _terms(node)
    if terms <= _SAFE_TERMS:
        return False
    source, weights = node.operands[:2]
    low, high = centred_range(source.info)
    if not isinstance(node.op, Weighted):
        return terms * max(-low, high) * max(map(abs, centred_range(weights.info))) >= 2**31
    filters = np.moveaxis(centred(weights.read(), weights.info, np.int16), node.op.filter_axis, 0).reshape(-1, terms)
    positive = np.maximum(filters, 0).sum(axis=1, dtype=np.int64)
    negative = filters.sum(axis=1, dtype=np.int64) - positive
    bias = 0 if node.optional("bias") is None else node.operand("bias").read()
    largest, least = positive * high + negative * low + bias, positive * low + negative * high + bias
    return bool(largest.max() >= 2**31 or least.min() < -(2**31))
