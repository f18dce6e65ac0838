"""A model's inputs: from files, or made up."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import click
import numpy as np

from acl.core import ArgumentError, ShapeError, TensorInfo
from acl.core.errors import printable
from acl.core.types import Array, Shape

from ..graph import TensorSpec
from ..model import Model
from .files import holds_arrays, read_arrays
from .models import Command, stack
from .terminal import format_shape

_USUAL_SIDE = 224


def shape_options() -> Callable[[Command], Command]:
    return stack(
        click.option(
            "--shape",
            "shapes",
            multiple=True,
            metavar="[NAME=]1x3x224x224",
            help=f"An input's shape, where the file leaves it free. A free height or width is otherwise {_USUAL_SIDE}.",
        ),
        click.option("--batch", type=click.IntRange(1), metavar="N", help="The size of a free first axis, if not 1."),
    )


def input_options() -> Callable[[Command], Command]:
    return stack(click.argument("inputs", nargs=-1, metavar="[[NAME=]INPUT]..."), shape_options())


def read_inputs(model: Model, arguments: Sequence[str], *, photos: bool = False) -> dict[str, Array]:
    """The arrays in files. One without a name goes to the first of the model's inputs that has none yet."""
    specs = {spec.name: spec for spec in model.inputs}
    pairs = [("", text) if os.path.exists(text) else _split_name(text, model) for text in arguments]
    arrays: dict[str, Array] = {}
    for given, path in sorted(pairs, key=lambda pair: not pair[0]):
        name = given or _next_input(model, arrays)
        if photos and not holds_arrays(path):
            from ..photos import read_photo
            from .preprocessing import usual_preprocessing

            content = {name: usual_preprocessing(model, specs[name]).apply(read_photo(path), specs[name])}
        else:
            content = read_arrays(path, name)
        if given:
            if given not in content and len(content) != 1:
                raise ArgumentError(f"'{printable(path)}' holds {_listed(content)}, but no '{printable(given)}'")
            content = {given: content.get(given, next(iter(content.values())))}
        has_names = content.keys() <= specs.keys()
        if not has_names and len(content) > 1 and not all(re.fullmatch(r"arr_\d+", key) for key in content):
            raise ArgumentError(f"'{printable(path)}' holds {_listed(content)}, but the model takes {_listed(specs)}")
        for key, array in content.items():
            name = key if has_names else _next_input(model, arrays)
            if name in arrays:
                raise ArgumentError(f"input '{printable(name)}' is given twice")
            arrays[name] = array
    return arrays


def make_inputs(model: Model, arguments: Sequence[str], shapes: Sequence[str], batch: int | None) -> dict[str, Array]:
    """The arrays or photos in files, and seeded random arrays for the other inputs."""
    arrays = read_inputs(model, arguments, photos=True)
    missing = [spec for spec in model.inputs if spec.name not in arrays]
    if not missing and (shapes or batch):
        raise ArgumentError("--shape and --batch are for made-up inputs, but files give all of this model's")
    given: dict[str, Shape] = {}
    for name, text in sorted((_split_name(text, model) for text in shapes), key=lambda pair: not pair[0]):
        if not re.fullmatch(r"\d{1,10}([x,]\d{1,10})*", text):
            raise ArgumentError(f"'{printable(text)}' is no shape; write one as 1x3x224x224")
        given[name or _next_input(model, {**arrays, **given})] = tuple(map(int, re.split("[x,]", text)))
    random = np.random.default_rng(0)
    for spec in missing:
        arrays[spec.name] = _random_array(random, spec, given.get(spec.name) or _usual_shape(spec, batch))
    return {spec.name: arrays[spec.name] for spec in model.inputs}


def describe_inputs(arrays: dict[str, Array]) -> str:
    return ", ".join(f"{format_shape(array.shape)} {array.dtype}" for array in arrays.values())


def _split_name(text: str, model: Model) -> tuple[str, str]:
    for spec in model.inputs:
        if text.startswith(f"{spec.name}="):
            return spec.name, text[len(spec.name) + 1 :]
    if "=" in text:
        names = _listed({spec.name: spec for spec in model.inputs})
        raise ArgumentError(f"the model has no input '{printable(text.partition('=')[0])}'; it takes {names}")
    return "", text


def _next_input(model: Model, taken: dict[str, Any]) -> str:
    for spec in model.inputs:
        if spec.name not in taken:
            return spec.name
    raise ArgumentError(f"the model takes {len(model.inputs)} input(s), but more are given")


def _listed(names: dict[str, Any]) -> str:
    return str([printable(name) for name in names])


def _usual_shape(spec: TensorSpec, batch: int | None) -> Shape:
    title = f"input '{printable(spec.name)}' ({format_shape(spec.shape)})"
    if spec.shape is None or (None in spec.shape[1:] and (len(spec.shape) != 4 or not any(spec.shape[1:]))):
        raise ShapeError(f"{title} has free sizes: give them with --shape")
    if spec.shape and batch and spec.shape[0] not in (None, batch):
        raise ShapeError(f"{title} fixes its first axis, so --batch cannot change it")
    return tuple(
        (_USUAL_SIDE if axis else batch or 1) if size is None else size for axis, size in enumerate(spec.shape)
    )


def _random_array(random: np.random.Generator, spec: TensorSpec, shape: Shape) -> Array:
    TensorInfo(shape)  # checks the limits before anything is allocated
    if spec.dtype.kind == "f":
        return np.asarray(random.random(shape, np.float32), spec.dtype)
    if spec.dtype in (np.uint8, np.int8):
        return np.asarray(random.integers(0, 256, shape, np.uint8)).view(spec.dtype)
    return np.zeros(shape, spec.dtype)  # wider integers are often indices
