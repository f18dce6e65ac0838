"""A model's inputs: from files, or made up."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import click
import numpy as np

from acl.core import ArgumentError, TensorInfo
from acl.core.errors import printable
from acl.core.types import Array, Shape

from ..graph import TensorSpec
from ..model import Model
from ..planning.inputs import checked_inputs
from .files import holds_arrays, read_arrays
from .models import Command, stack
from .preprocessing import prepared_photo, takes_photos, usual_preprocessing
from .shapes import USUAL_SIDE, GivenShapes
from .terminal import format_shape


def shape_options() -> Callable[[Command], Command]:
    return stack(
        click.option(
            "--shape",
            "shapes",
            multiple=True,
            metavar="SIZE=N | [INPUT=]1x3x224x224",
            help=f"A free size by its name, or an input's shape. A free height or width is otherwise {USUAL_SIDE}.",
        ),
        click.option("--batch", type=click.IntRange(1), metavar="N", help="The size of a free first axis, if not 1."),
    )


def input_options() -> Callable[[Command], Command]:
    return stack(click.argument("inputs", nargs=-1, metavar="[[NAME=]INPUT]..."), shape_options())


def read_inputs(
    model: Model, arguments: Sequence[str], read_photo: Callable[[str, TensorSpec], Array]
) -> dict[str, Array]:
    """The arrays and photos in files. One without a name goes to the first of the model's inputs that has none yet."""
    specs = {spec.name: spec for spec in model.inputs}
    pairs = [("", text) if os.path.exists(text) else _split_name(text, model) for text in arguments]
    arrays: dict[str, Array] = {}
    for given, path in sorted(pairs, key=lambda pair: not pair[0]):
        name = given or _next_input(model, arrays)
        if not holds_arrays(path) and takes_photos(specs[name]):
            content = {name: read_photo(path, specs[name])}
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
    given, photos = GivenShapes(model.inputs, shapes), []

    def read_photo(path: str, spec: TensorSpec) -> Array:
        photos.append(path)
        return prepared_photo(path, given.narrowed(spec), usual_preprocessing(model, spec))

    arrays = read_inputs(model, arguments, read_photo)
    if len(arrays) == len(model.inputs) and (batch or (shapes and not photos)):
        raise ArgumentError("--shape and --batch are for made-up inputs, but files give all of this model's")
    wanted = given.complete({name: array.shape for name, array in arrays.items()}, batch)
    random = np.random.default_rng(0)
    arrays |= {
        spec.name: _random_array(random, spec, wanted[spec.name]) for spec in model.inputs if spec.name in wanted
    }
    return {spec.name: arrays[spec.name] for spec in model.inputs}


def in_model_types(model: Model, arrays: dict[str, Array]) -> dict[str, Array]:
    """As `Model.run` converts them, for an engine that does not."""
    return {spec.name: np.asarray(data) for spec, data in zip(model.inputs, checked_inputs(arrays, model.inputs))}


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


def _random_array(random: np.random.Generator, spec: TensorSpec, shape: Shape) -> Array:
    TensorInfo(shape)  # checks the limits before anything is allocated
    if spec.dtype.kind == "f":
        return np.asarray(random.random(shape, np.float32), spec.dtype)
    if spec.dtype in (np.uint8, np.int8):
        return np.asarray(random.integers(0, 256, shape, np.uint8)).view(spec.dtype)
    return np.zeros(shape, spec.dtype)  # wider integers are often indices
