"""Convolutions of NDHWC volumes, and their form on images: depth joins the batch, and its taps the channels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import limits
from ..activation import IDENTITY
from ..errors import ArgumentError, ShapeError
from ..geometry import Pair, ceil_div, checked_extent, span, window_count
from ..sizes import index_range, larger, smaller, surely_equal
from ..types import DataType, Shape, TensorInfo
from .base import Builder, V, require_rank
from .declaring import operator_fields
from .elementwise import Binary, BinaryKind
from .linear import Conv2D, DepthwiseConv2D, Weighted, check_groups
from .movement import Broadcast, Concat, Pad, Reinterpret, Reshape, Slice, Take, Transpose
from .transposed import ConvTranspose2D


@operator_fields(kw_only=True)
class ConvolvingVolumes(Weighted):
    """Weights are (O, kd, kh, kw, I / groups). The geometry lists depth, height and width."""

    stride: tuple[int, ...] = (1, 1, 1)
    padding: tuple[Pair, ...] = ((0, 0), (0, 0), (0, 0))
    dilation: tuple[int, ...] = (1, 1, 1)
    groups: int = 1

    def _check(self, source: TensorInfo, weights: TensorInfo, least_padding: int) -> None:
        require_rank(source, 5, "the input")
        require_rank(weights, 5, "the weights")
        if not len(self.stride) == len(self.padding) == len(self.dilation) == 3:
            raise ArgumentError("a volume needs three strides, dilations and pairs of padding")
        image, filters = (TensorInfo((each.shape[0], *each.shape[2:])) for each in (source, weights))
        check_groups(image, filters, self.groups)
        for stride, dilation, sides in zip(self.stride, self.dilation, self.padding):
            checked_extent("a stride", stride, 1)
            checked_extent("a dilation", dilation, 1)
            for side in sides:
                checked_extent("padding", side, least_padding)

    @property
    def _planar(self) -> dict[str, Any]:
        """The fields of the same operator on images."""
        geometry = {"stride": self.stride[1:], "padding": self.padding[1:], "dilation": self.dilation[1:]}
        return {**geometry, "activation": self.activation, "quantization": self.quantization}


class Conv3D(ConvolvingVolumes):
    """As `Conv2D`, with a third axis."""

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        self._check(source, weights, 0)
        sizes = map(window_count, source.shape[1:4], weights.shape[1:4], self.stride, self.padding, self.dilation)
        return source.shape[0], *sizes, weights.shape[0]

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V]:
        source, weights, bias, residual = inputs
        assert source is not None
        assert weights is not None
        batch, count, *plane = shape = self._output_shape(source.info, weights.info)
        if weights.info.shape[2:4] == self.stride[1:] == (1, 1) and self.padding[1:] == ((0, 0), (0, 0)):
            return [builder.add(Reshape(shape), self._along_depth(builder, source, weights, bias, residual))]
        step, filters = self.stride[0], shape[4]
        starts = [tap * self.dilation[0] - self.padding[0][0] for tap in range(weights.info.shape[1])]
        taps = [tap for tap, start in enumerate(starts) if _overlap(source, start, step, count)] or [0]
        result = residual and builder.add(Reshape((batch * count, *plane)), residual)
        if self.groups > 1 and weights.info.shape[4] == 1 and source.info.data_type is DataType.F32:
            for tap in taps:  # depthwise kernels beat those for many small groups
                op = DepthwiseConv2D(**self._planar).changed(
                    activation=self.activation if tap == taps[-1] else IDENTITY
                )
                own = builder.add(Reshape((filters, *weights.info.shape[2:4])), builder.add(Take(1, (tap,)), weights))
                images = _stacked_planes(builder, source, [starts[tap]], step, count, 1)
                result = builder.add(op, images, builder.add(Transpose((1, 2, 0)), own), bias, result)
                bias = None
        else:
            images = _stacked_planes(builder, source, [starts[tap] for tap in taps], step, count, self.groups)
            stacked = _stacked_taps(builder, weights, taps)
            result = builder.add(Conv2D(groups=self.groups, **self._planar), images, stacked, bias, result)
        return [builder.add(Reshape(shape), result)]

    def _along_depth(self, builder: Builder[V], source: V, weights: V, bias: V | None, residual: V | None) -> V:
        """Where taps mix no pixels, a plane is one row of an image, and nothing need be copied."""

        def as_rows(x: V) -> V:
            batch, depth, height, width, channels = x.info.shape
            return builder.add(Reshape((batch, depth, height * width, channels)), x)

        fields: dict[str, Any] = self._planar | {"stride": (self.stride[0], 1), "dilation": (self.dilation[0], 1)}
        fields["padding"] = self.padding[0], (0, 0)
        op: Weighted = Conv2D(groups=self.groups, **fields)
        filters = as_rows(weights)
        if self.groups > 1 and weights.info.shape[4] == 1:
            op = DepthwiseConv2D(**fields)
            filters = builder.add(Transpose((1, 2, 0)), builder.add(Reshape(filters.info.shape[:3]), filters))
        return builder.add(op, as_rows(source), filters, bias, residual and as_rows(residual))


class ConvTranspose3D(ConvolvingVolumes):
    """As `ConvTranspose2D`, with a third axis."""

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return math.prod(inputs[0].shape[:-1]) * inputs[1].size

    def _output_shape(self, source: TensorInfo, weights: TensorInfo) -> Shape:
        self._check(source, weights, -limits.MAX_WINDOW_EXTENT)
        axes = zip(source.shape[1:4], weights.shape[1:4], self.stride, self.padding, self.dilation)
        sizes = [(size - 1) * step + span(kernel, gap) - sum(sides) for size, kernel, step, sides, gap in axes]
        if any(size < 1 for size in (*sizes, *source.shape[1:4])):
            raise ShapeError(f"input {source.shape} (NDHWC) with padding {self.padding} leaves no output")
        return source.shape[0], *sizes, weights.shape[0]

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V]:
        """The planes of each phase of the depth's stride come from that phase's taps."""
        source, weights, bias, residual = inputs
        assert source is not None
        assert weights is not None
        if residual is not None:
            sums = builder.add(self.changed(activation=IDENTITY), source, weights, bias)
            return [builder.add(Binary(BinaryKind.ADD, self.activation), sums, residual)]
        batch, depth, *plane = shape = self._output_shape(source.info, weights.info)
        step = self.stride[0] if depth >= self.stride[0] else int(depth)
        op, count, phases = ConvTranspose2D(groups=self.groups, **self._planar), ceil_div(depth, step), []
        for phase in range(step):
            shifts = (phase + self.padding[0][0] - tap * self.dilation[0] for tap in range(weights.info.shape[1]))
            starts = {tap: shift // self.stride[0] for tap, shift in enumerate(shifts) if shift % self.stride[0] == 0}
            starts = starts or {0: -count}  # no tap reaches these planes, so they get those of zeros
            images = _stacked_planes(builder, source, list(starts.values()), 1, count, self.groups)
            result = builder.add(op, images, _stacked_taps(builder, weights, list(starts)), bias)
            phases.append(builder.add(Reshape((batch * count, math.prod(plane))), result))
        result = builder.add(Concat(1), *phases) if step > 1 else phases[0]
        result = builder.add(Reshape((batch, count * step, *plane)), result)
        if not surely_equal(count * step, depth):
            result = builder.add(Slice(tuple(index_range(0, size) for size in shape)), result)
        return [result]


def _overlap(source: V, start: int, step: int, count: int) -> Pair | None:
    """Which of `count` planes, `step` apart from `start` on, lie in the volume: the first one and the end."""
    first, end = larger(0, -(start // step)), smaller(count, (source.info.shape[1] - 1 - start) // step + 1)
    return (first, end) if first < end else None


def _stacked_planes(builder: Builder[V], source: V, starts: Sequence[int], step: int, count: int, groups: int) -> V:
    """(batch * count) images. In each group's channels, image `i` has the planes `start + i * step`, or zeros."""
    batch, depth, height, width, channels = source.info.shape
    rest, scales = (height * width * groups, channels // groups), source.info.quantization
    volume, pieces = builder.add(Reshape((batch, depth, *rest)), source), []
    for start in starts:
        if (overlap := _overlap(source, start, step, count)) is None:
            zero = builder.constant(np.array(scales.zero_point if scales else 0, source.info.dtype), scales)
            pieces.append(builder.add(Broadcast((batch, count, *rest)), zero))
            continue
        piece, (first, end) = volume, overlap
        if not surely_equal(end - first, depth):
            planes = index_range(start + first * step, start + (end - 1) * step + 1, step)
            piece = builder.add(Slice((index_range(0, batch), planes, *(index_range(0, n) for n in rest))), piece)
        if not surely_equal(end - first, count):
            piece = builder.add(Pad(((0, 0), (first, count - end), (0, 0), (0, 0))), piece)
        pieces.append(piece)
    joined = builder.add(Concat(3), *pieces) if len(pieces) > 1 else pieces[0]
    return builder.add(Reshape((batch * count, height, width, len(starts) * channels)), joined)


def _stacked_taps(builder: Builder[V], weights: V, taps: Sequence[int]) -> V:
    info = weights.info
    filters, depth, height, width, channels = info.shape
    for op in (
        *[Reinterpret(DataType.of(info.dtype))] * info.data_type.is_quantized,
        *[Take(1, tuple(taps))] * (len(taps) < depth),
        Transpose((0, 2, 3, 1, 4)),
        Reshape((filters, height, width, len(taps) * channels)),
        *[Reinterpret(info.data_type, info.quantization)] * info.data_type.is_quantized,
    ):
        weights = builder.add(op, weights)
    return weights
