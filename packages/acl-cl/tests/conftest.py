"""A missing driver fails these tests: skipping would hide it."""

import os
import subprocess
import sys
import textwrap
from dataclasses import replace

import pyopencl
import pytest

from acl.cl.backend import ClBackend

# PoCL would compile each kernel twice: for any group size, and again for the one in use.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cache_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("ACL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def backend():
    return ClBackend()


@pytest.fixture
def new_queue(backend):
    return lambda: pyopencl.CommandQueue(backend.device.queue.context)


@pytest.fixture
def limited(backend, monkeypatch):
    """The back end, with other limits than its device reports."""

    def limit(**limits):
        monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, **limits))
        return backend

    return limit


@pytest.fixture
def python():
    """Runs a script in a new interpreter, and returns what it printed."""

    def run(script, *, launcher=(), timeout=300, **environment):
        command = [*launcher, sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=timeout)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
