"""The conformance cases on rusticl, Mesa's driver for Mali and the Raspberry Pi, here over llvmpipe."""

import subprocess
from pathlib import Path

import pytest

LAUNCHER = Path(__file__).parents[3] / "scripts" / "rusticl_python.sh"
SCRIPT = """
from dataclasses import replace
from acl.cl.backend import ClBackend
from acl.core.gpu.driver.families import family_of
from acl.core.testing import CASES, check
from acl.core.testing.gpu_refusals import GPU_REFUSALS

backend = ClBackend("rusticl")
traits = dict(is_gpu={is_gpu}, family=family_of("Mali-G52") if {is_gpu} else None)
backend.device.limits = replace(backend.device.limits, fast_local_memory=False, group_size=256, **traits)
print(sum(check(backend, case, refusals=GPU_REFUSALS) for case in CASES if "sample" in case.tags))
"""


@pytest.mark.slow
@pytest.mark.parametrize("is_gpu", [True, False], ids=["planned as for a board", "planned as for a CPU"])
def test_conformance_on_rusticl(is_gpu):
    done = subprocess.run([LAUNCHER, "-c", SCRIPT.format(is_gpu=is_gpu)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert int(done.stdout) > 140


@pytest.mark.slow
def test_its_dot_products_halves_and_cut_grids(monkeypatch):
    """PoCL lacks cl_khr_integer_dot_product and cl_khr_fp16."""
    monkeypatch.setenv("RUSTICL_FEATURES", "fp16")
    files = [Path(__file__).with_name(name) for name in ("test_byte_products.py", "test_families.py")]
    command = [LAUNCHER, "-m", "pytest", "-p", "no:cacheprovider", "-m", "not slow", *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
