"""The tests run as on the smallest board: an ES 3.1 context, and only the limits that ES 3.1 guarantees.

Without a driver they fail. Set any of the variables beforehand to test another configuration.
"""

import os
import subprocess
import sys
import textwrap

import pytest

os.environ.setdefault("MESA_GLES_VERSION_OVERRIDE", "3.1")
os.environ.setdefault("MESA_GL_VERSION_OVERRIDE", "3.1")
os.environ.setdefault("ACL_GLES_LIMITS", "minimum")

PREAMBLE = """
import numpy as np
from acl.core import *
from acl.core.testing import CASES, check
from acl.gles.backend import GlesBackend

def squarer():
    builder = ProgramBuilder()
    square = builder.add(ops.Activation(ActivationInfo("square")), builder.input("x", TensorInfo((4,))))
    executable = GlesBackend().compile(builder.finish([square]), CompileOptions())
    return lambda: executable.run([np.arange(4, dtype=np.float32)])[0].tolist()
"""


@pytest.fixture(scope="session")
def backend():
    from acl.gles.backend import GlesBackend

    return GlesBackend()


@pytest.fixture
def device(backend):
    with backend.device.active():
        yield backend.device


@pytest.fixture
def in_new_process():
    """Runs code after `PREAMBLE`, with more environment variables, and returns what it printed."""

    def run(code, *launcher, **variables):
        command = [*launcher, sys.executable, "-c", PREAMBLE + textwrap.dedent(code)]
        result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run
