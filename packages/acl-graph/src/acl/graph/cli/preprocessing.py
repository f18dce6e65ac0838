"""How a photo is prepared for a user's model, where no option says."""

from __future__ import annotations

from typing import TYPE_CHECKING

from acl.core import DataLayout

from ..graph import TensorSpec
from ..model import Model

if TYPE_CHECKING:
    from ..photos import Preprocessing

# The mean and std for pixels of 0..1.
NORMALIZATIONS: dict[str, tuple[tuple[float, ...], tuple[float, ...]]] = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "unit": ((0,), (1,)),
    "signed": ((0.5,), (0.5,)),
    "raw": ((0,), (1 / 255,)),
}


def usual_preprocessing(model: Model, spec: TensorSpec) -> Preprocessing:
    """Pixels for an 8-bit input; for a float one, what the file says, or else the custom of its layout's frameworks."""
    from ..photos import Preprocessing, image_layout

    layout, metadata = image_layout(spec), model.metadata
    if spec.dtype.kind != "f":
        return Preprocessing()
    if metadata.get("input_mean") and metadata.get("input_std"):
        mean, std = (tuple(value / 255 for value in metadata[key]) for key in ("input_mean", "input_std"))
    else:
        is_planar_colour = layout is DataLayout.NCHW and spec.shape is not None and spec.shape[1] == 3
        mean, std = NORMALIZATIONS["imagenet" if is_planar_colour else "signed"]
    return Preprocessing(mean=mean, std=std)


def describe_preprocessing(steps: Preprocessing) -> str:
    mean, std = (",".join(f"{value:.4g}" for value in values) for values in (steps.mean or (0,), steps.std or (1,)))
    values = "8-bit pixels" if steps.mean is None and steps.std is None else f"mean {mean}, std {std}"
    framing = "whole photo" if steps.crop is None else f"crop {steps.crop:.4g}"
    return f"{framing}, {'BGR, ' * steps.bgr}{values}"
