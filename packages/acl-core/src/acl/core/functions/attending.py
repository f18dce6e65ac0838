"""Scaled dot-product attention."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from .. import ops
from ..activation import ActivationInfo
from ..errors import DataTypeError
from ..ir.program import Value
from ..ops import BinaryKind
from ..ops.base import require_float, require_same_type
from ..types import Array, DataType, TensorInfo
from .arguments import finite
from .function import Configure, Function
from .layer import Layer, Operand, Options

_HUGE = 3e38  # its square overflows to infinity
_IS_FINITE = ActivationInfo.hard_sigmoid(1e-37, 40)  # 0 for -inf, and 1 from the lowest float up


def attention(
    layer: Layer,
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Operand | None,
    dst: Operand | None,
    *,
    causal: bool = False,
    scale: float | None = None,
    **options: Unpack[Options],
) -> None:
    sources = [layer.source("query", query), layer.source("key", key), layer.source("value", value)]
    first, given = sources[0], None if mask is None else layer.source("mask", mask)
    for source in sources:
        require_float(source.info, source.name)
        require_same_type(first.info, source.info, f"query and {source.name}")
    if given is not None and not (given.data_type.is_float or given.data_type is DataType.BOOL):
        raise DataTypeError(f"mask must be BOOL or floats, not {given.data_type.name}")
    # Scores and masks can overflow F16.
    parts = [layer.converted(source, DataType.F32) for source in sources]
    if is_one_head := all(part.info.rank == 2 for part in parts):
        parts = [layer.add(ops.Reshape((1, *part.shape)), part) for part in parts]
    allowed = given if given and given.data_type is DataType.BOOL else None
    bias = layer.converted(given, DataType.F32) if given and not allowed else None
    op = ops.Attention(
        scale=max((1, *first.shape[-1:])) ** -0.5 if scale is None else finite(scale, "scale"),
        causal_offset=0 if causal else None,
        zeroes_undefined=given is not None,
    )
    op.infer([each.info if each else None for each in (*parts, bias, allowed)])
    if ops.Attention in layer.native:
        result = layer.add(op, *parts, bias, allowed)
    else:
        result = _by_arithmetic(layer, op, parts, _as_bias(layer, allowed) if allowed else bias)
    if is_one_head:
        result = layer.add(ops.Reshape(result.shape[1:]), result)
    layer.store(layer.converted(result, first.data_type), dst)


class Attention(Function):
    """The layer behind `attention`."""

    configure = Configure(attention)


def _by_arithmetic(layer: Layer, op: ops.Attention, parts: list[Value], bias: Value | None) -> Value:
    """With masks as sums, for a back end that takes attention apart and may be unable to compare or select."""
    plain, is_masked = ops.Attention(scale=op.scale), bias is not None
    shape = parts[0].shape[-2], parts[1].shape[-2]

    def later_keys() -> Array:
        return np.triu(np.full(shape, -np.inf, np.float32), 1)

    if op.causal_offset is not None:
        hidden = layer.derived(f"causal mask {shape}", TensorInfo(shape), later_keys)
        bias = layer.add(ops.Binary(BinaryKind.ADD), bias, hidden) if bias else hidden
    if bias is None or not is_masked or 0 in shape:
        return layer.add(plain, *parts, bias)
    # A query that sees no key gets a bias of zero, so that its softmax is defined, and then a result of zero.
    peaks = layer.add(ops.Reduce(ops.ReduceKind.MAX, (bias.info.rank - 1,)), bias) if bias.shape else bias
    sees_keys = layer.add(ops.Activation(_IS_FINITE), peaks)
    floor = _overflowed(layer, layer.add(ops.Activation(ActivationInfo.linear(-_HUGE)), sees_keys))
    result = layer.add(plain, *parts, layer.add(ops.Binary(BinaryKind.MAX), bias, floor))
    return layer.add(ops.Binary(BinaryKind.MUL), result, sees_keys)


def _as_bias(layer: Layer, allowed: Value) -> Value:
    ones = layer.add(ops.Convert(DataType.F32), allowed)
    return _overflowed(layer, layer.add(ops.Activation(ActivationInfo.linear(_HUGE, -_HUGE)), ones))


def _overflowed(layer: Layer, value: Value) -> Value:
    """-inf for -_HUGE, and 0 for 0. A product with infinity would turn that into NaN."""
    return layer.add(ops.Binary(BinaryKind.MUL), value, layer.constant(np.float32(_HUGE)))
