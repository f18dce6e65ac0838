"""Tiny cases under Oclgrind, which reports overruns, races and reads of undefined memory, but only in its log."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
from dataclasses import replace
from acl.cl.backend import ClBackend
from acl.core.testing import CASES, check
from acl.core.testing.gpu_cases import GPU_CASES

backend = ClBackend("oclgrind")
device = backend.device
device.limits = replace(device.limits, is_gpu={is_gpu}, group_size=128, compute_units=1, fast_local_memory=True)
# Without the rounding up, an overrun of a single element shows. No buffer is freed, since Oclgrind would take a
# later one in its place for partly undefined.
kept = []
device.allocate = lambda nbytes: kept.append(device.new_buffer(max(1, nbytes))) or kept[-1]
kernels, prepare = set(), device.prepare
device.prepare = lambda launches: kernels.update(launch.kernel for launch in launches) or prepare(launches)
for case in [case for case in CASES if {{"tiny", "sample"}} <= case.tags][{is_gpu} :: 4 if {is_gpu} else 2]:
    check(backend, case)
if {is_gpu}:
    for case in [case for case in CASES if case.name.startswith("network-pair-strided")][::3]:
        check(backend, case)
    for case in GPU_CASES:
        if case.name.split("-")[1] in ("decoder", "windows", "run", "mask", "casts", "lookups", "turns", "joins"):
            check(backend, case)
print(*kernels)
"""
OVERRUN = """
import pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
program = cl.Program(queue.context, "kernel void overrun(global int *x) { x[1] = 0; }").build()
program.overrun(queue, (1,), None, cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)).wait()
"""


@pytest.fixture
def oclgrind(python, tmp_path):
    assert shutil.which("oclgrind"), "install oclgrind"
    log = tmp_path / "log"

    def run(script, checks=("--data-races", "--uninitialized")):
        # Optimizing and inlining give instructions that Oclgrind does not know.
        launcher = "oclgrind", *checks, "--build-options", "-cl-opt-disable -DHELPER=static", "--log", log
        return python(script, launcher=launcher, timeout=1200, PYOPENCL_NO_CACHE="1"), log.read_text()

    return run


@pytest.mark.parametrize("is_gpu", [False, True])
def test_kernels_are_clean(oclgrind, is_gpu):
    kernels, log = oclgrind(SCRIPT.format(is_gpu=is_gpu))
    assert {"direct", "depthwise", "gather", "binary", "pool", "reduce"} <= set(kernels.split())
    assert ("separable" in kernels) == is_gpu
    assert log[:3000] == ""


def test_convoys_are_clean(oclgrind):
    """Of overruns: Oclgrind takes each read of another group's results for a race."""
    arguments = ["-q", "-p", "no:cacheprovider", "-m", "not slow", str(Path(__file__).with_name("test_convoys.py"))]
    report, log = oclgrind(f"import pytest; raise SystemExit(pytest.main({arguments}))", checks=())
    assert "skipped" not in report
    assert log[:3000] == ""


def test_an_overrun_would_show(oclgrind):
    assert "Invalid write" in oclgrind(OVERRUN)[1]
