"""Strides, padding and sliding-window arithmetic."""

from __future__ import annotations

import enum
import operator
from dataclasses import dataclass

from . import limits
from .errors import ArgumentError, ShapeError
from .sizes import Size, larger, smaller

Pair = tuple[int, int]  # (height, width), or (before, after) on one axis
Padding = tuple[Pair, Pair]  # ((top, bottom), (left, right))
NO_PADDING: Padding = ((0, 0), (0, 0))


class DimensionRoundingType(enum.Enum):
    """Whether a last window that overhangs the padded input gives an output."""

    FLOOR = "floor"
    CEIL = "ceil"


@dataclass(frozen=True, init=False)
class PadStrideInfo:
    """Strides and padding in the Compute Library's order: x before y.

    `pad_x` and `pad_y` pad both sides alike; `pad_left`, `pad_right`, `pad_top` and `pad_bottom` override one side.
    """

    stride_x: int
    stride_y: int
    pad_left: int
    pad_right: int
    pad_top: int
    pad_bottom: int
    rounding: DimensionRoundingType

    def __init__(
        self,
        stride_x: int = 1,
        stride_y: int = 1,
        pad_x: int = 0,
        pad_y: int = 0,
        *,
        pad_left: int | None = None,
        pad_right: int | None = None,
        pad_top: int | None = None,
        pad_bottom: int | None = None,
        rounding: DimensionRoundingType = DimensionRoundingType.FLOOR,
    ) -> None:
        for name, value, default, least in (
            ("stride_x", stride_x, 1, 1),
            ("stride_y", stride_y, 1, 1),
            ("pad_left", pad_left, pad_x, 0),
            ("pad_right", pad_right, pad_x, 0),
            ("pad_top", pad_top, pad_y, 0),
            ("pad_bottom", pad_bottom, pad_y, 0),
        ):
            object.__setattr__(self, name, checked_extent(name, default if value is None else value, least))
        if not isinstance(rounding, DimensionRoundingType):
            raise ArgumentError(f"rounding must be a DimensionRoundingType, not {rounding!r}")
        object.__setattr__(self, "rounding", rounding)

    @property
    def stride(self) -> Pair:
        """(height, width)."""
        return self.stride_y, self.stride_x

    @property
    def padding(self) -> Padding:
        """((top, bottom), (left, right))."""
        return (self.pad_top, self.pad_bottom), (self.pad_left, self.pad_right)


def checked_extent(name: str, value: int, least: int) -> int:
    try:
        extent = value if type(value) is Size else operator.index(value)  # type: ignore[comparison-overlap]
    except TypeError:
        raise ArgumentError(f"{name} must be an integer, not {value!r}") from None
    if not least <= extent <= limits.MAX_WINDOW_EXTENT:
        raise ArgumentError(f"{name} must be between {least} and {limits.MAX_WINDOW_EXTENT}, not {extent}")
    return extent


def ceil_div(count: int, divisor: int) -> int:
    return (count + divisor - 1) // divisor


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def span(kernel: int, dilation: int) -> int:
    """How many input pixels a dilated kernel reaches across."""
    return dilation * (kernel - 1) + 1


def same_padding(size: int, kernel: int, stride: int, dilation: int = 1) -> Pair:
    """The padding that gives ceil(size / stride) outputs. The odd pixel goes after."""
    checked_extent("a stride", stride, 1)
    total = larger(0, (ceil_div(size, stride) - 1) * stride + span(kernel, dilation) - size)
    return total // 2, total - total // 2


def overhang(size: int, kernel: int, padding: Pair = (0, 0), dilation: int = 1) -> int:
    """By how many pixels a window is larger than the whole padded axis."""
    return max(0, span(kernel, dilation) - size - sum(padding))


def window_count(size: int, kernel: int, stride: int, padding: Pair, dilation: int, ceil_mode: bool = False) -> int:
    """The outputs along one axis. In ceil mode, a last window that would start beyond the input is dropped."""
    slack = size + sum(padding) - span(kernel, dilation)
    count = (ceil_div(slack, stride) if ceil_mode else slack // stride) + 1
    if ceil_mode and padding[1] + stride > span(kernel, dilation):  # else no window can start that late
        count = larger(count - 1, smaller(count, ceil_div(size + padding[0], stride)))
    if count < 1 or size < 1:
        raise ShapeError(f"a window of {span(kernel, dilation)} pixels does not fit {size} pixels padded by {padding}")
    return count
