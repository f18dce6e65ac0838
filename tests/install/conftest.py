import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def built(repository):
    """Finds a file in dist/: built("core", ".whl")."""
    if not (repository / "dist").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `make dist` first")

    def find(package, suffix):
        (path,) = (repository / "dist").glob(f"acl_{package}-*{suffix}")
        return path

    return find
