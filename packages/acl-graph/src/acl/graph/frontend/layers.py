"""Layers without weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from acl.core import (
    ActivationFunction,
    ActivationInfo,
    DataLayout,
    DataType,
    DimensionRoundingType,
    PaddingMode,
    PadStrideInfo,
    PoolingType,
    QuantizationInfo,
    ShapeError,
    TensorInfo,
    UnsupportedError,
    Value,
    ops,
)
from acl.core.functions.arguments import PairLike, axis_of, expect, margins, member, pair
from acl.core.functions.infos import NormalizationLayerInfo, NormType, PoolingLayerInfo
from acl.core.geometry import checked_extent

from .base import NO_PAD_STRIDE, Branch, Layer, Site


@dataclass(eq=False)
class InputLayer(Layer):
    """Takes a `TensorInfo`, or its parts. None in the shape leaves the batch, the height or the width free."""

    shape: TensorInfo | Sequence[int | None]
    data_type: DataType = DataType.F32
    layout: DataLayout | str = DataLayout.NHWC
    quantization: QuantizationInfo | None = None

    def __post_init__(self) -> None:
        if isinstance(self.shape, TensorInfo):
            info = self.shape
            self.shape, self.data_type = info.shape, info.data_type
            self.layout, self.quantization = info.layout, info.quantization
        if not isinstance(self.shape, Sequence):
            raise ShapeError(f"a shape is a sequence of integers, not {self.shape!r}")
        info = self._example(1, 1)
        self.shape = tuple(None if given is None else extent for given, extent in zip(self.shape, info.shape))
        self.layout = info.layout
        channel_axis = 1 if info.layout is DataLayout.NCHW and info.rank == 4 else -1
        if self.shape and self.shape[channel_axis] is None:
            raise ShapeError(f"shape {self.shape} leaves the channels free, but the weights' shapes follow from them")

    def _example(self, batch: int, side: int) -> TensorInfo:
        """The input, with `side` for each free extent after the batch."""
        assert not isinstance(self.shape, TensorInfo)
        shape = [(side if axis else batch) if extent is None else extent for axis, extent in enumerate(self.shape)]
        return TensorInfo(shape, self.data_type, self.layout, self.quantization)


@dataclass(eq=False)
class OutputLayer(Layer):
    """Makes the latest tensor one of the model's outputs. The stream may go on."""

    def _lower(self, site: Site, source: Value) -> Value:
        return source


@dataclass(eq=False)
class ActivationLayer(Layer):
    activation: ActivationInfo | ActivationFunction | str
    _: KW_ONLY
    output_quantization: QuantizationInfo | None = None

    def _lower(self, site: Site, source: Value) -> Value:
        return site.builder.add(ops.Activation(ActivationInfo.of(self.activation), self.output_quantization), source)


@dataclass(eq=False)
class PoolingLayer(Layer):
    """Takes a `PoolingLayerInfo`, or its parts. Without a size, it pools the whole image to one pixel."""

    pool_type: PoolingLayerInfo | PoolingType | str
    pool_size: PairLike | None = None
    pad_stride_info: PadStrideInfo = NO_PAD_STRIDE
    _: KW_ONLY
    exclude_padding: bool = False  # from an average's divisor
    output_quantization: QuantizationInfo | None = None

    def __post_init__(self) -> None:
        if isinstance(self.pool_type, PoolingLayerInfo):
            vars(self).update(vars(self.pool_type))

    def _lower(self, site: Site, source: Value) -> Value:
        assert not isinstance(self.pool_type, PoolingLayerInfo)
        image, kind = site.to_nhwc(source), member(self.pool_type, PoolingType, "pool_type")
        info = expect(self.pad_stride_info, PadStrideInfo, "pad_stride_info")
        op: ops.Operator
        if self.pool_size is None and info == NO_PAD_STRIDE:
            reduction = ops.ReduceKind.MAX if kind is PoolingType.MAX else ops.ReduceKind.MEAN
            op = ops.Reduce(reduction, (1, 2), quantization=self.output_quantization)
        else:
            op = ops.Pool2D(
                kind,
                pair(image.shape[1:3] if self.pool_size is None else self.pool_size, "pool_size"),
                info.stride,
                info.padding,
                ceil_mode=info.rounding is DimensionRoundingType.CEIL,
                count_padding=kind is PoolingType.AVG and not self.exclude_padding,
                quantization=self.output_quantization,
            )
        return site.from_nhwc(site.builder.add(op, image))


@dataclass(eq=False)
class NormalizationLayer(Layer):
    """Local response normalization across channels."""

    norm_info: NormalizationLayerInfo = field(default_factory=NormalizationLayerInfo)

    def _lower(self, site: Site, source: Value) -> Value:
        info = expect(self.norm_info, NormalizationLayerInfo, "norm_info")
        if member(info.norm_type, NormType, "norm_type") is not NormType.CROSS_MAP:
            raise UnsupportedError("a stream normalizes only across channels")
        size = checked_extent("norm_size", info.norm_size, 1)
        scale = info.alpha / size if info.is_scaled else info.alpha
        op = ops.LocalResponseNorm((size - 1) // 2, size // 2, scale, info.beta, info.kappa)
        return site.from_nhwc(site.builder.add(op, site.to_nhwc(source)))


@dataclass(eq=False)
class SoftmaxLayer(Layer):
    """Over the channels, unless given an axis. An 8-bit output has scale 1/256."""

    beta: float = 1.0
    _: KW_ONLY
    axis: int | None = None

    def _lower(self, site: Site, source: Value) -> Value:
        quantized = source.data_type.is_quantized
        quantization = QuantizationInfo(1 / 256, np.iinfo(source.info.dtype).min) if quantized else None
        op = ops.Softmax(_axis(site, source, self.axis), self.beta, quantization=quantization)
        return site.builder.add(op, source)


@dataclass(eq=False)
class FlattenLayer(Layer):
    """Joins all axes after the batch, in the stream's layout."""

    def _lower(self, site: Site, source: Value) -> Value:
        return site.builder.add(ops.Reshape((*source.shape[:1], math.prod(source.shape[1:]))), source)


@dataclass(eq=False)
class ReshapeLayer(Layer):
    """One extent may be -1, for whatever is left."""

    shape: Sequence[int]

    def _lower(self, site: Site, source: Value) -> Value:
        rest = source.info.size // max(1, -math.prod(self.shape))
        shape = tuple(rest if extent == -1 and list(self.shape).count(-1) == 1 else extent for extent in self.shape)
        return site.builder.add(ops.Reshape(shape), source)


@dataclass(eq=False)
class PermuteLayer(Layer):
    """As `numpy.transpose`. The stream's layout stays as it is."""

    axes: Sequence[int]

    def _lower(self, site: Site, source: Value) -> Value:
        return site.builder.add(ops.Transpose(tuple(self.axes)), source)


@dataclass(eq=False)
class PadLayer(Layer):
    """(before, after) for each axis, as in `numpy.pad`."""

    padding: Sequence[tuple[int, int]]
    value: float = 0
    mode: PaddingMode | str = PaddingMode.CONSTANT

    def _lower(self, site: Site, source: Value) -> Value:
        padding = margins(self.padding, source.info.rank, "padding")
        return site.builder.add(ops.Pad(padding, member(self.mode, PaddingMode, "mode"), self.value), source)


@dataclass(eq=False)
class ResizeLayer(Layer):
    """Scales the height and width, by one factor or two, with "nearest", "linear" or "cubic" interpolation."""

    scale: float | tuple[float, float]
    interpolation: ops.Interpolation | str = ops.Interpolation.LINEAR
    _: KW_ONLY
    align_corners: bool = False

    def _lower(self, site: Site, source: Value) -> Value:
        image = site.to_nhwc(source)
        height, width = np.floor(np.multiply(image.shape[1:3], self.scale)).astype(int).tolist()
        op = ops.Resize(
            (height, width),
            member(self.interpolation, ops.Interpolation, "interpolation"),
            ops.Coordinates.ALIGN_CORNERS if self.align_corners else ops.Coordinates.HALF_PIXEL,
            rounding=ops.NearestRounding.ROUND_PREFER_CEIL,
        )
        return site.from_nhwc(site.builder.add(op, image))


@dataclass(eq=False)
class ChannelShuffleLayer(Layer):
    groups: int

    def _lower(self, site: Site, source: Value) -> Value:
        axis = site.channel_axis(source)
        if source.shape[axis] % checked_extent("groups", self.groups, 1):
            raise ShapeError(f"{source.shape[axis]} channels do not divide into {self.groups} groups")
        order = np.arange(source.shape[axis]).reshape(self.groups, -1).T.ravel()
        return site.builder.add(ops.Take(axis, tuple(order.tolist())), source)


@dataclass(eq=False)
class QuantizationLayer(Layer):
    quantization: QuantizationInfo
    data_type: DataType = DataType.QASYMM8

    def _lower(self, site: Site, source: Value) -> Value:
        return site.builder.add(ops.Convert(self.data_type, self.quantization), source)


@dataclass(eq=False)
class DequantizationLayer(Layer):
    data_type: DataType = DataType.F32

    def _lower(self, site: Site, source: Value) -> Value:
        return site.builder.add(ops.Convert(self.data_type), source)


class Join(Layer):
    """Reads the ends of its branches, as they are when it is added, and not the end of its own stream."""

    branches: tuple[Branch, ...]


class EltwiseLayer(Join):
    """Joins two branches by "add", "sub", "mul", "div", "min", "max" or "squared_difference", with broadcasting."""

    def __init__(
        self,
        left: Branch,
        right: Branch,
        operation: ops.BinaryKind | str = "add",
        *,
        output_quantization: QuantizationInfo | None = None,
        name: str = "",
    ) -> None:
        self.name, self.branches = name, (left, right)
        self.operation = member(operation, ops.BinaryKind, "the operation")
        self.output_quantization = output_quantization

    def _lower(self, site: Site, left: Value, right: Value) -> Value:
        return site.builder.add(ops.Binary(self.operation, quantization=self.output_quantization), left, right)


class ConcatLayer(Join):
    """Joins branches along the channels, unless given an axis. An 8-bit output is quantized as the first by default."""

    def __init__(
        self,
        *branches: Branch,
        axis: int | None = None,
        output_quantization: QuantizationInfo | None = None,
        name: str = "",
    ) -> None:
        self.name, self.branches, self.axis, self.output_quantization = name, branches, axis, output_quantization

    def _lower(self, site: Site, first: Value, *others: Value) -> Value:
        quantization = self.output_quantization or first.info.quantization
        alike = [
            site.builder.add(ops.Convert(first.data_type, quantization), value)
            if quantization is not None and value.info.quantization != quantization
            else value
            for value in (first, *others)
        ]
        return site.builder.add(ops.Concat(_axis(site, first, self.axis)), *alike)


def _axis(site: Site, source: Value, axis: int | None) -> int:
    return site.channel_axis(source) if axis is None else axis_of(axis, source.info.rank)
