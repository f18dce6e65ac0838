"""Normalizations and softmax."""

from __future__ import annotations

import math

import numpy as np

from acl.core import ActivationFunction as F
from acl.core import ShapeError, TensorInfo, Value, ops
from acl.core.geometry import checked_extent
from acl.core.ops.base import require_float
from acl.core.types import Array

from ...emitter import Emitter
from ...operands import Ints, axes_of, axis_of, require_choice, require_least_rank
from ..tensors import data_type_of
from .table import operator

_FLOAT = 1
_STASH_TYPES = (_FLOAT, 10, 11, 16)  # any float: sums are F32, or F64 for such an input


@operator("BatchNormalization", since=7)
def batch_normalization(
    emit: Emitter,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
    used_outputs: int,
) -> Value | list[Value]:
    require_float(x.info)
    require_least_rank(x, 1)
    parameters = scale, offset, mean, variance
    channels = (x.shape[1:2] if spatial else x.shape[1:]) or (1,)
    for parameter in parameters:
        if parameter.shape != channels:
            raise ShapeError(f"a parameter of shape {parameter.shape} does not fit the channels of input {x.shape}")
    if training_mode or emit.output_count > 1:  # PyTorch exports weight standardization so
        result = _normalized_by_batch(emit, x, scale, offset, epsilon)
        return result if used_outputs == 1 else [result, *_running_statistics(emit, x, mean, variance, momentum)]
    info = TensorInfo((*channels, *[1] * (x.info.rank - 1 - len(channels))), x.data_type)

    def factors(gamma: Array, spread: Array) -> Array:
        return np.asarray(gamma / np.sqrt(spread.astype(np.float64) + epsilon))

    def shaped(parameter: Value) -> Value:
        return emit.reshape(emit.cast(parameter, x.data_type), info.shape)

    if scale.constant is None or variance.constant is None:
        wide_scale, wide_variance = map(emit.widened, (scale, variance))
        factor = shaped(emit.divide(wide_scale, emit.apply(F.SQRT, emit.add(wide_variance, epsilon))))
    else:
        factor = emit.derive(("batch norm factors", epsilon), info, factors, scale, variance)
    # The mean goes first, by itself, so that a large one cancels exactly. Passes merge the steps where that is safe.
    centred = emit.subtract(x, shaped(mean))
    scaled = emit.multiply(centred, factor)
    return emit.add(scaled, shaped(offset))


def _normalized_by_batch(emit: Emitter, x: Value, scale: Value, offset: Value, epsilon: float) -> Value:
    require_least_rank(x, 2)
    swap = (1, 0, *range(2, x.info.rank))
    normalized = emit(ops.Normalize(tuple(range(1, x.info.rank)), epsilon), emit.transpose(x, swap))
    return _per_channel(emit, emit.transpose(normalized, swap), scale, offset)


def _moments(emit: Emitter, x: Value, axes: Ints) -> tuple[Value, Value, Value]:
    """The mean, the deviations from it, and the variance, in F32 at least."""
    require_float(x.info)
    mean = emit.reduce(ops.ReduceKind.MEAN, wide := emit.widened(x), axes)
    deviations = emit.subtract(wide, mean)
    return mean, deviations, emit.reduce(ops.ReduceKind.MEAN, emit.apply(F.SQUARE, deviations), axes)


def _running_statistics(emit: Emitter, x: Value, mean: Value, variance: Value, momentum: float) -> list[Value]:
    def blended(old: Value, new: Value) -> Value:
        new = emit.cast(emit.reshape(new, old.shape), old.data_type)
        return emit.add(emit.multiply(old, momentum), emit.multiply(new, 1 - momentum))

    new_mean, _, new_variance = _moments(emit, x, (0, *range(2, x.info.rank)))
    return [blended(mean, new_mean), blended(variance, new_variance)]


@operator("MeanVarianceNormalization", since=9)
def mean_variance_normalization(emit: Emitter, x: Value, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9) -> Value:
    _, deviations, variance = _moments(emit, x, tuple(sorted(axes_of(axes or range(x.info.rank), x.info.rank))))
    return emit.cast(emit.divide(deviations, emit.add(emit.apply(F.SQRT, variance), epsilon)), x.data_type)


@operator("LpNormalization")
def lp_normalization(emit: Emitter, x: Value, *, axis: int = -1, p: int = 2) -> Value:
    require_choice("p", p, (1, 2))
    require_float(x.info)
    terms = emit.apply(F.ABS if p == 1 else F.SQUARE, wide := emit.widened(x))
    sums = emit.reduce(ops.ReduceKind.SUM, terms, [axis_of(axis, x.info.rank)])
    norms = emit.where(
        emit.compare(ops.CompareKind.EQUAL, sums, 0), math.inf, sums if p == 1 else emit.apply(F.SQRT, sums)
    )
    return emit.cast(emit.divide(wide, norms), x.data_type)


@operator("InstanceNormalization")
def instance_normalization(emit: Emitter, x: Value, scale: Value, offset: Value, *, epsilon: float = 1e-5) -> Value:
    require_least_rank(x, 3)
    if x.info.rank == 4 and scale.constant is not None and offset.constant is not None:
        return emit.channels_first(emit(ops.Normalize((1, 2), epsilon), emit.channels_last(x), scale, offset))
    return _per_channel(emit, emit(ops.Normalize(tuple(range(2, x.info.rank)), epsilon), x), scale, offset)


@operator("GroupNormalization", since=18)
def group_normalization_by_group(
    emit: Emitter, x: Value, scale: Value, offset: Value, *, num_groups: int, epsilon: float = 1e-5
) -> Value:
    return emit.reshape(_per_channel(emit, _normalized_groups(emit, x, num_groups, epsilon), scale, offset), x.shape)


@operator("GroupNormalization", since=21)
def group_normalization(
    emit: Emitter,
    x: Value,
    scale: Value,
    offset: Value,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
) -> Value:
    require_choice("stash_type", stash_type, _STASH_TYPES)
    return _per_channel(emit, emit.reshape(_normalized_groups(emit, x, num_groups, epsilon), x.shape), scale, offset)


def _normalized_groups(emit: Emitter, x: Value, groups: int, epsilon: float) -> Value:
    require_least_rank(x, 2)
    if x.shape[1] % checked_extent("num_groups", groups, 1):
        raise ShapeError(f"the channels of input {x.shape} do not divide into {groups} groups")
    return emit(ops.Normalize((2,), epsilon), emit.reshape(x, (x.shape[0], groups, math.prod(x.shape[1:]) // groups)))


def _per_channel(emit: Emitter, x: Value, scale: Value, offset: Value) -> Value:
    return emit.add(emit.multiply(x, emit.aligned(scale, 1, x)), emit.aligned(offset, 1, x))


@operator("LayerNormalization")
def layer_normalization(
    emit: Emitter,
    x: Value,
    scale: Value,
    offset: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
) -> list[Value]:
    require_choice("stash_type", stash_type, _STASH_TYPES)
    axes = tuple(range(axis_of(axis, x.info.rank), x.info.rank))
    result = layer_norm(emit, x, scale, offset, axes, epsilon)
    if emit.output_count == 1:
        return [result]
    mean, _, variance = _moments(emit, x, axes)
    statistics = mean, emit.apply(F.RSQRT, emit.add(variance, epsilon))
    return [result, *(emit.cast(each, data_type_of(stash_type)) for each in statistics)]


def layer_norm(emit: Emitter, x: Value, scale: Value, offset: Value | None, axes: Ints, epsilon: float) -> Value:
    op = ops.Normalize(axes, epsilon)
    if all(each is None or (each.constant is not None and each.shape == x.shape[-1:]) for each in (scale, offset)):
        return emit(op, x, scale, offset)
    result = emit.multiply(emit(op, x), scale)
    return result if offset is None else emit.add(result, offset)


@operator("RMSNormalization")
def rms_normalization(
    emit: Emitter, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = _FLOAT
) -> Value:
    require_choice("stash_type", stash_type, _STASH_TYPES)
    op = ops.RmsNormalize(tuple(range(axis_of(axis, x.info.rank), x.info.rank)), epsilon)
    if scale.constant is not None and (scale.shape, scale.data_type) == (x.shape[-1:], x.data_type):
        return emit(op, x, scale)
    return emit.multiply(emit.cast(emit(op, emit.widened(x)), scale.data_type), scale)


# ONNX Runtime's own name for it, which its optimizer writes into the standard domain.
operator("SimplifiedLayerNormalization")(rms_normalization)


@operator("LRN")
def local_response_normalization(
    emit: Emitter, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    require_least_rank(x, 2)
    checked_extent("size", size, 1)
    op = ops.LocalResponseNorm((size - 1) // 2, size // 2, alpha / size, beta, bias)
    return emit.channels_first(emit(op, emit.channels_last(x)))


def softmax(emit: Emitter, x: Value, axis: int, *, flatten: bool, log: bool = False) -> Value:
    """With `flatten`, as before opset 13, it runs over `axis` and all later axes together."""
    axis = axis_of(axis, x.info.rank)
    if not flatten or math.prod(x.shape[axis + 1 :]) == 1:
        return emit(ops.Softmax(axis, log=log), x)
    rows = emit.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))
    return emit.reshape(emit(ops.Softmax(1, log=log), rows), x.shape)


def _define_softmax(name: str, log: bool) -> None:
    @operator(name)
    def flattened(emit: Emitter, x: Value, *, axis: int = 1) -> Value:
        return softmax(emit, x, axis, flatten=True, log=log)

    @operator(name, since=13)
    def along_axis(emit: Emitter, x: Value, *, axis: int = -1) -> Value:
        return softmax(emit, x, axis, flatten=False, log=log)


_define_softmax("Softmax", log=False)
_define_softmax("LogSoftmax", log=True)
