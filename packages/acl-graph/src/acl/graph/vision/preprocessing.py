"""Turns photos and camera frames into a network's input, and places in that input back into the frame's."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import numpy.typing as npt

from acl.core import (
    ArgumentError,
    DataLayout,
    DataType,
    DataTypeError,
    Executable,
    NotInstalledError,
    ShapeError,
    TensorInfo,
)
from acl.core.errors import printable
from acl.core.ops.frames import Channel, Framing, PixelFormat, PrepareFrame
from acl.core.types import Array, Shape

from ..graph import TensorSpec
from .host import compile_on_host

if TYPE_CHECKING:
    from PIL import Image

_USUAL_SIZE = 224, 224
_MAX_RESIZED_PIXELS = 2**26
_RGB = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
_GREY = ((0.299, 0.587, 0.114),)


def image_layout(spec: TensorSpec) -> DataLayout:
    """Where the input keeps its one or three channels."""
    if spec.shape is not None and len(spec.shape) == 4:
        for channels in (3, 1):
            if channels in (spec.shape[1], spec.shape[3]):
                return DataLayout.NHWC if spec.shape[3] == channels else DataLayout.NCHW
    raise ShapeError(
        f"input '{printable(spec.name)}' has shape {spec.shape}, which is no batch of images with 1 or 3 channels"
    )


class _Input(NamedTuple):
    batch: int
    height: int
    width: int
    channels: int
    planar: bool


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """Resizes a photo or a frame, and gives `(pixel / 255 - mean) / std`, quantized where the input is.

    With neither `mean` nor `std`, an 8-bit input gets the pixels themselves (minus 128 for int8).
    """

    mean: tuple[float, ...] | None = None  # one value, or one for each channel in the model's order
    std: tuple[float, ...] | None = None
    crop: float | None = None  # the centre's share of the shorter side; None squeezes the whole photo in
    bicubic: bool = False
    bgr: bool = False  # whether the model takes blue first
    size: tuple[int, int] | None = None  # (height, width), where the input leaves them free
    letterbox: bool = False  # keeps the proportions, and centres the whole photo between bars
    fill: int = 114  # the bars' level
    pixel_format: str = "rgb"  # of arrays: "rgb", "bgr" or "nv12"

    def __post_init__(self) -> None:
        for name in "mean", "std", "size":  # compiled passes are found by these, so lists must become tuples
            if (numbers := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(np.ravel(numbers).tolist()))
        if self.size is not None and not (len(self.size) == 2 and all(type(n) is int and n > 0 for n in self.size)):
            raise ArgumentError(f"the size must be a height and a width in whole pixels, not {self.size}")
        if not all(map(math.isfinite, (*(self.mean or ()), *(self.std or ())))) or 0 in (self.std or ()):
            raise ArgumentError(f"the mean and std must be finite and std not 0, but they are {self.mean}, {self.std}")
        if self.crop is not None and not 0.05 <= self.crop <= 1:
            raise ArgumentError(f"the crop must be a share from 0.05 to 1, not {self.crop}")
        if self.crop is not None and self.letterbox:
            raise ArgumentError("a letterbox shows the whole photo, so it cannot go with a crop")
        if self.fill not in range(256):
            raise ArgumentError(f"the fill must be a level from 0 to 255, not {self.fill!r}")
        if self.pixel_format not in list(PixelFormat):
            raise ArgumentError(f"the pixel format must be one of {', '.join(PixelFormat)}, not {self.pixel_format!r}")

    def apply(self, photo: Image.Image | Array, spec: TensorSpec) -> Array:
        """The array for the input `spec`: a batch of one, or of copies if the input's batch is fixed at more.

        `photo` is a PIL image, or a uint8 array in `pixel_format`.
        """
        if not isinstance(photo, np.ndarray):
            return self._apply_to_image(_checked_image(photo), spec)
        if photo.dtype != np.uint8:
            raise DataTypeError(f"a frame must be an array of uint8, not of {photo.dtype}")
        if self.bicubic:
            return self._apply_to_image(self._as_image(photo), spec)
        native_pass, batch = _native_pass(self, photo.shape, spec)
        [values] = native_pass.run([np.ascontiguousarray(photo)])
        if values.dtype != spec.dtype:
            values = spec.quantization.quantize(values, spec.dtype) if spec.quantization else values.astype(spec.dtype)
        return values if batch == 1 else np.repeat(values, batch, axis=0)

    def to_frame(self, points: npt.ArrayLike, photo: Image.Image | Array, spec: TensorSpec) -> Array:
        """Where `points`, in pixels of the input that `apply` made of `photo`, lie in `photo`. None lies outside it.

        The last axis has x and y in turn: one point, the corners of a box, or any number of landmarks.
        """
        given = np.asarray(points, np.float32)
        if given.ndim == 0 or given.shape[-1] % 2:
            raise ShapeError(f"points of shape {given.shape} do not have pairs of x and y along their last axis")
        if isinstance(photo, np.ndarray):
            height, width = PixelFormat(self.pixel_format).frame_size(photo.shape)
        else:
            width, height = _checked_image(photo).size
        rows, columns = self._framings(height, width, self._input(spec))
        placed = np.empty_like(given)
        for first, axis, extent in (0, columns, width), (1, rows, height):
            placed[..., first::2] = (axis.origin + (given[..., first::2] - axis.start) * axis.step).clip(0, extent)
        return placed

    def _input(self, spec: TensorSpec) -> _Input:
        planar = image_layout(spec) is DataLayout.NCHW
        assert spec.shape is not None
        batch, height, width, channels = (spec.shape[axis] for axis in ((0, 2, 3, 1) if planar else range(4)))
        size = height or (self.size or _USUAL_SIZE)[0], width or (self.size or _USUAL_SIZE)[1]
        if self.size not in (None, size):
            raise ShapeError(f"input '{printable(spec.name)}' takes {size} pixels, not {self.size}")
        if size[0] * size[1] * (batch or 1) > _MAX_RESIZED_PIXELS:
            raise ShapeError(f"a batch of {batch or 1} with {size} pixels is beyond the limit of {_MAX_RESIZED_PIXELS}")
        return _Input(batch or 1, *size, channels or 3, planar)

    def _framings(self, height: int, width: int, wanted: _Input) -> list[Framing]:
        """Of the rows and of the columns."""
        sides = (height, wanted.height), (width, wanted.width)
        steps = [extent / size for extent, size in sides]
        if self.crop is not None:
            step = self.crop * min(steps)
            return [Framing(size, 0, size, max(0, extent - step * size) / 2, step) for extent, size in sides]
        counts = [max(1, round(extent / max(steps))) if self.letterbox else size for extent, size in sides]
        return [Framing(size, (size - n) // 2, n, 0, extent / n) for (extent, size), n in zip(sides, counts)]

    def _statistics(self, spec: TensorSpec, channels: int) -> tuple[Array, Array] | None:
        """The mean and std of each channel, or None where the input takes the pixels themselves."""
        if spec.dtype in (np.uint8, np.int8) and self.mean is None and self.std is None:
            return None
        if spec.quantization is None and spec.dtype.kind != "f":
            raise ArgumentError(f"input '{printable(spec.name)}' is plain {spec.dtype}, so it takes no mean or std")
        mean, std = np.array(self.mean or (0,)), np.array(self.std or (1,))
        if not {mean.size, std.size} <= {1, channels}:
            raise ArgumentError(f"the mean {self.mean} and std {self.std} do not fit {channels} channel(s)")
        return np.broadcast_to(mean, channels), np.broadcast_to(std, channels)

    def _apply_to_image(self, photo: Image.Image, spec: TensorSpec) -> Array:
        from PIL.Image import Resampling

        wanted = self._input(spec)
        rows, columns = self._framings(photo.height, photo.width, wanted)
        resized = photo.convert("L" if wanted.channels == 1 else "RGB").resize(
            (columns.shown, rows.shown),
            Resampling.BICUBIC if self.bicubic else Resampling.BILINEAR,
            (columns.origin, rows.origin, photo.width - columns.origin, photo.height - rows.origin),
        )
        bars = [(axis.start, axis.size - axis.start - axis.shown) for axis in (rows, columns)]
        pixels = np.pad(np.atleast_3d(np.asarray(resized)), [*bars, (0, 0)], constant_values=self.fill)
        values = self._normalize(pixels[:, :, ::-1] if self.bgr else pixels, spec)
        return np.repeat((values.transpose(2, 0, 1) if wanted.planar else values)[None], wanted.batch, axis=0)

    def _normalize(self, pixels: Array, spec: TensorSpec) -> Array:
        if (statistics := self._statistics(spec, pixels.shape[2])) is None:
            return (pixels.astype(np.int16) + np.iinfo(spec.dtype).min).astype(spec.dtype)
        real = (pixels / 255 - statistics[0]) / statistics[1]
        return spec.quantization.quantize(real, spec.dtype) if spec.quantization else real.astype(spec.dtype)

    def _as_image(self, frame: Array) -> Image.Image:
        try:
            from PIL import Image
        except ImportError:
            raise NotInstalledError("bicubic resizing needs Pillow: pip install pillow") from None
        size = PixelFormat(self.pixel_format).frame_size(frame.shape)
        whole = TensorSpec("frame", (1, *size, 3), np.dtype(np.uint8))
        return Image.fromarray(Preprocessing(pixel_format=self.pixel_format).apply(frame, whole)[0])


def _checked_image(photo: Image.Image) -> Image.Image:
    if not hasattr(photo, "getbands"):
        raise ArgumentError(f"a photo is a PIL image or a NumPy array, not {type(photo).__name__}")
    return photo


@functools.lru_cache(maxsize=32)
def _native_pass(steps: Preprocessing, shape: Shape, spec: TensorSpec) -> tuple[Executable, int]:
    """What prepares frames of this shape, and the size of the batch."""
    pixel_format, wanted = PixelFormat(steps.pixel_format), steps._input(spec)
    rows, columns = steps._framings(*pixel_format.frame_size(shape), wanted)
    is_8_bit = spec.dtype in (np.uint8, np.int8)
    if (statistics := steps._statistics(spec, wanted.channels)) is None:
        scales, offsets = np.ones(wanted.channels), np.full(wanted.channels, np.iinfo(spec.dtype).min)
    else:
        mean, std = statistics
        scales, offsets = 1 / (255 * std), -mean / std
        if is_8_bit and (quantization := spec.quantization):
            scales, offsets = scales / quantization.scale, offsets / quantization.scale + quantization.zero_point
    mixes = _GREY if wanted.channels == 1 else _RGB[::-1] if steps.bgr else _RGB
    channels = tuple(map(Channel, mixes, scales.tolist(), offsets.tolist()))
    data_type = DataType.of(spec.dtype) if is_8_bit else DataType.F32
    op = PrepareFrame(pixel_format, rows, columns, channels, steps.fill, wanted.planar, data_type)
    return compile_on_host(op, TensorInfo(shape, DataType.U8)), wanted.batch
