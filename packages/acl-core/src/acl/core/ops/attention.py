"""Scaled dot-product attention, and its form as products and a softmax."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..activation import ActivationInfo
from ..errors import ArgumentError, DataTypeError, ShapeError
from ..sizes import index_range, larger
from ..types import DataType, TensorInfo
from .base import Builder, CoreOperator, V, broadcast, require_float, require_same_type
from .declaring import operator_fields
from .elementwise import Activation, Binary, BinaryKind, Compare, CompareKind, Convert, Where
from .linear import MatMul
from .movement import Broadcast, Reshape, Slice, Transpose
from .reduction import Softmax
from .sequences import Range


@operator_fields(kw_only=True)
class Attention(CoreOperator):
    """`softmax(where(mask, scale * query @ key.T + bias, fill) + late bias) @ value`.

    The query is (..., heads, queries, depth), the key (..., key heads, keys, depth) and the value (..., key heads,
    keys, width). Consecutive heads share a key head. The biases and BOOL mask broadcast to (..., heads, queries, keys).
    A row of scores that are all -inf gives NaN, or zeros with `zeroes_undefined`. The scores of F16 operands are F32,
    and their biases may be.
    """

    scale: float
    causal_offset: int | None = None  # query i sees no key beyond i + this
    fill: float = -math.inf
    zeroes_undefined: bool = False  # whether a softmax that is NaN counts as zeros

    operands = ("query", "key", "value", "bias", "mask", "late bias")
    optional_operands = 3
    sums_products = is_fusion = True

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return (inputs[0].size + output.size) * inputs[1].shape[-2]

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V]:
        query, key, value, bias, mask, late_bias = inputs
        assert query is not None
        assert key is not None
        assert value is not None
        if query.info.data_type is DataType.F16:
            wide = [
                builder.add(Convert(DataType.F32), each) if each and each.info.data_type is DataType.F16 else each
                for each in inputs
            ]
            return [builder.add(Convert(DataType.F16), *self.decompose(builder, wide))]
        *leading, rows, columns = range(query.info.rank)
        dtype = query.info.dtype

        def number(real: float) -> V:
            with np.errstate(over="ignore"):
                return builder.constant(np.array(real, dtype))

        if self.scale != 1:
            query = builder.add(Activation(ActivationInfo.linear(self.scale)), query)
        turned = _for_each_head(builder, builder.add(Transpose((*leading, columns, rows)), key), query.info)
        scores = builder.add(MatMul(), query, turned)
        scores = builder.add(Binary(BinaryKind.ADD), scores, bias) if bias else scores
        scores = builder.add(Where(), mask, scores, number(self.fill)) if mask else scores
        scores = builder.add(Binary(BinaryKind.ADD), scores, late_bias) if late_bias else scores
        if self.causal_offset is not None:
            hidden = _later_keys(builder, query.info.shape[-2], key.info.shape[-2], self.causal_offset)
            scores = builder.add(Where(), hidden, number(-math.inf), scores)
        weights = builder.add(Softmax(columns), scores)
        if self.zeroes_undefined:
            weights = builder.add(
                Where(), builder.add(Compare(CompareKind.EQUAL), weights, weights), weights, number(0)
            )
        return [builder.add(MatMul(), weights, _for_each_head(builder, value, query.info))]

    def _infer(self, query: TensorInfo, key: TensorInfo, value: TensorInfo, *others: TensorInfo | None) -> TensorInfo:
        require_float(query, "the query")
        require_same_type(query, key, "the query and the key")
        require_same_type(query, value, "the query and the value")
        if not math.isfinite(self.scale):
            raise ArgumentError(f"the scale must be finite, not {self.scale}")
        if not (
            query.rank == key.rank >= 3
            and (query.shape[:-3], query.shape[-1], key.shape[:-1]) == (key.shape[:-3], key.shape[-1], value.shape[:-1])
            and (query.shape[-3] == key.shape[-3] or (key.shape[-3] and query.shape[-3] % key.shape[-3] == 0))
        ):
            raise ShapeError(
                f"query {query.shape}, key {key.shape} and value {value.shape} are not (..., heads, queries, depth), "
                "(..., key heads, keys, depth) and (..., key heads, keys, width)"
            )
        scores = (*query.shape[:-1], key.shape[-2])
        for name, info in zip(self.operands[3:], others):
            if info is None:
                continue
            wanted = DataType.BOOL if name == "mask" else query.data_type
            if info.data_type is not wanted and (wanted, info.data_type) != (DataType.F16, DataType.F32):
                raise DataTypeError(f"the {name} must be {wanted.name}, not {info.data_type.name}")
            if broadcast(info.shape, scores) != scores:
                raise ShapeError(f"the {name}, of shape {info.shape}, does not broadcast to the scores' {scores}")
        return query.with_shape((*query.shape[:-1], value.shape[-1]))


def _for_each_head(builder: Builder[V], shared: V, query: TensorInfo) -> V:
    *leading, heads, rows, columns = shared.info.shape
    if heads == query.shape[-3]:
        return shared
    apart = builder.add(Reshape((*leading, heads, 1, rows * columns)), shared)
    copies = builder.add(Broadcast((*leading, heads, query.shape[-3] // heads, rows * columns)), apart)
    return builder.add(Reshape((*query.shape[:-2], rows, columns)), copies)


def _later_keys(builder: Builder[V], queries: int, keys: int, offset: int) -> V:
    """True where a key lies more than `offset` after a query. The offset may be free, so it cannot be a constant."""
    zero, one = builder.constant(np.int64(0)), builder.constant(np.int64(1))

    def counted(start: int, count: int) -> V:
        return builder.add(Slice((index_range(start, start + count),)), builder.add(Range(start + count), zero, one))

    limits = builder.add(Reshape((queries, 1)), counted(larger(offset, 0), queries))
    return builder.add(Compare(CompareKind.GREATER), counted(larger(-offset, 0), keys), limits)
