"""com.microsoft's Attention, QAttention and MultiHeadAttention, which ONNX Runtime's optimizer writes."""

from __future__ import annotations

from acl.core import ModelError, ShapeError, UnsupportedError, Value
from acl.core.ops import CompareKind

from ...emitter import Emitter
from ...operands import Ints, require_absent, require_choice, require_length
from . import heads
from .dynamic import scaled_integer_matmul
from .linear import multiply_matrices
from .table import operator

_NAMES = "the query", "the key", "the value"


@operator("com.microsoft.Attention")
def attention_with_projection(
    emit: Emitter,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask_index: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    past_sequence_length: Value | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Ints = (),
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    require_absent(past_sequence_length=past_sequence_length)
    _require_plain(x, weights, do_rotary, past_present_share_buffer)
    operands = multiply_matrices(emit, x, weights), bias, mask_index, past, attention_bias
    return _self_attention(emit, *operands, num_heads, mask_filter_value, qkv_hidden_sizes, scale, unidirectional)


@operator("com.microsoft.QAttention")
def attention_with_integer_projection(
    emit: Emitter,
    x: Value,
    weights: Value,
    bias: Value,
    input_scale: Value,
    weight_scale: Value,
    mask_index: Value | None = None,
    input_zero_point: Value | None = None,
    weight_zero_point: Value | None = None,
    past: Value | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    _require_plain(x, weights, do_rotary, past_present_share_buffer)
    projected = scaled_integer_matmul(emit, x, weights, input_scale, weight_scale, input_zero_point, weight_zero_point)
    operands = projected, bias, mask_index, past, None
    return _self_attention(emit, *operands, num_heads, mask_filter_value, (), scale, unidirectional)


def _require_plain(x: Value, weights: Value, do_rotary: int, past_present_share_buffer: int) -> None:
    require_choice("do_rotary", do_rotary, (0,))
    require_choice("past_present_share_buffer", past_present_share_buffer, (0,))
    heads.require_axes(x, "the input", 3)
    heads.require_axes(weights, "the weights", 2)


def _self_attention(
    emit: Emitter,
    projected: Value,
    bias: Value | None,
    mask_index: Value | None,
    past: Value | None,
    attention_bias: Value | None,
    num_heads: int,
    mask_filter_value: float,
    qkv_hidden_sizes: Ints,
    scale: float,
    unidirectional: int,
) -> list[Value]:
    widths = qkv_hidden_sizes or (projected.shape[2] // 3,) * 3
    require_length(widths, 3, "qkv_hidden_sizes")
    if bias is not None:
        projected = emit.add(projected, emit.aligned(bias, 2, projected))
    parts = zip(emit.split(projected, 2, widths), _NAMES)
    query, key, value = (heads.split_heads(emit, part, name, num_heads) for part, name in parts)
    present, earlier = [], 0
    if past is not None or emit.output_count > 1:
        if key.shape != value.shape:
            raise ShapeError(f"past and present need a key and a value of one shape, not {key.shape} and {value.shape}")
        stacked = emit.concatenate([emit.unsqueeze(each, (0,)) for each in (key, value)], 0)
        present = [heads.appended(emit, past, stacked)]
    if past is not None:
        key, value = (emit.squeeze(each, (0,)) for each in emit.split(present[0], 0, (1, 1)))
        earlier = past.shape[3]
    padding = mask_index and _padding(emit, mask_index, query, key.shape[2], mask_filter_value)
    return [_attend(emit, query, key, value, scale, attention_bias, padding, earlier, unidirectional), *present]


@operator("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    emit: Emitter,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    key_padding_mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    past_sequence_length: Value | None = None,
    cache_indirection: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    require_absent(past_sequence_length=past_sequence_length, cache_indirection=cache_indirection)
    if key is None and value is None:
        parts = _unpacked(emit, query, "a query without a key", 3)
    elif key is None:
        raise ModelError("it has a value, but no key")
    else:
        parts = [query, key, value] if value else [query, *_unpacked(emit, key, "a key without a value", 2)]
    heads.require_axes(parts[0], "the query", 3)
    # A key and a value with four axes come from an earlier run: they are in heads, and have their bias.
    flat = parts[:1] if parts[1].info.rank == parts[2].info.rank == 4 else parts
    for part, name in zip(flat, _NAMES):
        heads.require_axes(part, name, 3)
    if bias is not None:
        widths = [part.shape[-1] * (1 if part.info.rank == 3 else num_heads) for part in parts]
        heads.require_shape(bias, "the bias", sum(widths))
        flat = list(map(emit.add, flat, emit.split(bias, 0, widths)))
    parts[: len(flat)] = [heads.split_heads(emit, part, name, num_heads) for part, name in zip(flat, _NAMES)]
    earlier = heads.past_length(past_key, past_value)
    query, key, value = parts[0], heads.appended(emit, past_key, parts[1]), heads.appended(emit, past_value, parts[2])
    padding = key_padding_mask and _padding(emit, key_padding_mask, query, key.shape[2], mask_filter_value)
    return [_attend(emit, query, key, value, scale, attention_bias, padding, earlier, unidirectional), key, value]


def _unpacked(emit: Emitter, packed: Value, what: str, count: int) -> list[Value]:
    if packed.info.rank != 5 or packed.shape[3] != count:
        raise ShapeError(f"{what} must be (batch, tokens, heads, {count}, depth), not {packed.shape}")
    batch, tokens, head_count, _, depth = packed.shape
    return [emit.reshape(part, (batch, tokens, head_count * depth)) for part in emit.split(packed, 3, [1] * count)]


def _padding(emit: Emitter, mask: Value, query: Value, keys: int, penalty: float) -> Value:
    """What a mask adds to the scores. So a row that is all masked weighs its keys as if none were."""
    batch, mask = query.shape[0], heads.as_indices(emit, mask, "the mask")
    if mask.info.rank in (2, 3):
        kept = emit.compare(CompareKind.GREATER, emit.unsqueeze(mask, (1, 2)[: 4 - mask.info.rank]), 0)
    elif mask.shape == (batch,):
        kept = heads.keys_before(emit, keys, emit.unsqueeze(mask, (1, 2, 3)))
    elif mask.shape == (2 * batch,):
        ends, starts = emit.split(emit.unsqueeze(mask, (1, 2, 3)), 0, (batch, batch))
        kept = emit.compare(CompareKind.GREATER, *(heads.keys_before(emit, keys, each) for each in (ends, starts)))
    else:
        raise UnsupportedError(
            f"a mask of shape {mask.shape} is not supported (only ends, ends and starts, or flags on 2 or 3 axes)"
        )
    return emit.where(kept, 0, emit.like(penalty, query))


def _attend(
    emit: Emitter,
    query: Value,
    key: Value,
    value: Value,
    scale: float,
    bias: Value | None,
    padding: Value | None,
    earlier: int,
    unidirectional: int,
) -> Value:
    offset = earlier if unidirectional and query.shape[2] != 1 else None
    if offset is not None and offset + query.shape[2] != key.shape[2]:
        raise UnsupportedError("unidirectional=1 is not supported unless there are as many new keys as queries")
    weighing = heads.Weighing(scale or None, bias=bias or padding, late_bias=bias and padding, causal_offset=offset)
    return heads.merge_heads(emit, weighing.attend(emit, query, key, value))
