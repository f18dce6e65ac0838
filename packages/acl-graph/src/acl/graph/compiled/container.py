"""The bytes of a compiled file. This layout is what every later release must go on reading.

    SIGNATURE, and the format's version
    blocks, each at a multiple of 64 bytes, with spare bytes behind the last
    the extents of the description and of the plans, and the file's length

Numbers are little-endian. An extent is a block's offset, length and checksum.
"""

from __future__ import annotations

import mmap
import struct
import zlib
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from acl.core import LimitError, ModelError

SIGNATURE = b"\x89ACL\r\n\x1a\n"
VERSION = 1

Extent = tuple[int, int, int]

_HEAD, _TAIL = struct.Struct("<8sQ"), struct.Struct("<7Q")
_ALIGNMENT = 64
_SPARE_BYTES = 1024  # kernels read a little beyond their operands
_PAGE = 4096


def checksum(data: memoryview, is_bulk: bool = False) -> int:
    """CRC-32. For weights it is that of each page's sum, since to read every byte for it would double the start-up."""
    pages = len(data) // _PAGE if is_bulk else 0
    if not pages:
        return zlib.crc32(data)
    sums = np.add.reduce(np.ndarray((pages, _PAGE // 8), np.uint64, data), 1)
    return zlib.crc32(data[pages * _PAGE :], zlib.crc32(sums.data))


def damaged(reason: str) -> ModelError:
    return ModelError(f"the compiled file is damaged: {reason}")


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._length = file, 0
        self._write(_HEAD.pack(SIGNATURE, VERSION))

    def add(self, data: Any, is_bulk: bool = False) -> Extent:
        """`data` is a buffer of bytes."""
        view = memoryview(data)
        self._write(bytes(-self._length % _ALIGNMENT))
        self._write(view)
        return self._length - len(view), len(view), checksum(view, is_bulk)

    def finish(self, description: bytes, plans: bytes) -> None:
        self._write(bytes(_SPARE_BYTES))
        extents = *self.add(description), *self.add(plans)
        self._write(_TAIL.pack(*extents, self._length + _TAIL.size))

    def _write(self, data: bytes | memoryview) -> None:
        self._file.write(data)
        self._length += len(data)


class Container:
    """A file's bytes, of which none is handed out unchecked."""

    def __init__(self, content: mmap.mmap) -> None:
        self._content = memoryview(content).toreadonly()
        if len(content) < _HEAD.size + _TAIL.size:
            raise damaged("it is cut short")
        version = _HEAD.unpack_from(content)[1]
        if version != VERSION:
            raise ModelError(f"this compiled file has format {version}; this acl reads format {VERSION}")
        *extents, length = _TAIL.unpack_from(content, len(content) - _TAIL.size)
        if length != len(content):
            raise damaged("it is cut short, or its end has changed")
        self.description = self.block(extents[:3], "its description", spare_bytes=0)
        self.plans = self.block(extents[3:], "its plans", spare_bytes=0)

    @classmethod
    def of_file(cls, file: IO[bytes]) -> Container:
        """Mapped, so that all processes share one copy."""
        return cls(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    @classmethod
    def of_bytes(cls, content: bytes) -> Container:
        try:
            aligned = mmap.mmap(-1, len(content))
        except OSError:
            raise LimitError(f"there is no memory for {len(content) >> 20} MiB more") from None
        aligned.write(content)
        return cls(aligned)

    def block(
        self, extent: Sequence[int], what: str, is_bulk: bool = False, spare_bytes: int = _SPARE_BYTES
    ) -> memoryview:
        offset, length, expected = extent
        if not 0 <= offset <= offset + length <= len(self._content) - spare_bytes:
            raise damaged(f"the place of {what} lies outside it")
        data = self._content[offset : offset + length]
        if checksum(data, is_bulk) != expected:
            raise damaged(f"the checksum of {what} is wrong")
        return data
