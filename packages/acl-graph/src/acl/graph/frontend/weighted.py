"""Layers with weights. Each works out their shapes and types from its input."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from acl.core import (
    ActivationInfo,
    ArgumentError,
    ConvolutionMethod,
    DataType,
    DataTypeError,
    DimensionRoundingType,
    PadStrideInfo,
    QuantizationInfo,
    ShapeError,
    TensorInfo,
    Value,
    ops,
)
from acl.core.functions.arguments import ActivationLike, PairLike, expect, pair
from acl.core.geometry import Pair, checked_extent, span
from acl.core.ir.constant import Constant
from acl.core.types import Array, Shape

from .accessors import Accessor
from .base import NO_PAD_STRIDE, TO_NHWC, Layer, Site

_SMALL = (-0.1, 0.1)
_NEAR_ONE = (0.9, 1.1)


@dataclass(eq=False, kw_only=True)
class _Weighted(Layer):
    activation: ActivationLike = None
    weights_quantization: QuantizationInfo | None = None  # needed for an 8-bit input; per filter if it has several
    output_quantization: QuantizationInfo | None = None  # by default, the input's

    def _epilogue(self) -> dict[str, Any]:
        return {"activation": ActivationInfo.of(self.activation), "quantization": self.output_quantization}

    def _parameters(self, site: Site, source: Value, shape: Shape, filter_axis: int = 0) -> tuple[Value, Value | None]:
        """The weights and the bias."""
        info = self._weights_info(source.info, shape, filter_axis)
        if info.size == 0:
            raise ShapeError(f"its weights, of shape {shape}, would be empty")
        bound = math.sqrt(6 * shape[filter_axis] / info.size)
        weights = site.tensor("weights", info, (-bound, bound))
        if vars(self)["bias"] is None:
            return weights, None
        if info.quantization is None or source.info.quantization is None:
            return weights, site.tensor("bias", info.with_shape([shape[filter_axis]]), _SMALL)
        unit = source.info.quantization.scale * max(info.quantization.scales)
        return weights, site.tensor("bias", TensorInfo([shape[filter_axis]], DataType.S32), _SMALL, unit)

    def _weights_info(self, source: TensorInfo, shape: Shape, filter_axis: int) -> TensorInfo:
        quantization = self.weights_quantization
        if source.data_type.is_quantized != (quantization is not None):
            need = "needs" if quantization is None else "takes no"
            raise DataTypeError(f"its input is {source.data_type.name}, which {need} weights_quantization")
        if quantization is None:
            return TensorInfo(shape, source.data_type)
        zero_points = quantization.zero_points
        signed = quantization.per_channel or source.data_type is DataType.QASYMM8_SIGNED or min(zero_points) < 0
        data_type = DataType.QASYMM8_SIGNED if signed and max(zero_points) < 128 else DataType.QASYMM8
        return TensorInfo(shape, data_type, quantization=quantization.on_axis(filter_axis))


@dataclass(eq=False)
class _Filtering(_Weighted):
    kernel: PairLike
    filters: int
    weights: Accessor = field(repr=False)
    bias: Accessor | None = field(default=None, repr=False)
    conv_info: PadStrideInfo = NO_PAD_STRIDE
    _: KW_ONLY
    dilation: PairLike = 1
    groups: int = 1

    def _filter_bank(self, site: Site, image: Value) -> tuple[Value, Value | None]:
        """OHWI weights, and the bias."""
        channels, spare = divmod(image.shape[3], checked_extent("groups", self.groups, 1))
        if spare:
            raise ShapeError(f"{image.shape[3]} channels do not divide into {self.groups} groups")
        kernel = pair(self.kernel, "the kernel")
        shape = (self.filters, channels, *kernel) if site.is_nchw else (self.filters, *kernel, channels)
        weights, bias = self._parameters(site, image, shape)
        return site.builder.add(TO_NHWC, weights) if site.is_nchw else weights, bias


@dataclass(eq=False)
class ConvolutionLayer(_Filtering):
    """Weights are OHWI in an NHWC stream and OIHW in an NCHW one, where I is the input's channels / groups."""

    def _lower(self, site: Site, source: Value) -> Value:
        image = site.to_nhwc(source)
        weights, bias = self._filter_bank(site, image)
        geometry = _geometry(image, pair(self.kernel, "the kernel"), self.conv_info, self.dilation)
        op = ops.Conv2D(groups=self.groups, **geometry, **self._epilogue())
        if site.method is not ConvolutionMethod.WINOGRAD or op.suits_winograd(image.info, weights.info):
            op = replace(op, method=site.method)
        return site.from_nhwc(site.builder.add(op, image, weights, bias))


@dataclass(eq=False)
class DeconvolutionLayer(_Filtering):
    """A transposed convolution, whose padding crops the output. Weights are laid out as a convolution's."""

    def _lower(self, site: Site, source: Value) -> Value:
        image, info = site.to_nhwc(source), expect(self.conv_info, PadStrideInfo, "conv_info")
        op = ops.ConvTranspose2D(
            stride=info.stride,
            padding=info.padding,
            dilation=pair(self.dilation, "the dilation"),
            groups=self.groups,
            **self._epilogue(),
        )
        return site.from_nhwc(site.builder.add(op, image, *self._filter_bank(site, image)))


@dataclass(eq=False)
class DepthwiseConvolutionLayer(_Weighted):
    """Weights are (kh, kw, C * M) in an NHWC stream and (C * M, kh, kw) in an NCHW one."""

    kernel: PairLike
    weights: Accessor = field(repr=False)
    bias: Accessor | None = field(default=None, repr=False)
    conv_info: PadStrideInfo = NO_PAD_STRIDE
    _: KW_ONLY
    depth_multiplier: int = 1
    dilation: PairLike = 1

    def _lower(self, site: Site, source: Value) -> Value:
        image, kernel = site.to_nhwc(source), pair(self.kernel, "the kernel")
        filters = image.shape[3] * checked_extent("the depth multiplier", self.depth_multiplier, 1)
        if site.is_nchw:
            weights, bias = self._parameters(site, image, (filters, *kernel))
            weights = site.builder.add(ops.Transpose((1, 2, 0)), weights)
        else:
            weights, bias = self._parameters(site, image, (*kernel, filters), filter_axis=2)
        op = ops.DepthwiseConv2D(**_geometry(image, kernel, self.conv_info, self.dilation), **self._epilogue())
        return site.from_nhwc(site.builder.add(op, image, weights, bias))


@dataclass(eq=False)
class FullyConnectedLayer(_Weighted):
    """Flattens all axes after the batch, in the stream's layout. Weights are (outputs, inputs)."""

    outputs: int
    weights: Accessor = field(repr=False)
    bias: Accessor | None = field(default=None, repr=False)

    def _lower(self, site: Site, source: Value) -> Value:
        if source.info.rank > 2:
            source = site.builder.add(ops.Reshape((source.shape[0], math.prod(source.shape[1:]))), source)
        parameters = self._parameters(site, source, (self.outputs, source.shape[site.channel_axis(source)]))
        return site.builder.add(ops.Dense(**self._epilogue()), source, *parameters)


@dataclass(eq=False)
class BatchNormalizationLayer(Layer):
    """`(x - mean) / sqrt(variance + epsilon) * gamma + beta` for each channel of a float input."""

    mean: Accessor = field(repr=False)
    variance: Accessor = field(repr=False)
    gamma: Accessor | None = field(default=None, repr=False)
    beta: Accessor | None = field(default=None, repr=False)
    epsilon: float = 0.001

    def _lower(self, site: Site, source: Value) -> Value:
        if not source.data_type.is_float:
            raise DataTypeError(f"it needs a float input, not {source.data_type.name}")
        per_channel = _per_channel(site, source)
        vector = TensorInfo([per_channel.size])
        usual = {"mean": _SMALL, "variance": _NEAR_ONE, "gamma": _NEAR_ONE, "beta": _SMALL}
        given = {role: site.tensor(role, vector, usual[role]) for role in usual if getattr(self, role) is not None}
        if not {"mean", "variance"} <= given.keys() or not (given["variance"].read() + self.epsilon > 0).all():
            raise ArgumentError("it needs a mean, and a variance that is positive once epsilon is added")

        def coefficient(index: int) -> Value:
            def compute(*arrays: Array) -> Array:
                named = {role: array.astype(np.float64) for role, array in zip(given, arrays)}
                scale = named.get("gamma", 1) / np.sqrt(named["variance"] + self.epsilon)
                terms = named["mean"], scale, named.get("beta", 0 * scale)
                return np.asarray(terms[index], per_channel.dtype).reshape(per_channel.shape)

            recipe = ("batch normalization", index, list(given), self.epsilon, per_channel)
            sources = [value.constant for value in given.values() if value.constant]
            return Value(self.name, per_channel, Constant.derive(recipe, sources, compute))

        for index, kind in enumerate((ops.BinaryKind.SUB, ops.BinaryKind.MUL, ops.BinaryKind.ADD)):
            source = site.builder.add(ops.Binary(kind), source, coefficient(index))
        return source


@dataclass(eq=False)
class PReluLayer(Layer):
    """`x if x > 0 else alpha * x`, with one alpha for each channel."""

    alpha: Accessor = field(repr=False)
    _: KW_ONLY
    alpha_quantization: QuantizationInfo | None = None
    output_quantization: QuantizationInfo | None = None

    def _lower(self, site: Site, source: Value) -> Value:
        shape = _per_channel(site, source).shape
        info = TensorInfo(shape[:1], source.data_type, quantization=self.alpha_quantization)
        alpha = site.builder.add(ops.Reshape(shape), site.tensor("alpha", info, (0.1, 0.4)))
        return site.builder.add(ops.Binary(ops.BinaryKind.PRELU, quantization=self.output_quantization), source, alpha)


def _per_channel(site: Site, source: Value) -> TensorInfo:
    """One element for each channel, shaped to broadcast over `source`."""
    channels, *after = source.shape[site.channel_axis(source) :]
    return source.info.with_shape([channels, *[1] * len(after)])


def _geometry(image: Value, kernel: Pair, info: PadStrideInfo, dilation: PairLike) -> dict[str, Any]:
    dilation, padding = pair(dilation, "the dilation"), list(expect(info, PadStrideInfo, "conv_info").padding)
    if info.rounding is DimensionRoundingType.CEIL:
        for axis, (before, after) in enumerate(padding):
            slack = image.shape[1 + axis] + before + after - span(kernel[axis], dilation[axis])
            padding[axis] = before, after + -slack % info.stride[axis]
    return {"stride": info.stride, "padding": tuple(padding), "dilation": dilation}
