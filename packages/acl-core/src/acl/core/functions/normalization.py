"""Batch, layer, RMS and local response normalization, and softmax."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import ClassVar, Unpack

import numpy as np

from .. import ops
from ..activation import ActivationInfo
from ..errors import ArgumentError, ShapeError
from ..geometry import checked_extent
from ..ir.program import Value
from ..ops.base import require_float
from ..types import Array, DataType, TensorInfo
from .arguments import ActivationLike, axis_of, expect, finite, member
from .elementwise import spanning
from .function import Configure, Function, Validate
from .infos import NormalizationLayerInfo, NormType
from .layer import Layer, Operand, Options

_USUAL_NORMALIZATION = NormalizationLayerInfo()


def batch_normalization(
    layer: Layer,
    src: Operand,
    dst: Operand | None,
    mean: Operand,
    var: Operand,
    beta: Operand | None = None,
    gamma: Operand | None = None,
    epsilon: float = 0.001,
    *,
    activation: ActivationLike = None,
    **options: Unpack[Options],
) -> None:
    source, dst, epsilon = layer.source("src", src), layer.in_place(src, dst), finite(epsilon, "epsilon")
    flat = source.info.rank == 2
    image = layer.add(ops.Reshape((1, 1, *source.shape)), source) if flat else layer.channels_last(source)
    channels = image.shape[3]
    statistics = [
        layer.parameter("mean", mean),
        layer.parameter("var", var),
        layer.optional("beta", beta) or layer.constant(np.broadcast_to(np.float32(0), channels)),
        layer.optional("gamma", gamma) or layer.constant(np.broadcast_to(np.float32(1), channels)),
    ]
    for value in statistics:
        require_float(value.info, value.name)
        if value.shape != (channels,):
            raise ShapeError(f"{value.name} has shape {value.shape}, but src has {channels} channels")

    def normalize(x: Value) -> Value:
        def scales(mean: Array, var: Array, beta: Array, gamma: Array) -> Array:
            with np.errstate(all="ignore"):
                return np.asarray(gamma / np.sqrt(var.astype(np.float64) + epsilon), x.info.dtype).reshape(1, 1, -1)

        def offsets(mean: Array, var: Array, beta: Array, gamma: Array) -> Array:
            # From the rounded scales, so that a large mean still cancels.
            with np.errstate(all="ignore"):
                return np.asarray(beta - mean.astype(np.float64) * scales(mean, var, beta, gamma).ravel(), np.float32)

        weights = layer.derived("scales", x.info.with_shape((1, 1, channels)), scales, *statistics)
        if x.data_type is DataType.F32:  # an F32 offset would have too few digits to cancel a large mean
            centre, bias = (layer.add(ops.Convert(DataType.F32), statistics[index]) for index in (0, 2))
            x = layer.add(ops.Binary(ops.BinaryKind.SUB), x, centre)
        else:
            bias = layer.derived("offsets", TensorInfo((channels,)), offsets, *statistics)
        return layer.add(ops.DepthwiseConv2D(activation=ActivationInfo.of(activation)), x, weights, bias)

    result = _on_floats(layer, image, dst, normalize)
    if flat:
        layer.store(layer.add(ops.Reshape(source.shape), result), dst)
    else:
        layer.store_image(result, dst)


class BatchNormalizationLayer(Function):
    """`gamma * (x - mean) / sqrt(var + epsilon) + beta` for each channel of an image or of (batch, channels).

    With None for `dst` it works in place.
    """

    validate = Validate(batch_normalization)
    configure = Configure(batch_normalization)


def trailing_normalization(
    layer: Layer,
    src: Operand,
    weight: Operand | None,
    bias: Operand | None,
    dst: Operand | None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    **options: Unpack[Options],
) -> None:
    source = layer.source("src", src)
    axis = axis_of(axis, source.info.rank)
    if (epsilon := finite(epsilon, "epsilon")) < 0:
        raise ArgumentError(f"epsilon must not be negative, but is {epsilon}")
    length = math.prod(source.shape[axis:])
    parameters = layer.optional("weight", weight), layer.optional("bias", bias)
    for value in filter(None, parameters):
        if value.shape != source.shape[axis:]:
            raise ShapeError(f"{value.name} has shape {value.shape}, but the normalized axes are {source.shape[axis:]}")
    vectors = [value and layer.add(ops.Reshape((length,)), value) for value in parameters]
    rows = layer.add(ops.Reshape((math.prod(source.shape[:axis]), length)), source)
    result = _on_floats(layer, rows, dst, lambda x: layer.add(layer.variant((1,), epsilon), x, *vectors))
    layer.store(layer.add(ops.Reshape(source.shape), result), dst)


class LayerNorm(Function):
    """The layer behind `layer_norm`."""

    _variant: ClassVar[type[ops.Normalizing]] = ops.Normalize
    configure = Configure(trailing_normalization)


class RmsNorm(LayerNorm):
    """The layer behind `rms_norm`."""

    _variant = ops.RmsNormalize


def local_normalization(
    layer: Layer,
    src: Operand,
    dst: Operand | None,
    norm_info: NormalizationLayerInfo = _USUAL_NORMALIZATION,
    **options: Unpack[Options],
) -> None:
    image = layer.image("src", src)
    kind = member(expect(norm_info, NormalizationLayerInfo, "norm_info").norm_type, NormType, "norm_type")
    size = checked_extent("norm_size", norm_info.norm_size, 1)
    if size % 2 == 0:
        raise ArgumentError(f"norm_size must be odd, not {size}")
    alpha, beta, kappa = (finite(getattr(norm_info, name), name) for name in ("alpha", "beta", "kappa"))
    terms = size * size if kind is NormType.IN_MAP_2D else size
    reach, scale = size // 2, alpha / terms if norm_info.is_scaled else alpha
    along_last_axis, swap = ops.LocalResponseNorm(reach, reach, scale, beta, kappa), ops.Transpose((0, 1, 3, 2))

    def in_square(x: Value) -> Value:
        require_float(x.info)
        pool = ops.Pool2D(ops.PoolingType.AVG, (size, size), padding=((reach, reach),) * 2, count_padding=True)
        mean_square = layer.add(pool, layer.add(ops.Activation(ActivationInfo("square")), x))
        base = layer.add(ops.Activation(ActivationInfo.linear(scale * terms, kappa)), mean_square)
        divisor = layer.add(ops.Binary(ops.BinaryKind.POW), base, layer.constant(np.float32(beta)))
        return layer.add(ops.Binary(ops.BinaryKind.DIV), x, divisor)

    if kind is NormType.IN_MAP_2D:
        result = layer.in_f32(image, dst, in_square)  # squares overflow F16
    elif kind is NormType.IN_MAP_1D:
        result = layer.add(
            swap, _on_floats(layer, layer.add(swap, image), dst, lambda x: layer.add(along_last_axis, x))
        )
    else:
        result = _on_floats(layer, image, dst, lambda x: layer.add(along_last_axis, x))
    layer.store_image(result, dst)


class NormalizationLayer(Function):
    """Local response normalization."""

    validate = Validate(local_normalization)
    configure = Configure(local_normalization)


def softmax_of(
    layer: Layer, src: Operand, dst: Operand | None, beta: float = 1.0, axis: int = -1, **options: Unpack[Options]
) -> None:
    source = layer.source("src", src)
    axis, beta, quantization = axis_of(axis, source.info.rank), finite(beta, "beta"), layer.quantization(dst, source)
    if not layer.variant:
        result = layer.add(ops.Softmax(axis, beta, quantization=quantization or spanning(source, 0, 1)), source)
    elif source.data_type.is_quantized:
        logarithms = layer.add(ops.Softmax(axis, beta, log=True), layer.add(ops.Convert(DataType.F32), source))
        result = layer.add(
            ops.Convert(source.data_type, quantization or spanning(source, -255 / 16, 1 / 16)), logarithms
        )
    else:
        result = layer.add(ops.Softmax(axis, beta, log=True), source)
    layer.store(result, dst)


class SoftmaxLayer(Function):
    """`softmax(beta * x)` along `axis`, counted as in NumPy. An empty 8-bit `dst` gets a scale of 1/256."""

    validate = Validate(softmax_of)
    configure = Configure(softmax_of)


class LogSoftmaxLayer(SoftmaxLayer):
    """The logarithm of `SoftmaxLayer`'s result. An empty 8-bit `dst` gets a scale of 1/16."""

    _variant = "log"


def _on_floats(layer: Layer, value: Value, dst: Operand | None, compute: Callable[[Value], Value]) -> Value:
    return layer.in_f32(value, dst, compute) if value.data_type.is_quantized else compute(value)
