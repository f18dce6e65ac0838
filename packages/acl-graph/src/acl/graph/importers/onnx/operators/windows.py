"""The attributes that convolutions and pools share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

from acl.core import ModelError, ShapeError, UnsupportedError, Value
from acl.core.geometry import Padding, Pair, checked_extent, same_padding

from ...emitter import Emitter
from ...operands import Ints, require_choice, require_least_rank, require_length


class Axis(NamedTuple):
    """How a window slides along one axis. The default leaves the axis as it is."""

    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    padding: Pair = (0, 0)


class Geometry(TypedDict):
    stride: Pair
    dilation: Pair
    padding: Padding


def window_axes(x: Value, kernel: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str) -> list[Axis]:
    """One entry for each spatial axis of `x`, with automatic padding made explicit."""
    require_least_rank(x, 3)
    return axes_over(x.shape[2:], kernel, strides, dilations, pads, auto_pad)


def axes_over(sizes: Ints, kernel: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str) -> list[Axis]:
    rank = len(sizes)
    strides, dilations, pads = strides or (1,) * rank, dilations or (1,) * rank, pads or (0,) * 2 * rank
    for name, values in (("kernel_shape", kernel), ("strides", strides), ("dilations", dilations)):
        require_length(values, rank, f"for an image of {sizes}, {name}")
        for value in values:
            checked_extent(name, value, 1)
    require_length(pads, 2 * rank, f"for an image of {sizes}, pads")
    require_choice("auto_pad", auto_pad or "NOTSET", ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
    padding = list(zip(pads[:rank], pads[rank:]))
    if auto_pad == "VALID" and any(pads):
        raise ModelError(f"auto_pad=VALID contradicts pads={pads}")
    if auto_pad.startswith("SAME"):
        padding = list(map(same_padding, sizes, kernel, strides, dilations))
    if auto_pad == "SAME_LOWER":
        padding = [(after, before) for before, after in padding]
    return list(map(Axis, kernel, strides, dilations, padding))


def kernel_of(x: Value, weights: Value, kernel_shape: Ints) -> Ints:
    require_least_rank(x, 3)
    if x.info.rank > 5:
        raise UnsupportedError(f"convolutions are 1-D, 2-D or 3-D, but input {x.shape} needs a {x.info.rank - 2}-D one")
    if weights.info.rank != x.info.rank:
        raise ShapeError(f"weights {weights.shape} do not fit input {x.shape}")
    if kernel_shape and kernel_shape != weights.shape[2:]:
        raise ModelError(f"kernel_shape {kernel_shape[:4]} contradicts weights {weights.shape}")
    return weights.shape[2:]


def as_plane(axes: list[Axis]) -> tuple[Axis, Axis]:
    """(height, width). A 1-D signal is an image of one row."""
    return axes[0] if len(axes) == 2 else Axis(), axes[-1]


def geometry(height: Axis, width: Axis) -> Geometry:
    return {
        "stride": (height.stride, width.stride),
        "dilation": (height.dilation, width.dilation),
        "padding": (height.padding, width.padding),
    }


def volume_geometry(axes: list[Axis]) -> dict[str, Any]:
    return {name: tuple(getattr(axis, name) for axis in axes) for name in ("stride", "dilation", "padding")}


def with_height(emit: Emitter, x: Value) -> Value:
    return emit.reshape(x, (*x.shape[:2], 1, x.shape[2])) if x.info.rank == 3 else x


def on_image(emit: Emitter, x: Value, transform: Callable[[Value], Value]) -> Value:
    """Applies an operator on NHWC images to an NCHW or NCW tensor, or one on NDHWC volumes to an NCDHW tensor."""
    result = emit.channels_first(transform(emit.channels_last(with_height(emit, x))))
    return emit.reshape(result, (*result.shape[:2], result.shape[3])) if x.info.rank == 3 else result
