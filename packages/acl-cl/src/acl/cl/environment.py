"""What must be set before pyopencl is imported."""

import contextlib
import os

import platformdirs


def allow_read_only_home() -> None:
    """pyopencl fails where it cannot write the cache of its helper library, unless it is told to do without."""
    folder = platformdirs.user_cache_path("pytools")
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
