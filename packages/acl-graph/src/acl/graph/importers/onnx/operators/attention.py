"""ONNX's own Attention."""

from __future__ import annotations

import math

from acl.core import DataType, ModelError, Value

from ...emitter import Emitter
from ...operands import require_choice, require_least_rank
from . import heads
from .table import operator

_FLOAT, _FLOAT16, _DOUBLE, _BFLOAT16 = 1, 10, 11, 16


@operator("Attention", since=23)
def attention(
    emit: Emitter,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    nonpad_kv_seqlen: Value | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    left_window_size: int = -1,
    q_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = _FLOAT,
) -> list[Value]:
    require_choice("qk_matmul_output_mode", qk_matmul_output_mode, range(4))
    require_choice("softmax_precision", softmax_precision, (_FLOAT, _FLOAT16, _DOUBLE, _BFLOAT16))
    if min(left_window_size, right_window_size) < -1:
        raise ModelError(f"a window's size must be at least -1, not {min(left_window_size, right_window_size)}")
    heads.require_axes(query, "the query", 3, 4)
    if is_flat := query.info.rank == 3:
        query = heads.split_heads(emit, query, "the query", q_num_heads)
        key = heads.split_heads(emit, key, "the key", kv_num_heads)
        value = heads.split_heads(emit, value, "the value", kv_num_heads)
    heads.require_axes(key, "the key", 4)
    first: Value | int = heads.past_length(past_key, past_value)
    key, value = heads.appended(emit, past_key, key), heads.appended(emit, past_value, value)
    queries, keys = query.shape[2], key.shape[2]

    bias = mask = None
    if attn_mask is not None and attn_mask.data_type is DataType.BOOL:
        mask = _for_all_keys(emit, attn_mask, keys, False)
    elif attn_mask is not None:
        bias = _for_all_keys(emit, emit.cast(attn_mask, query.data_type), keys, -math.inf)
    if nonpad_kv_seqlen is not None:
        if past_key is not None:
            raise ModelError("nonpad_kv_seqlen cannot be given with past_key")
        lengths = heads.for_each_item(emit, nonpad_kv_seqlen, "nonpad_kv_seqlen", query.shape[0])
        first, mask = emit.subtract(lengths, queries), heads.both(emit, mask, heads.keys_before(emit, keys, lengths))
    before, after = (None if size < 0 else size for size in (left_window_size, right_window_size))
    causal_offset = None
    if is_causal and isinstance(first, Value):
        after = 0
    elif is_causal and not isinstance(first, Value):
        causal_offset, after = first, None
    if (before, after) != (None, None):
        near = heads.keys_near(emit, keys, heads.query_positions(emit, queries, first), before, after)
        mask = heads.both(emit, mask, near)

    weighing = heads.Weighing(
        scale, softcap, bias, mask, causal_offset=causal_offset, zeroes_undefined=bool(bias or mask)
    )
    scores = []
    if emit.output_count > 3:
        *stages, result = weighing.in_stages(emit, query, key, value)
        # Mode 0 gives capped scores too, as in ONNX's reference.
        scores = [emit.cast(stages[max(qk_matmul_output_mode, 1)], query.data_type)]
    else:
        result = weighing.attend(emit, query, key, value)
    return [heads.merge_heads(emit, result) if is_flat else result, key, value, *scores]


def _for_all_keys(emit: Emitter, mask: Value, keys: int, hidden: float) -> Value:
    """A mask that is too short hides the keys beyond its end."""
    require_least_rank(mask, 1)
    if mask.shape[-1] >= keys:
        return mask
    rest = emit.broadcast(emit.like(hidden, mask), (*mask.shape[:-1], keys - mask.shape[-1]))
    return emit.concatenate([mask, rest], mask.info.rank - 1)
