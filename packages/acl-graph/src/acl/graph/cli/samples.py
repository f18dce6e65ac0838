"""The quantizer's samples, from files and folders."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from acl.core import AclError, ArgumentError
from acl.core.errors import printable
from acl.core.types import Array

from ..graph import TensorSpec
from ..model import Model
from .feeds import in_model_types, read_inputs

T = TypeVar("T")

_SUFFIXES = ".npy .npz .jpg .jpeg .jfif .png .webp .avif .bmp .gif .tif .tiff .ppm .pgm".split()  # noqa: SIM905


def sample_files(paths: Sequence[str]) -> list[str]:
    """A folder stands for the arrays and photos at any depth in it, but for hidden ones."""
    files = []
    for path in paths:
        if not os.path.isdir(path):
            files.append(path)
            continue
        found = [each for each in Path(path).rglob("*") if each.suffix.lower() in _SUFFIXES and not each.is_dir()]
        found = [each for each in found if not any(part.startswith(".") for part in each.relative_to(path).parts)]
        if not found:
            raise ArgumentError(f"the folder '{printable(path)}' holds no photos, and no .npy or .npz files")
        files += sorted(map(str, found))
    return files


def read_samples(
    model: Model, files: Sequence[str], read_photo: Callable[[str, TensorSpec], Array], limit: int
) -> list[dict[str, Array]]:
    """At most `limit`, spread evenly over those in the files."""
    samples = []
    for path in _spread(files, limit):
        arrays = read_inputs(model, [path], read_photo)
        try:
            samples += [in_model_types(model, sample) for sample in _spread(list(_unstacked(model, arrays)), limit)]
        except AclError as error:
            raise type(error)(f"'{printable(path)}': {error}") from None
    return _spread(samples, limit)


def _spread(items: Sequence[T], limit: int) -> list[T]:
    count = min(len(items), limit)
    return [items[index * len(items) // count] for index in range(count)]


def _unstacked(model: Model, arrays: dict[str, Array]) -> Iterator[dict[str, Array]]:
    """Arrays may hold many samples: along an extra first axis, or along a batch axis that is 1 or free."""
    pairs = [(arrays[spec.name], spec.shape) for spec in model.inputs if spec.name in arrays and spec.shape is not None]
    lengths = {array.shape[:1] for array in arrays.values()}
    count = sum(lengths.pop()) if len(lengths) == 1 and len(pairs) == len(arrays) else 0
    if count and all(array.ndim == len(shape) + 1 for array, shape in pairs):
        yield from ({name: array[index, ...] for name, array in arrays.items()} for index in range(count))
    elif count and all(array.ndim == len(shape) > 1 and shape[0] in (1, None) for array, shape in pairs):
        yield from ({name: array[index : index + 1] for name, array in arrays.items()} for index in range(count))
    else:
        yield arrays
