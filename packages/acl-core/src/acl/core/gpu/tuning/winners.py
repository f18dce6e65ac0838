"""The tuning file: the name of the best tiling for each problem's key."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from ...errors import FileError
from ..driver import cache


def read_winners(path: Path) -> dict[str, str]:
    try:
        winners = json.loads(cache.load(path) or b"{}")
    except ValueError:
        return {}
    return {key: str(name) for key, name in winners.items()} if isinstance(winners, dict) else {}


def add_winners(path: Path, winners: Mapping[str, str]) -> None:
    try:
        cache.store(path, json.dumps({**read_winners(path), **winners}, indent=0).encode())
    except OSError as error:
        raise FileError(f"cannot store the tuning in {path}: {error}; set ACL_CACHE_DIR to a writable folder") from None
