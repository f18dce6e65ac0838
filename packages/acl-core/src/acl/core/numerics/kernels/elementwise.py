"""Reference element-wise operators."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...types import SUB_BYTE_BITS, Array, DataType
from .. import quantized
from ..formulas import activate, combine
from .call import Call

_COMPARISONS = {ops.CompareKind.EQUAL: np.equal, ops.CompareKind.GREATER: np.greater, ops.CompareKind.LESS: np.less}


def activation(op: ops.Activation, call: Call) -> Array:
    if call.is_quantized:
        return np.asarray(quantized.activation_table(op.activation, call.info(0), call.output)[_table_index(call, 0)])
    return activate(op.activation, call.wide(0))


def binary(op: ops.Binary, call: Call) -> Array:
    if not call.is_quantized:
        # A quotient that F32 rounds up to a whole number must floor to that number, as it does on every device.
        operand = call.stored if op.kind is ops.BinaryKind.FLOOR_DIV else call.wide
        is_narrow = call.output.data_type in (DataType.F16, DataType.BF16)
        left, right = (x.astype(np.float32) if is_narrow else x for x in (operand(0), operand(1)))
        return activate(op.activation, combine(op.kind, left, right))
    infos = call.info(0), call.info(1), call.output
    if op.kind is ops.BinaryKind.MUL:
        return quantized.product_rule(*infos, op.activation).apply(call.wide(0) * call.wide(1), call.output.dtype)
    if op.kind in (ops.BinaryKind.ADD, ops.BinaryKind.SUB):
        first, second, rule = quantized.sum_rule(op, *infos)
        return rule.apply(call.wide(0) * first + call.wide(1) * second, call.output.dtype)
    return np.asarray(quantized.pair_table(op, *infos)[_table_index(call, 0), _table_index(call, 1)])


def compare(op: ops.Compare, call: Call) -> Array:
    return np.asarray(_COMPARISONS[op.kind](call.stored(0), call.stored(1)))


def where(op: ops.Where, call: Call) -> Array:
    return np.where(call.stored(0), call.stored(1), call.stored(2))


def convert(op: ops.Convert, call: Call) -> Array:
    source, target = call.info(0).quantization, call.output.quantization
    if source is not None and target is not None:
        return quantized.mean_rule(call.info(0), call.output).apply(call.wide(0), call.output.dtype)
    if target is not None:
        return target.quantize(call.stored(0), call.output.dtype)
    if source is not None:
        return source.dequantize(call.stored(0))
    if call.info(0).data_type in SUB_BYTE_BITS:  # ml_dtypes lacks some casts between its own types
        return call.stored(0).astype(np.int8)
    return call.stored(0)


def _table_index(call: Call, index: int) -> Array:
    return call.stored(index).astype(np.intp) - np.iinfo(call.info(index).dtype).min
