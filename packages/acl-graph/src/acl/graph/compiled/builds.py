"""Tells whether the code in some folders is still that which wrote a file."""

from __future__ import annotations

import importlib
import os
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

Identity = tuple[int, int]  # a digest of the files' times, and one of their contents

_SKIPPED = "__pycache__", "lowering"  # the CPU's lowering is listed by itself, and no stored plan is a GPU's


def kernel_folders() -> list[str]:
    """acl-neon but for its lowering, and the code that reads its routines."""
    return [*_folders("acl.neon"), os.path.dirname(__file__)]


def planning_folders() -> list[str]:
    return [*_folders("acl.core"), *_folders("acl.graph"), *_folders("acl.neon.lowering")]


def identity(folders: Sequence[str]) -> Identity:
    return _stamps(folders), _contents(folders)


def is_same(folders: Sequence[str], recorded: Identity) -> bool:
    """Files that nothing has touched since need not be read."""
    return _stamps(folders) == recorded[0] or _contents(folders) == recorded[1]


def _folders(package: str) -> list[str]:
    return list(importlib.import_module(package).__path__)


def _stamps(folders: Sequence[str]) -> int:
    return _digest([(stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in map(os.DirEntry.stat, _files(folders))])


def _contents(folders: Sequence[str]) -> int:
    digests = []
    for entry in _files(folders):
        with open(entry, "rb", buffering=0) as file:
            digests.append((entry.name, zlib.crc32(file.read())))
    return _digest(digests)


def _digest(facts: list[Any]) -> int:
    return zlib.crc32(repr(sorted(facts)).encode())


def _files(folders: Sequence[str]) -> Iterator[os.DirEntry[str]]:
    pending = list(folders)
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.name.endswith((".py", ".so", ".pyd")):
                yield entry
            elif entry.is_dir() and entry.name not in _SKIPPED:
                pending.append(entry.path)
