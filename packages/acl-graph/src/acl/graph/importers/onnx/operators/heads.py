"""What the attention operators share: tensors in heads, masks by position, and the weighing of values."""

from __future__ import annotations

import math
from dataclasses import dataclass

from acl.core import ActivationInfo, DataType, ModelError, ShapeError, Value, ops
from acl.core.geometry import checked_extent
from acl.core.ops import BinaryKind, CompareKind

from ...emitter import Emitter
from ...operands import require_one_type


def require_axes(value: Value, what: str, *ranks: int) -> None:
    if value.info.rank not in ranks:
        raise ShapeError(f"{what} must have {' or '.join(map(str, ranks))} axes, not shape {value.shape}")


def require_shape(value: Value, what: str, *shape: int) -> None:
    if value.shape != shape:
        raise ShapeError(f"{what} must have shape {shape}, not {value.shape}")


def as_indices(emit: Emitter, value: Value, what: str) -> Value:
    if value.info.dtype.kind != "i":
        raise ModelError(f"{what} must be integers, not {value.data_type.name}")
    return emit.cast(value, DataType.S64)


def in_heads(emit: Emitter, x: Value, what: str, heads: int) -> Value:
    """(batch, tokens, heads * depth) as (batch, tokens, heads, depth)."""
    require_axes(x, what, 3)
    if x.shape[2] % checked_extent(f"the number of heads of {what}", heads, 1):
        raise ShapeError(f"{what}, of shape {x.shape}, does not divide into {heads} heads")
    return emit.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads))


def swap_heads_and_tokens(emit: Emitter, x: Value) -> Value:
    return emit.transpose(x, (0, 2, 1, 3))


def split_heads(emit: Emitter, x: Value, what: str, heads: int) -> Value:
    """(batch, tokens, heads * depth) as (batch, heads, tokens, depth)."""
    return swap_heads_and_tokens(emit, in_heads(emit, x, what, heads))


def merge_heads(emit: Emitter, x: Value) -> Value:
    batch, heads, tokens, depth = x.shape
    return emit.reshape(swap_heads_and_tokens(emit, x), (batch, tokens, heads * depth))


def past_length(past_key: Value | None, past_value: Value | None) -> int:
    if past_key is None and past_value is None:
        return 0
    if past_key is None or past_value is None:
        raise ModelError("past_key and past_value must be given together")
    require_axes(past_key, "past_key", 4)
    if past_value.shape[:-1] != past_key.shape[:-1]:
        raise ShapeError(f"past_key {past_key.shape} and past_value {past_value.shape} may differ only in depth")
    return past_key.shape[2]


def appended(emit: Emitter, past: Value | None, new: Value) -> Value:
    return new if past is None else emit.concatenate([past, new], new.info.rank - 2)


def for_each_item(emit: Emitter, numbers: Value, what: str, batch: int) -> Value:
    """An integer for each item of the batch, shaped to broadcast over the scores."""
    if numbers.info.size != batch:
        raise ShapeError(f"{what} must have a number for each of {batch} items, not shape {numbers.shape}")
    return emit.reshape(as_indices(emit, numbers, what), (batch, 1, 1, 1))


def keys_before(emit: Emitter, keys: int, end: Value) -> Value:
    return emit.compare(CompareKind.LESS, emit.indices(keys), end)


def query_positions(emit: Emitter, queries: int, first: Value | int) -> Value:
    """Shaped to broadcast over the scores."""
    return emit.add(emit.reshape(emit.indices(queries), (queries, 1)), first)


def keys_near(emit: Emitter, keys: int, positions: Value, before: int | None, after: int | None) -> Value | None:
    """True where a key lies at most so far from a query's position. None is any distance."""

    def moved(distance: int) -> Value:
        return emit.add(positions, max(-(2**32), min(distance, 2**32)))

    return both(
        emit,
        None if before is None else emit.compare(CompareKind.GREATER, emit.indices(keys), moved(-before - 1)),
        None if after is None else keys_before(emit, keys, moved(after + 1)),
    )


def both(emit: Emitter, first: Value | None, second: Value | None) -> Value | None:
    """The mask that allows what both do. None allows all."""
    return emit.binary(BinaryKind.MIN, first, second) if first and second else first or second


@dataclass(frozen=True)
class Weighing:
    """How scores become weights. The fields are those of `ops.Attention`, but for `softcap`, which comes first."""

    scale: float | None = None  # by default, the reciprocal root of the depth
    softcap: float = 0.0
    bias: Value | None = None
    mask: Value | None = None
    late_bias: Value | None = None
    causal_offset: int | None = None
    zeroes_undefined: bool = False

    def attend(self, emit: Emitter, query: Value, key: Value, value: Value) -> Value:
        if self.softcap > 0:
            return self.in_stages(emit, query, key, value)[-1]
        op = self._checked(query, key, value)
        return emit(op, query, key, value, self.bias, self.mask, self.late_bias)

    def in_stages(self, emit: Emitter, query: Value, key: Value, value: Value) -> list[Value]:
        """The scores as they are, capped and masked; the weights; and the result. All but that are F32."""
        scale, data_type = self._checked(query, key, value).scale, query.data_type
        query, key, value = (emit.cast(each, DataType.F32) for each in (query, key, value))
        scores = capped = _times_shared(emit, emit.multiply(query, scale), emit.swap_last_axes(key))
        if self.softcap > 0:
            capped = emit.apply(ActivationInfo.tanh(self.softcap, 1 / self.softcap), scores)
        masked, mask = capped, self.mask
        for bias in filter(None, (self.bias, self.late_bias)):
            masked = emit.add(masked, emit.cast(bias, DataType.F32))
        if self.causal_offset is not None:
            positions = query_positions(emit, query.shape[2], self.causal_offset)
            mask = both(emit, mask, keys_near(emit, key.shape[2], positions, None, 0))
        if mask is not None:
            masked = emit.where(mask, masked, emit.like(-math.inf, masked))
        weights = emit(ops.Softmax(3), masked)
        if self.zeroes_undefined:
            weights = emit.where(emit.compare(CompareKind.EQUAL, weights, weights), weights, emit.like(0, weights))
        return [scores, capped, masked, weights, emit.cast(_times_shared(emit, weights, value), data_type)]

    def _checked(self, query: Value, key: Value, value: Value) -> ops.Attention:
        require_one_type(query, key, *filter(None, (self.bias, self.late_bias)))
        scale = max(int(query.shape[-1]), 1) ** -0.5 if self.scale is None else self.scale
        op = ops.Attention(scale=scale, causal_offset=self.causal_offset, zeroes_undefined=self.zeroes_undefined)
        op.infer([each.info if each else None for each in (query, key, value, self.bias, self.mask, self.late_bias)])
        return op


def _times_shared(emit: Emitter, left: Value, shared: Value) -> Value:
    """The product in which consecutive heads on the left share one on the right."""
    batch, heads, rows, depth = left.shape
    groups = shared.shape[1]
    stacked = emit.reshape(left, (batch, groups, heads // max(groups, 1) * rows, depth))
    return emit.reshape(emit(ops.MatMul(), stacked, shared), (batch, heads, rows, shared.shape[3]))
