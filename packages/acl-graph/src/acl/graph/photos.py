"""Reads photos as people have them, and turns them into a network's input. Needs Pillow."""

from __future__ import annotations

import io
import math
import os
import warnings
from dataclasses import dataclass

import numpy as np

from acl.core import ArgumentError, DataLayout, FileError, MissingFileError, NotInstalledError, ShapeError
from acl.core.errors import printable
from acl.core.types import Array

from .graph import TensorSpec

try:
    from PIL import Image, ImageOps, UnidentifiedImageError
except ImportError:
    raise NotInstalledError("reading photos needs Pillow: pip install pillow") from None

__all__ = ["Preprocessing", "image_layout", "read_photo"]

_USUAL_SIDE = 224
_MAX_RESIZED_PIXELS = 2**26


def read_photo(path: str | os.PathLike[str]) -> Image.Image:
    """The photo as a viewer shows it: upright, in 8-bit RGB, and on white where it is transparent."""
    name = f"the photo '{printable(os.fspath(path))}'"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:  # such as those about odd EXIF data
            return _to_rgb(ImageOps.exif_transpose(image), image.format)
    except FileNotFoundError:
        raise MissingFileError(f"{name} does not exist") from None
    except UnidentifiedImageError:
        raise FileError(f"{name} is not an image that Pillow reads, such as JPEG, PNG, WebP or TIFF") from None
    except Exception as error:  # Pillow's decoders report damage with many types
        raise FileError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _white(levels: Array, file_format: str | None) -> int:
    """Floats run to 1 and 16 bits to 65535. But a 32-bit TIFF often holds the levels of an 8-bit photo."""
    if levels.dtype.kind == "f":
        return 255 if levels.max() > 1 and np.array_equal(levels, np.rint(levels)) else 1
    return 255 if file_format == "TIFF" and levels.itemsize == 4 and levels.max() <= 255 else 65535


def _to_rgb(image: Image.Image, file_format: str | None) -> Image.Image:
    profile = image.info.get("icc_profile") or b""
    if image.mode == "F" or image.mode.startswith("I"):  # Pillow's own conversion clips these to 255
        levels = np.asarray(image)
        white = _white(levels, file_format)
        if not 0 <= levels.min() <= levels.max() <= white:
            raise ValueError(f"its levels run from {levels.min()} to {levels.max()}, not within 0 to {white}")
        image = Image.fromarray(np.rint(levels * (255 / white)).astype(np.uint8))
    elif image.mode == "CMYK" and profile[16:20] == b"CMYK":  # a converted photo may have kept its RGB profile
        from PIL import ImageCms

        inks, screen = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def image_layout(spec: TensorSpec) -> DataLayout:
    """Where the input keeps its one or three channels."""
    if spec.shape is not None and len(spec.shape) == 4:
        for channels in (3, 1):
            if channels in (spec.shape[1], spec.shape[3]):
                return DataLayout.NHWC if spec.shape[3] == channels else DataLayout.NCHW
    raise ShapeError(
        f"input '{printable(spec.name)}' has shape {spec.shape}, which is no batch of images with 1 or 3 channels"
    )


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """Resizes a photo, and gives `(pixel / 255 - mean) / std`, quantized where the input is.

    With neither `mean` nor `std`, an 8-bit input gets the pixels themselves (minus 128 for int8).
    """

    mean: tuple[float, ...] | None = None  # one value, or one for each channel in the model's order
    std: tuple[float, ...] | None = None
    crop: float | None = None  # the centre's share of the shorter side; None squeezes the whole photo in
    bicubic: bool = False
    bgr: bool = False
    size: tuple[int, int] | None = None  # (height, width), where the input leaves them free

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (*(self.mean or ()), *(self.std or ())))) or 0 in (self.std or ()):
            raise ArgumentError(f"the mean and std must be finite and std not 0, but they are {self.mean}, {self.std}")
        if self.crop is not None and not 0.05 <= self.crop <= 1:
            raise ArgumentError(f"the crop must be a share from 0.05 to 1, not {self.crop}")

    def apply(self, photo: Image.Image, spec: TensorSpec) -> Array:
        """The array for the input `spec`: a batch of one, or of copies if the input's batch is fixed at more."""
        planar = image_layout(spec) is DataLayout.NCHW
        assert spec.shape is not None
        batch, height, width, channels = (spec.shape[axis] for axis in ((0, 2, 3, 1) if planar else range(4)))
        size = height or (self.size or [_USUAL_SIDE])[0], width or (self.size or [_USUAL_SIDE])[-1]
        if self.size not in (None, size):
            raise ShapeError(f"input '{printable(spec.name)}' takes {size} pixels, not {self.size}")
        if size[0] * size[1] * (batch or 1) > _MAX_RESIZED_PIXELS:
            raise ShapeError(f"a batch of {batch or 1} with {size} pixels is beyond the limit of {_MAX_RESIZED_PIXELS}")
        pixels = np.asarray(self._resize(photo.convert("L" if channels == 1 else "RGB"), *size)).reshape(*size, -1)
        values = self._normalize(pixels[:, :, ::-1] if self.bgr else pixels, spec)
        return np.repeat((values.transpose(2, 0, 1) if planar else values)[None], batch or 1, axis=0)

    def _resize(self, photo: Image.Image, height: int, width: int) -> Image.Image:
        method = Image.Resampling.BICUBIC if self.bicubic else Image.Resampling.BILINEAR
        if self.crop is None:
            return photo.resize((width, height), method)
        step = self.crop * min(photo.width / width, photo.height / height)
        left, top = max(0, photo.width - step * width) / 2, max(0, photo.height - step * height) / 2
        return photo.resize((width, height), method, (left, top, photo.width - left, photo.height - top))

    def _normalize(self, pixels: Array, spec: TensorSpec) -> Array:
        is_8_bit = spec.dtype in (np.uint8, np.int8)
        if is_8_bit and self.mean is None and self.std is None:
            return (pixels.astype(np.int16) + np.iinfo(spec.dtype).min).astype(spec.dtype)
        if spec.quantization is None and spec.dtype.kind != "f":
            raise ArgumentError(f"input '{printable(spec.name)}' is plain {spec.dtype}, so it takes no mean or std")
        mean, std = np.array(self.mean or (0,)), np.array(self.std or (1,))
        if not {mean.size, std.size} <= {1, pixels.shape[2]}:
            raise ArgumentError(f"the mean {self.mean} and std {self.std} do not fit {pixels.shape[2]} channel(s)")
        real = (pixels / 255 - mean) / std
        return spec.quantization.quantize(real, spec.dtype) if spec.quantization else real.astype(spec.dtype)
