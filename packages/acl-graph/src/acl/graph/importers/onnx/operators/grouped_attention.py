"""com.microsoft's GroupQueryAttention, in which each item of a batch has its own length of cache."""

from __future__ import annotations

from acl.core import ModelError, ShapeError, Value, ops
from acl.core.geometry import checked_extent
from acl.core.ops import BinaryKind, CompareKind
from acl.core.sizes import larger

from ...emitter import Emitter
from ...operands import free_sizes, require_absent, require_choice, require_one_type
from . import heads, rotary
from .table import operator


@operator("com.microsoft.GroupQueryAttention")
def group_query_attention(
    emit: Emitter,
    query: Value,
    key: Value | None,
    value: Value | None,
    past_key: Value | None,
    past_value: Value | None,
    seqlens_k: Value,
    total_sequence_length: Value,
    cos_cache: Value | None = None,
    sin_cache: Value | None = None,
    position_ids: Value | None = None,
    attention_bias: Value | None = None,
    head_sink: Value | None = None,
    k_scale: Value | None = None,
    v_scale: Value | None = None,
    q_norm_weight: Value | None = None,
    k_norm_weight: Value | None = None,
    query_seqlens: Value | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    local_window_size: int = -1,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> list[Value]:
    require_absent(head_sink=head_sink, k_scale=k_scale, v_scale=v_scale, query_seqlens=query_seqlens)
    require_absent(q_norm_weight=q_norm_weight, k_norm_weight=k_norm_weight)
    require_choice("causal", causal, (1,))
    require_choice("qk_output", qk_output, (0,))
    require_choice("smooth_softmax", smooth_softmax, (0, -1))
    if local_window_size != -1 and local_window_size < 1:
        raise ModelError(f"local_window_size must be positive or -1, not {local_window_size}")
    query, key, value = _in_heads(emit, query, key, value, num_heads, kv_num_heads)
    (batch, tokens), held = query.shape[:2], heads.past_length(past_key, past_value)
    (total,) = free_sizes(total_sequence_length, "total_sequence_length", 1)
    if not tokens <= total <= held + tokens:
        raise ShapeError(f"total_sequence_length is {total}, with {tokens} new tokens and room for {held} past ones")
    ends = emit.add(heads.for_each_item(emit, seqlens_k, "seqlens_k", batch), 1)

    # The position of the first new token: one for the whole batch, where that is certain.
    first: Value | int
    if total == tokens:
        first = 0
    elif batch == 1 and total == held + tokens and free_sizes(seqlens_k, "seqlens_k", 1) == (total - 1,):
        first = held
    else:
        first = emit.subtract(ends, tokens)
    length = larger(total, held)

    if do_rotary:
        if cos_cache is None or sin_cache is None:
            raise ModelError("do_rotary needs cos_cache and sin_cache")
        if position_ids is None:
            position_ids = _counted_from(emit, first, tokens)
        elif total == tokens:  # prompts use only the very first one
            listed = heads.as_indices(emit, emit.reshape(position_ids, (position_ids.info.size, 1)), "position_ids")
            position_ids = _counted_from(emit, emit.slice(listed, {0: slice(0, 1)}), tokens)
        angles = rotary.look_up(emit, cos_cache, sin_cache, position_ids)
        query, key = (rotary.rotate(emit, each, *angles, 2, bool(rotary_interleaved)) for each in (query, key))
    query, key, value = (heads.swap_heads_and_tokens(emit, each) for each in (query, key, value))
    present = [_stored(emit, past, new, first, length) for past, new in ((past_key, key), (past_value, value))]
    key, value = (emit.slice(each, {2: slice(0, total)}) for each in present)

    before = None if local_window_size < 0 else local_window_size - 1
    offset, after = (None, 0) if isinstance(first, Value) else (first, None)
    positions, unpadded = heads.query_positions(emit, tokens, first), None
    if total == tokens:  # prompts are padded at their ends, and padding sees what the last token does
        positions = emit.binary(BinaryKind.MIN, positions, emit.subtract(ends, 1))
        unpadded = heads.keys_before(emit, total, ends)
    mask = heads.both(emit, unpadded, heads.keys_near(emit, total, positions, before, after))
    if attention_bias is not None:
        heads.require_axes(attention_bias, "attention_bias", 4)
    weighing = heads.Weighing(scale or None, softcap, attention_bias, mask, causal_offset=offset)
    return [heads.merge_heads(emit, weighing.attend(emit, query, key, value)), *present]


def _in_heads(
    emit: Emitter, query: Value, key: Value | None, value: Value | None, count: int, shared: int
) -> list[Value]:
    """Each as (batch, tokens, heads, depth)."""
    counts = checked_extent("num_heads", count, 1), checked_extent("kv_num_heads", shared, 1), shared
    if key is None and value is None:
        return emit.split(heads.in_heads(emit, query, "the packed query", sum(counts)), 2, counts)
    if key is None or value is None:
        raise ModelError("the key and the value must be given together")
    names = "the query", "the key", "the value"
    parts = [heads.in_heads(emit, *each) for each in zip((query, key, value), names, counts)]
    if not query.shape[:2] == key.shape[:2] == value.shape[:2]:
        raise ShapeError(f"query {query.shape}, key {key.shape} and value {value.shape} must have the same tokens")
    return parts


def _counted_from(emit: Emitter, first: Value | int, tokens: int) -> Value:
    start = emit.reshape(first, first.shape[:2]) if isinstance(first, Value) else first
    return emit.add(emit.reshape(emit.indices(tokens), (1, tokens)), start)


def _stored(emit: Emitter, past: Value | None, new: Value, first: Value | int, length: int) -> Value:
    """A cache of `length` tokens: the past ones before `first`, the new ones, and zeros."""
    batch, count, tokens, depth = new.shape

    def filled(start: Value) -> Value:
        missing = length - start.shape[2]
        return start if missing == 0 else emit(ops.Pad(((0, 0), (0, 0), (0, missing), (0, 0))), start)

    if past is None:
        return new
    require_one_type(past, new)
    heads.require_shape(past, "the past", batch, count, past.shape[2], depth)
    if not isinstance(first, Value):
        return heads.appended(emit, past, new) if first == past.shape[2] else filled(new)
    earlier = emit.compare(CompareKind.LESS, emit.reshape(emit.indices(length), (length, 1)), first)
    places = heads.query_positions(emit, tokens, first)
    places = emit.where(emit.compare(CompareKind.LESS, places, 0), length, places)  # refused, and not counted back
    cleared = emit.where(earlier, filled(past), emit.like(0, past))
    return emit(ops.ScatterElements(2), cleared, emit.broadcast(places, new.shape), new)
