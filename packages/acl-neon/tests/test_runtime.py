"""The choice of instruction set, the size of the pool, and the life of its threads."""

import gc
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from acl.core import ArgumentError, CompileOptions, DataType, NotInstalledError, StateError
from acl.core.testing.case import Draft
from acl.neon import machine
from acl.neon.backend import NeonBackend
from acl.neon.kernels.copy import Copy
from acl.neon.lowering.location import View
from acl.neon.lowering.memory_map import Buffers
from acl.neon.runtime.routine import Routine
from acl.neon.ukernels.table import Element


def layer(threads):
    draft = Draft(DataType.F32, 0)
    program = draft.finish([draft.conv(draft.tensor(1, 32, 32, 32), 64)])
    return NeonBackend().compile(program, CompileOptions(threads=threads)), draft.arrays


def test_acl_isa_forces_a_lower_set(monkeypatch):
    monkeypatch.setenv("ACL_ISA", "generic")
    assert layer(1)[0].steps[0].kernel == "gemm/generic"


def test_a_build_for_one_processor_uses_what_it_has_or_says_how_to_build_again(monkeypatch):
    monkeypatch.setattr(machine, "_load", machine._load.__wrapped__)
    monkeypatch.delenv("ACL_ISA", raising=False)
    for name in ("avx512vnni", "avx512", "avx2", "neondot", "neon"):
        monkeypatch.setitem(sys.modules, f"acl.neon.ukernels.{name}", None)
    assert (NeonBackend().description, NeonBackend.devices()) == ("generic", ["generic"])
    monkeypatch.setitem(sys.modules, "acl.neon.ukernels.generic", None)
    for device in (None, "generic"):
        with pytest.raises(NotInstalledError, match=r"no kernels for .*generic.*make clean demo"):
            NeonBackend(device)


def test_an_absent_set_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv("ACL_ISA", "altivec")
    with pytest.raises(ArgumentError, match=r"ACL_ISA is 'altivec'.*generic"):
        NeonBackend()


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({"cpu.max": "max 100000"}, float("inf")),
        ({"cpu.max": "150000 100000"}, 1.5),
        ({"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, float("inf")),
    ],
)
def test_cgroup_quota(tmp_path, files, quota):
    for name, text in {**files, "membership": "0::/a/b"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert machine._cgroup_quota(tmp_path, tmp_path / "membership") == quota


@pytest.mark.parametrize(
    ("cores", "kibibytes"),
    [
        ([("414", "128K", "1", "1"), ("1024", "512K", "2", "2")], 512),  # big.LITTLE
        ([("1024", "1024K", "0f", "01")], 256),  # four cores share it
        ([("", "1280K", "00000001,00000001", "00000001,00000001")], 1280),  # two threads of one core do
    ],
)
def test_the_cache_is_a_big_cores_share(tmp_path, monkeypatch, cores, kibibytes):
    monkeypatch.setattr(os, "cpu_count", lambda: len(cores))
    names = "cpu_capacity", "cache/index2/size", "cache/index2/shared_cpu_map", "topology/thread_siblings"
    for number, texts in enumerate(cores):
        for name, text in {"cache/index2/level": "2", **dict(zip(names, texts))}.items():
            (tmp_path / f"cpu{number}" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / f"cpu{number}" / name).write_text(text + "\n")
    assert machine.l2_bytes(tmp_path) == kibibytes << 10


def test_concurrent_runs_of_one_plan_and_of_several():
    plans = [layer(threads)[0] for threads in (1, 2, 2, 5)]
    source = layer(1)[1][0]
    expected = [plans[0].run([source * scale])[0] for scale in range(5)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda index: plans[index % 4].run([source * (index % 5)])[0], range(200)))
    for index, result in enumerate(results):
        np.testing.assert_array_equal(result, expected[index % 5])


def test_plans_share_threads_that_end_with_the_last_of_them():
    script = f"""
import os, runpy, time
layer = runpy.run_path({__file__!r})["layer"]
count = lambda: time.sleep(0.05) or len(os.listdir("/proc/self/task"))
plans, before = [layer(3), layer(3)], count()
for plan, inputs in plans:
    plan.run(inputs)
counts = [count() - before]
for plan, _ in plans:
    plan.close()
    counts.append(count() - before)
print(counts)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[2, 2, 0]"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_builds_its_own_threads():
    plan, inputs = layer(2)
    expected = plan.run(inputs)[0]
    child = os.fork()
    if child == 0:
        same = np.array_equal(plan.run(inputs)[0], expected)
        plan.close()
        gc.collect()
        os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_closed_plan_says_so():
    plan, inputs = layer(2)
    plan.close()
    with pytest.raises(StateError, match="closed"):
        plan.run(inputs)


def test_extents_are_checked_before_any_kernel_runs():
    plan, inputs = layer(1)
    with pytest.raises(ValueError, match="wrong size"):
        plan.run([inputs[0][:, :-1].copy()])
    copy = Copy(machine.instruction_set(), View(0, Element.FLOAT32, 1, 0), View(1, Element.FLOAT32, 1, 0))
    with pytest.raises(ValueError, match="do not fit"):  # 16 floats in buffers of 64 and 63 bytes
        Routine([copy], [0, 16, 4, 64, 63], Buffers(2, 3, 1, [(1, 1, np.dtype("f"))], {}, []), machine.budget_for(1))


def test_waiting_callers_leave_no_more_workers_than_one_run_uses():
    plan, inputs = layer(4 * machine.usable_cores())
    plan.run(inputs)
    before = len(os.listdir("/proc/self/task"))
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(plan.run, [inputs] * 200))
    time.sleep(0.05)  # a thread that was joined stays listed for a moment
    assert len(os.listdir("/proc/self/task")) <= before
