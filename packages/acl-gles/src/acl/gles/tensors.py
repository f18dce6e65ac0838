"""Tensors on an OpenGL ES device."""

from __future__ import annotations

import numpy.typing as npt

from acl.core import DataLayout, QuantizationInfo, Tensor
from acl.core.gpu.driver.storage import uploaded

from .discovery import open_device


def to_device(
    array: npt.ArrayLike,
    *,
    layout: DataLayout | str = DataLayout.NHWC,
    quantization: QuantizationInfo | None = None,
    device: int | str | None = None,
) -> Tensor:
    """A tensor on `device` with a copy of `array`."""
    return uploaded(open_device(device), array, layout, quantization)
