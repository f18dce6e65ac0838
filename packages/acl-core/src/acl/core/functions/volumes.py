"""Convolution and pooling of NDHWC volumes. Sizes, strides and padding list the depth, the height and the width."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from .. import ops
from ..activation import ActivationInfo
from ..errors import ArgumentError, ShapeError
from ..geometry import DimensionRoundingType, checked_extent, span
from ..ir.program import Value
from ..ops import PoolingType
from ..ops.base import require_real
from ..types import DataLayout
from .arguments import ActivationLike, PairLike, expect, margins, member, several
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options
from .pooling import Pooled, root_mean_square
from .terms import Term


@dataclass(frozen=True)
class Conv3dInfo:
    """One number stands for all three axes. An axis's padding is one number, or (before, after)."""

    stride: int | Sequence[int] = 1
    padding: int | Sequence[PairLike] = 0
    act_info: ActivationLike = None
    dilation: int | Sequence[int] = 1
    round_type: DimensionRoundingType | str = DimensionRoundingType.FLOOR


@dataclass(frozen=True)
class Pooling3dLayerInfo:
    """As in `Conv3dInfo`. Without a size it pools the whole volume."""

    pool_type: PoolingType | str
    pool_size: int | Sequence[int] | None = None
    stride: int | Sequence[int] = 1
    padding: int | Sequence[PairLike] = 0
    exclude_padding: bool = False
    round_type: DimensionRoundingType | str = DimensionRoundingType.FLOOR


_PLAIN = Conv3dInfo()


def volume_convolution(
    layer: Layer,
    src: Operand,
    weights: Operand,
    bias: Operand | None,
    dst: Operand | None,
    conv_info: Conv3dInfo = _PLAIN,
    **options: Unpack[Options],
) -> None:
    volume, filters = _volume(layer, src), layer.parameter("weights", weights)
    if filters.info.rank != 5 or filters.shape[3] != volume.shape[4]:
        raise ShapeError(f"the weights must be (kd, kh, kw, {volume.shape[4]}, outputs), not {filters.shape}")
    stride = _three(expect(conv_info, Conv3dInfo, "conv_info").stride, "stride")
    dilation, padding = _three(conv_info.dilation, "dilation"), list(margins(conv_info.padding, 3, "padding"))
    if _rounds_up(conv_info.round_type):
        for axis, (before, after) in enumerate(padding):
            slack = volume.shape[1 + axis] + before + after - span(filters.shape[axis], dilation[axis])
            padding[axis] = before, after + -slack % stride[axis]
    op = ops.Conv3D(
        stride=stride,
        padding=tuple(padding),
        dilation=dilation,
        activation=ActivationInfo.of(conv_info.act_info),
        quantization=layer.quantization(dst, volume),
    )
    filters = layer.add(ops.Transpose((4, 0, 1, 2, 3)), filters)
    layer.store(layer.add(op, volume, filters, layer.optional("bias", bias)), dst)


class Conv3D(Function):
    """A convolution of (batch, depth, height, width, channels), with weights (kd, kh, kw, inputs, outputs)."""

    validate = Validate(volume_convolution)
    configure = Configure(volume_convolution)


def volume_pooling(
    layer: Layer, src: Operand, dst: Operand | None, pool_info: Pooling3dLayerInfo, **options: Unpack[Options]
) -> None:
    volume = _volume(layer, src)
    require_real(volume.info, "src")
    kind = Pooled.of(expect(pool_info, Pooling3dLayerInfo, "pool_info").pool_type)
    kernel = _three(volume.shape[1:4] if pool_info.pool_size is None else pool_info.pool_size, "pool_size")
    stride, padding = _three(pool_info.stride, "stride"), margins(pool_info.padding, 3, "padding")
    planar = ops.Pool2D(
        kind.by,
        (kernel[1], kernel[2]),
        (stride[1], stride[2]),
        (padding[1], padding[2]),
        ceil_mode=_rounds_up(pool_info.round_type),
        count_padding=kind is not Pooled.MAX and not pool_info.exclude_padding,
    )
    in_depth = planar.changed(kernel=(kernel[0], 1), stride=(stride[0], 1), padding=(padding[0], (0, 0)))

    def pooled(values: Value) -> Value:
        batch, depth, *image = values.shape
        planes = Term(layer, values).reshaped(batch * depth, *image).through(planar)
        _, height, width, channels = planes.shape
        result = planes.reshaped(batch, depth, height * width, channels).through(in_depth)
        return result.reshaped(batch, result.shape[1], height, width, channels).value

    if kind is Pooled.MAX:
        layer.store(pooled(volume), dst)
    else:  # in F32, so that a mean of means is rounded once
        real = Term.real(layer, volume)
        result = pooled(real.value) if kind is Pooled.AVG else root_mean_square(real, pooled)
        layer.store(layer.like(result, volume, dst), dst)


class Pooling3dLayer(Function):
    """`PoolingLayer` for (batch, depth, height, width, channels)."""

    validate = Validate(volume_pooling)
    configure = Configure(volume_pooling)


def _volume(layer: Layer, src: Operand) -> Value:
    volume = layer.source("src", src)
    if volume.info.rank != 5:
        raise ShapeError(f"src must have 5 axes in NDHWC order, not {volume.shape}")
    if layer.layout is DataLayout.NCHW:
        raise ArgumentError("a volume has its channels last, but the layout of src is NCHW")
    return volume


def _three(value: object, name: str) -> tuple[int, ...]:
    return tuple(several(value, name, lambda size, name: checked_extent(name, size, 1), 3))


def _rounds_up(rounding: DimensionRoundingType | str) -> bool:
    return member(rounding, DimensionRoundingType, "round_type") is DimensionRoundingType.CEIL
