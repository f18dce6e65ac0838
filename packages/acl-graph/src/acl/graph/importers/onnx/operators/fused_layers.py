"""The com.microsoft operators into which ONNX Runtime's optimizer fuses the layers around attention."""

from __future__ import annotations

from acl.core import ActivationFunction as F
from acl.core import ActivationInfo, DataType, ModelError, ShapeError, UnsupportedError, Value, ops
from acl.core.ops import CompareKind

from ...emitter import Emitter
from ...operands import require_choice, require_least_rank
from . import heads
from .linear import multiply_matrices
from .normalization import layer_norm, rms_normalization
from .table import operator

_EPSILON = 1e-12


@operator("com.microsoft.Gelu")
def gelu(emit: Emitter, x: Value) -> Value:
    return emit.apply(F.GELU, x)


@operator("com.microsoft.BiasGelu")
def bias_gelu(emit: Emitter, x: Value, bias: Value) -> Value:
    return emit.apply(F.GELU, _biased(emit, x, bias))


@operator("com.microsoft.FastGelu")
def fast_gelu(emit: Emitter, x: Value, bias: Value | None = None) -> Value:
    return emit.apply(F.GELU_TANH, _biased(emit, x, bias))


@operator("com.microsoft.QuickGelu")
def quick_gelu(emit: Emitter, x: Value, *, alpha: float = 1.702) -> Value:
    return emit.apply(ActivationInfo.swish(alpha), x)


@operator("com.microsoft.FusedMatMul")
def fused_matmul(
    emit: Emitter,
    left: Value,
    right: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Value:
    def arranged(x: Value, transposed: int, rows_first: int) -> Value:
        if (rank := x.info.rank) < 2:
            return x
        x = emit.transpose(x, (*range(1, rank - 1), 0, rank - 1)) if rows_first else x
        return emit.swap_last_axes(x) if transposed else x

    product = multiply_matrices(emit, arranged(left, transA, transBatchA), arranged(right, transB, transBatchB))
    return product if alpha == 1 else emit.multiply(product, alpha)


@operator("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    emit: Emitter,
    x: Value,
    skip: Value,
    gamma: Value,
    beta: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = _EPSILON,
) -> list[Value]:
    total = _with_skip(emit, x, skip, bias)
    return [_normalized(emit, total, gamma, beta, epsilon), total, total, total]


@operator("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    emit: Emitter, x: Value, skip: Value, gamma: Value, bias: Value | None = None, *, epsilon: float = _EPSILON
) -> list[Value]:
    total = _with_skip(emit, x, skip, bias)
    heads.require_shape(gamma, "gamma", x.shape[-1])
    return [rms_normalization(emit, total, emit.cast(gamma, x.data_type), epsilon=epsilon), total, total, total]


@operator("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    emit: Emitter,
    input_ids: Value,
    segment_ids: Value | None,
    word_embedding: Value,
    position_embedding: Value,
    segment_embedding: Value | None,
    gamma: Value,
    beta: Value,
    mask: Value | None = None,
    position_ids: Value | None = None,
    *,
    epsilon: float = _EPSILON,
    mask_index_type: int = 1,
) -> list[Value]:
    require_choice("mask_index_type", mask_index_type, (0, 1))
    heads.require_axes(input_ids, "input_ids", 2)
    heads.require_axes(word_embedding, "word_embedding", 2)
    heads.require_axes(position_embedding, "position_embedding", 2)
    if (segment_ids is None) != (segment_embedding is None):
        raise ModelError("segment_ids and segment_embedding must be given together")
    (batch, tokens), width = input_ids.shape, word_embedding.shape[1]
    if position_ids is not None:
        positions = emit.gather(position_embedding, position_ids, 0)
    elif tokens <= position_embedding.shape[0]:
        positions = emit.slice(position_embedding, {0: slice(0, tokens)})
    else:
        raise ShapeError(f"there are {tokens} tokens, but only {position_embedding.shape[0]} positions")
    total = emit.add(emit.gather(word_embedding, input_ids, 0), positions)
    if segment_ids is not None and segment_embedding is not None:
        total = emit.add(total, emit.gather(segment_embedding, segment_ids, 0))
    heads.require_shape(total, "the sum of the embeddings", batch, tokens, width)
    if mask is None:
        lengths = emit.broadcast(emit.constant(0, DataType.S32), (batch,))
    else:
        heads.require_shape(mask, "the mask", batch, tokens)
        ones = emit.cast(emit.compare(CompareKind.EQUAL, mask, 1), DataType.S32)
        lengths = emit.reduce(ops.ReduceKind.SUM, ones, (1,), keep_axes=False)
    return [_normalized(emit, total, gamma, beta, epsilon), lengths, total]


def _biased(emit: Emitter, x: Value, bias: Value | None) -> Value:
    if bias is None:
        return x
    require_least_rank(x, 1)
    return emit.add(x, emit.aligned(bias, x.info.rank - 1, x))


def _with_skip(emit: Emitter, x: Value, skip: Value, bias: Value | None) -> Value:
    """The bias goes first, so that the product before it can absorb both sums."""
    if any(emit.outputs[1:3]):
        raise UnsupportedError("its outputs 'mean' and 'inv_std_var', which serve training, are not supported")
    require_least_rank(x, 1)
    total = emit.add(_biased(emit, x, bias), skip)
    if total.shape != x.shape:
        raise ShapeError(f"a skip of shape {skip.shape} does not broadcast to input {x.shape}")
    return total


def _normalized(emit: Emitter, x: Value, gamma: Value, beta: Value | None, epsilon: float) -> Value:
    for name, vector in ("gamma", gamma), ("beta", beta or gamma):
        heads.require_shape(vector, name, x.shape[-1])
    return layer_norm(emit, x, gamma, beta, (x.info.rank - 1,), epsilon)
