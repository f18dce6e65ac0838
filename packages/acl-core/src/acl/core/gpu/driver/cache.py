"""Files that only save time: compiled kernels and tuned tilings. One that is damaged or stale is ignored."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

_HEADER = b"acl gpu cache, format 1\n"


def cache_path(kind: str, key: str) -> Path:
    """The file for `key`, under ACL_CACHE_DIR or the user's cache folder."""
    folder = os.environ.get("ACL_CACHE_DIR")
    if not folder:
        import platformdirs  # both GPU packages depend on it

        folder = platformdirs.user_cache_dir("acl")
    return Path(folder, kind, hashlib.sha256(key.encode()).hexdigest()[:32])


def load(path: Path) -> bytes | None:
    """What `store` wrote under this name, or None."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    payload = data.removeprefix(_HEADER).partition(b"\n")[2]
    return payload if data == _sealed(path, payload) else None


def store(path: Path, payload: bytes) -> None:
    """Replace the file in one step. Raises OSError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, suffix=".part")
    try:
        with open(descriptor, "wb") as file:
            file.write(_sealed(path, payload))
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)


def _sealed(path: Path, payload: bytes) -> bytes:
    """The checksum covers the name too, so that a file in another's place is not believed."""
    return _HEADER + hashlib.sha256(path.name.encode() + payload).hexdigest().encode() + b"\n" + payload
