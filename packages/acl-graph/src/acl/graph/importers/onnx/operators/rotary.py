"""Rotary position embeddings, in ONNX's form and in com.microsoft's."""

from __future__ import annotations

from acl.core import ModelError, ShapeError, Value, ops
from acl.core.ops.base import require_float

from ...emitter import Emitter
from ...operands import require_choice
from . import heads
from .table import operator


@operator("RotaryEmbedding", since=23)
def rotary_embedding(
    emit: Emitter,
    x: Value,
    cos_cache: Value,
    sin_cache: Value,
    position_ids: Value | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Value:
    heads.require_axes(x, "the input", 3, 4)
    cos, sin = (cos_cache, sin_cache) if position_ids is None else look_up(emit, cos_cache, sin_cache, position_ids)
    heads.require_axes(cos, "cos_cache", 3)
    apart = x if x.info.rank == 4 else heads.in_heads(emit, x, "the input", num_heads)
    if (turned := rotary_embedding_dim or apart.shape[3]) != 2 * cos.shape[2]:
        raise ShapeError(f"to turn {turned} elements of a head, cos_cache {cos_cache.shape} must be half as wide")
    return emit.reshape(rotate(emit, apart, cos, sin, 1 if x.info.rank == 4 else 2, bool(interleaved)), x.shape)


@operator("com.microsoft.RotaryEmbedding")
def rotary_embedding_by_position(
    emit: Emitter,
    x: Value,
    position_ids: Value,
    cos_cache: Value,
    sin_cache: Value,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Value:
    require_choice("is_packed_batching", is_packed_batching, (0,))
    require_choice("scale", scale, (1.0,))
    heads.require_axes(x, "the input", 3, 4)
    heads.require_axes(cos_cache, "cos_cache", 2)
    if position_ids.shape in ((), (1,)):  # the first token's
        following = emit.reshape(emit.indices(x.shape[-2]), (1, x.shape[-2]))
        position_ids = emit.add(following, heads.as_indices(emit, position_ids, "position_ids"))
    if x.info.rank == 3 and not num_heads:
        if rotary_embedding_dim:
            raise ModelError("rotary_embedding_dim needs num_heads")
        num_heads = x.shape[2] // max(2 * cos_cache.shape[1], 1)
    settings = {"interleaved": interleaved, "num_heads": num_heads, "rotary_embedding_dim": rotary_embedding_dim}
    return rotary_embedding(emit, x, cos_cache, sin_cache, position_ids, **settings)


def look_up(emit: Emitter, cos_cache: Value, sin_cache: Value, positions: Value) -> tuple[Value, Value]:
    heads.require_axes(cos_cache, "cos_cache", 2)
    heads.require_shape(sin_cache, "sin_cache", *cos_cache.shape)
    heads.require_axes(positions, "position_ids", 2)
    positions = heads.as_indices(emit, positions, "position_ids")
    return emit(ops.Gather(0), cos_cache, positions), emit(ops.Gather(0), sin_cache, positions)


def rotate(emit: Emitter, x: Value, cos: Value, sin: Value, head_axis: int, interleaved: bool) -> Value:
    """Turns the first pairs of each head. `cos` and `sin` are (batch or 1, tokens, pairs)."""
    require_float(x.info)
    heads.require_shape(sin, "sin_cache", *cos.shape)
    (batch, tokens, pairs), depth = cos.shape, x.shape[3]
    if tokens != x.shape[3 - head_axis] or (batch != 1 and batch != x.shape[0]) or not 0 < 2 * pairs <= depth:
        raise ShapeError(f"angles of shape {cos.shape} do not fit heads of shape {x.shape}")
    pair_axis = 4 if interleaved else 3

    def table(first: Value, second: Value) -> Value:
        """For whole heads, so that all layers share it and each needs only two products."""
        halves = [emit.unsqueeze(half, (head_axis, pair_axis)) for half in (first, second)]
        return emit.reshape(emit.concatenate(halves, pair_axis), (*halves[0].shape[:3], 2 * pairs))

    turned = emit.slice(x, {3: slice(0, 2 * pairs)})
    paired = emit.reshape(turned, (*x.shape[:3], *((pairs, 2) if interleaved else (2, pairs))))
    partners = emit.reshape(emit(ops.Take(pair_axis, (1, 0)), paired), turned.shape)
    turned = emit.add(
        emit.multiply(turned, table(cos, cos)), emit.multiply(partners, table(emit.multiply(sin, -1), sin))
    )
    return turned if 2 * pairs == depth else emit.concatenate([turned, emit.slice(x, {3: slice(2 * pairs, depth)})], 3)
