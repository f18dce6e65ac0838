"""Reads and writes the files that a command is given."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from acl.core import ArgumentError, FileError
from acl.core.errors import printable
from acl.core.types import Array

_ARRAY_SIGNATURES = b"\x93NUMPY", b"PK\x03\x04"


def read_bytes(path: str, what: str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError as error:
        raise FileError(f"cannot read {what} '{printable(path)}': {error.strerror}") from None


def holds_arrays(path: str) -> bool:
    return read_bytes(path, "the input", 6).startswith(_ARRAY_SIGNATURES)


def read_arrays(path: str) -> Array | dict[str, Array]:
    """The array of a .npy file, or those of a .npz file by name. Pickled objects are refused."""
    if not holds_arrays(path):
        raise FileError(f"the input '{printable(path)}' is no .npy or .npz file; write one with numpy.save")
    try:
        with open(path, "rb") as file:
            content = np.load(file, allow_pickle=False)
            return content if isinstance(content, np.ndarray) else {key: np.asarray(content[key]) for key in content}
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


def refuse_overwriting(path: str | None, sources: Sequence[str]) -> None:
    if path is None or not os.path.exists(path):
        return
    for source in sources:
        for candidate in (source, source.partition("=")[2]):
            if os.path.exists(candidate) and os.path.samefile(path, candidate):
                raise ArgumentError(f"'{printable(path)}' is an input of this command; write to another file")


@contextlib.contextmanager
def writing(path: str) -> Iterator[IO[bytes]]:
    """Replaces the file only once the new one is whole."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".acl-{os.urandom(6).hex()}.partial")
        try:
            with partial.open("xb") as file:
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write '{printable(path)}': {error.strerror or error}") from None
