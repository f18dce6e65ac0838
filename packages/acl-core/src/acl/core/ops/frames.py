"""The operator that turns a camera's frame into a network's input."""

from __future__ import annotations

import enum
from typing import NamedTuple

import numpy as np

from ..errors import ArgumentError, DataTypeError, ShapeError
from ..types import Array, DataType, Shape, TensorInfo
from .base import CoreOperator
from .declaring import operator_fields

# BT.601 in video range: red, green and blue from Y, U and V less their zeros.
_RGB_OF_YUV = (1.164, 0, 1.596), (1.164, -0.391, -0.813), (1.164, 2.018, 0)
_YUV_ZEROS = 16, 128, 128


class PixelFormat(enum.StrEnum):
    RGB = "rgb"
    BGR = "bgr"
    NV12 = "nv12"  # the rows of Y, and then half as many of U and V in pairs

    def frame_size(self, shape: Shape) -> tuple[int, int]:
        """The height and width of the picture in an array of this shape."""
        if self is PixelFormat.NV12:
            if len(shape) != 2 or shape[0] % 3 or shape[1] % 2 or 0 in shape:
                raise ShapeError(f"an NV12 frame has shape (height * 3 / 2, width) with even sides, not {shape}")
            return shape[0] // 3 * 2, shape[1]
        if len(shape) != 3 or shape[2] != 3 or 0 in shape:
            raise ShapeError(f"a frame in {self.name} has shape (height, width, 3), not {shape}")
        return shape[0], shape[1]


class Framing(NamedTuple):
    """Along one axis: `shown` of the output's `size` pixels, from `start` on, show the frame from `origin` on."""

    size: int
    start: int
    shown: int
    origin: float
    step: float  # the frame's pixels for each of the output's

    def taps(self, extent: int) -> tuple[Array, Array]:
        """For each shown pixel, the last of the frame's `extent` at or before its centre, and the next one's share."""
        places = np.clip(self.origin + (np.arange(self.shown) + 0.5) * self.step - 0.5, 0, extent - 1)
        before = places.astype(np.int32)
        return before, (places - before).astype(np.float32)


class Channel(NamedTuple):
    """An output channel is `level * scale + offset`, where the level is a mix of red, green and blue from 0 to 255."""

    mix: tuple[float, float, float]
    scale: float = 1.0
    offset: float = 0.0


@operator_fields()
class PrepareFrame(CoreOperator):
    """Samples a U8 frame bilinearly, converts its colours and normalizes them, into an image batch of one.

    Pixels that show nothing of the frame have the level `fill`. An 8-bit output is rounded and clamped.
    """

    pixel_format: PixelFormat
    rows: Framing
    columns: Framing
    channels: tuple[Channel, ...]
    fill: float = 0.0
    planar: bool = False  # NCHW in place of NHWC
    data_type: DataType = DataType.F32

    is_heavy = False

    def mixes(self) -> Array:
        """A row for each channel: the weights of a pixel's three stored numbers in its level, and what is added."""
        weights = np.array([channel.mix for channel in self.channels], np.float64)
        if self.pixel_format is PixelFormat.NV12:
            weights = weights @ _RGB_OF_YUV
            return np.column_stack([weights, -weights @ _YUV_ZEROS])
        stored = weights[:, ::-1] if self.pixel_format is PixelFormat.BGR else weights
        return np.column_stack([stored, np.zeros(len(weights))])

    def _infer(self, frame: TensorInfo) -> TensorInfo:
        if frame.data_type is not DataType.U8:
            raise DataTypeError(f"a frame must be U8, not {frame.data_type.name}")
        if self.data_type not in (DataType.F32, DataType.U8, DataType.S8):
            raise DataTypeError(f"a prepared frame is F32, U8 or S8, not {self.data_type.name}")
        self.pixel_format.frame_size(frame.shape)
        for axis in self.rows, self.columns:
            if not (0 <= axis.start < axis.start + axis.shown <= axis.size and np.isfinite(axis.origin + axis.step)):
                raise ArgumentError(f"{axis} does not show a part of the frame within the output")
        if not self.channels:
            raise ArgumentError("a prepared frame needs a channel")
        pixels, count = (self.rows.size, self.columns.size), len(self.channels)
        return TensorInfo((1, count, *pixels) if self.planar else (1, *pixels, count), self.data_type)
