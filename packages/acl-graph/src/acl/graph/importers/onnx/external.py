"""The files beside a model that hold its weights."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from acl.core import FileError, LimitError, MissingFileError, ModelError
from acl.core.errors import printable


class ExternalFiles:
    """Reads each file once. `contents` holds them by the name that the model uses.

    A file must resolve into `folder`, or into the folder to which the model's own path resolves, as in a hub's cache.
    """

    def __init__(self, folder: Path | None, model_name: str, contents: Mapping[str, bytes]) -> None:
        self.contents = dict(contents)
        self._folder, self._model_name = folder, model_name
        self._by_path: dict[Path, bytes] = {}

    def read(self, entries: Mapping[str, str], size: int) -> memoryview:
        """The `size` bytes that a tensor's `external_data` entries point at."""
        location = entries.get("location", "")
        try:
            offset, length = int(entries.get("offset") or 0), int(entries.get("length") or size)
        except ValueError:
            raise ModelError("the offset or the length of its external data is not a number") from None
        if length != size:
            raise ModelError(f"its shape needs {size} bytes, but its external data has {printable(str(length))}")
        if location not in self.contents:
            self.contents[location] = self._load(location)
        data = self.contents[location]
        if not 0 <= offset <= len(data) - size:
            raise ModelError(
                f"its data lies outside the {len(data)} bytes of '{printable(location)}'; is that file cut short?"
            )
        return memoryview(data)[offset : offset + size]

    def _load(self, location: str) -> bytes:
        shown = f"external data '{printable(location)}'"
        if self._folder is None:
            raise ModelError(f"{shown} cannot be found from bytes; load the model by its path")
        if not location or "\0" in location:
            raise ModelError(f"{shown} is not a file name")
        try:
            folder = Path(os.path.realpath(self._folder))
            path = Path(os.path.realpath(folder / location))
            home = Path(os.path.realpath(folder / self._model_name)).parent if self._model_name else folder
            if PureWindowsPath(location).anchor or not (path.is_relative_to(folder) or path.is_relative_to(home)):
                raise ModelError(f"{shown} is refused: it must be a relative path that stays in the model's folder")
            if path not in self._by_path:
                if path.exists() and not path.is_file():  # reading a pipe would never end
                    raise ModelError(f"{shown} is not a regular file")
                self._by_path[path] = path.read_bytes()
        except FileNotFoundError:
            raise MissingFileError(f"{shown} is missing from {printable(str(self._folder))}") from None
        except OSError as error:
            raise FileError(f"{shown} cannot be read: {error.strerror}") from None
        except MemoryError:
            raise LimitError(f"{shown} does not fit in memory") from None
        return self._by_path[path]
