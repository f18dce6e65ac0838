"""Writes a file so that nothing is lost."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from acl.core import FileError
from acl.core.errors import printable


@contextlib.contextmanager
def writing(path: str) -> Iterator[IO[bytes]]:
    """Replaces the file only once the new one is whole, and keeps its permissions."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".acl-{os.urandom(6).hex()}.partial")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    target.open("ab").close()  # raises if it is write-protected
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())  # or a loss of power could leave the new name on part of the data
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write '{printable(path)}': {error.strerror or error}") from None
