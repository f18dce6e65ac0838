"""Reads photos as people have them. Needs Pillow."""

from __future__ import annotations

import io
import os
import warnings

import numpy as np

from acl.core import FileError, MissingFileError, NotInstalledError
from acl.core.errors import printable
from acl.core.types import Array

from .vision.preprocessing import Preprocessing, image_layout

try:
    from PIL import Image, ImageOps, UnidentifiedImageError
except ImportError:
    raise NotInstalledError("reading photos needs Pillow: pip install pillow") from None

__all__ = ["Preprocessing", "image_layout", "read_photo"]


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
