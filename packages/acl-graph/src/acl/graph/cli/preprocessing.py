"""How a photo is prepared for a user's model: the options, and what holds without them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from acl.core import ArgumentError, DataLayout
from acl.core.types import Array

from ..graph import TensorSpec
from ..model import Model
from .models import Command, stack

if TYPE_CHECKING:
    from ..photos import Preprocessing

# The mean and std for pixels of 0..1.
NORMALIZATIONS: dict[str, tuple[tuple[float, ...], tuple[float, ...]]] = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "unit": ((0,), (1,)),
    "signed": ((0.5,), (0.5,)),
    "raw": ((0,), (1 / 255,)),
}
_FIELDS = "mean", "std", "crop", "letterbox", "size", "bgr"


def _numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise click.BadParameter("give one number, or one for each channel, as in 0.485,0.456,0.406") from None


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    match = re.fullmatch(r"([1-9]\d{0,5})(?:x([1-9]\d{0,5}))?", text or "")
    if text is not None and match is None:
        raise click.BadParameter("give a side, or a height and a width, as in 224 or 240x320")
    return (int(match[1]), int(match[2] or match[1])) if match else None


def photo_options() -> Callable[[Command], Command]:
    return stack(
        click.option(
            "--normalize",
            type=click.Choice(list(NORMALIZATIONS)),
            help="The input's values: ImageNet's mean and std, 0..1, -1..1 or 0..255.",
        ),
        click.option("--mean", callback=_numbers, metavar="R,G,B", help="Subtracted from pixels of 0..1."),
        click.option("--std", callback=_numbers, metavar="R,G,B", help="Divides them after that."),
        click.option("--crop", type=float, metavar="SHARE", help="Keep this share of the shorter side, such as 0.875."),
        click.option("--letterbox", is_flag=True, help="Keep a photo's proportions, between grey bars."),
        click.option(
            "--size", callback=_size, metavar="HxW", help="For a model that leaves the size free, if not 224."
        ),
        click.option("--bgr", is_flag=True, help="The model takes blue first."),
    )


def photo_changes(options: dict[str, Any]) -> dict[str, Any]:
    """Takes the `photo_options` out of a command's, and gives the fields of `Preprocessing` that they set."""
    normalize = options.pop("normalize")
    changes = {key: value for key in _FIELDS if (value := options.pop(key)) is not None}
    if normalize is not None:
        if "mean" in changes or "std" in changes:
            raise click.UsageError("give either --normalize, or --mean and --std")
        changes["mean"], changes["std"] = NORMALIZATIONS[normalize]
    return changes


def with_changes(usual: Preprocessing, changes: Mapping[str, Any]) -> Preprocessing:
    if "mean" in changes or "std" in changes:
        usual = replace(usual, mean=None, std=None)
    if changes["letterbox"]:
        usual = replace(usual, crop=None)
    return replace(usual, **changes)


class PhotoReader:
    """Prepares photos for `model`'s inputs. `used` says how, by the input's name."""

    def __init__(self, model: Model, changes: Mapping[str, Any]) -> None:
        self._model, self._changes = model, changes
        self.used: dict[str, str] = {}

    def __call__(self, path: str, spec: TensorSpec) -> Array:
        steps = with_changes(usual_preprocessing(self._model, spec), self._changes)
        self.used[spec.name] = describe_preprocessing(steps)
        return prepared_photo(path, spec, steps)

    def refuse_unused_options(self) -> None:
        if not self.used and any(self._changes.values()):
            raise ArgumentError(f"--normalize, --{', --'.join(_FIELDS)} are for photos, but none is given")


def takes_photos(spec: TensorSpec) -> bool:
    return spec.shape is not None and len(spec.shape) == 4


def prepared_photo(path: str, spec: TensorSpec, steps: Preprocessing) -> Array:
    from ..photos import read_photo

    return steps.apply(read_photo(path), spec)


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
    framing = "letterbox" if steps.letterbox else "whole photo" if steps.crop is None else f"crop {steps.crop:.4g}"
    return f"{framing}, {'BGR, ' * steps.bgr}{values}"
