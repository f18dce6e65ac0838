"""Reads and writes the files that a command is given."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import IO

import numpy as np

from acl.core import ArgumentError, FileError
from acl.core.errors import printable
from acl.core.types import Array

from ..files import writing as writing
from ..model import Model

_ARRAY_SIGNATURES = b"\x93NUMPY", b"PK\x03\x04"


def read_bytes(path: str, what: str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError as error:
        raise FileError(f"cannot read {what} '{printable(path)}': {error.strerror}") from None


def holds_arrays(path: str) -> bool:
    return read_bytes(path, "the input", 6).startswith(_ARRAY_SIGNATURES)


def read_arrays(path: str, name: str) -> dict[str, Array]:
    """The arrays of a .npz file by key, or that of a .npy file under `name`. Pickled objects are refused."""
    if not holds_arrays(path):
        raise FileError(f"the input '{printable(path)}' is no .npy or .npz file; write one with numpy.save")
    try:
        with open(path, "rb") as file:
            content = np.load(file, allow_pickle=False)
            arrays = {name: content} if isinstance(content, np.ndarray) else content
            return {key: np.asarray(arrays[key]) for key in arrays}
    except Exception as error:  # NumPy, zipfile and zlib report damage with many types
        raise FileError(f"cannot read the input '{printable(path)}': {printable(str(error))}") from None


def archive_keys(names: Sequence[str]) -> list[str]:
    """Distinct keys for a .npz file: the names themselves, unless unzipping one would leave the folder."""
    keys: list[str] = []
    for name in names:
        key = printable(name)
        if re.search(r"^$|^/|^\w:|\\|\.\.", key):
            key = re.sub(r"[^\w-]", "_", key) or "_"
        while key in keys:
            key += "_"
        keys.append(key)
    return keys


def write_archive(file: IO[bytes], arrays: dict[str, Array]) -> None:
    """As `numpy.savez`, which cannot take keys that match its own arguments."""
    import zipfile

    with zipfile.ZipFile(file, "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def refuse_overwriting(path: str | None, model: Model, source: str, inputs: Sequence[str] = ()) -> None:
    """Raises if `path` is the model's file, one that holds its weights, or one of the `[NAME=]FILE` inputs."""
    if path is None or not os.path.exists(path):
        return
    weights = model._source.paths if model._source else ()
    named = [text.removeprefix(f"{spec.name}=") for text in inputs for spec in model.inputs]
    if any(os.path.exists(each) and os.path.samefile(path, each) for each in (source, *weights, *inputs, *named)):
        raise ArgumentError(f"'{printable(path)}' is an input of this command; write to another file")
