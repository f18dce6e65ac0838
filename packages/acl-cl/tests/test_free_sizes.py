"""One executable serves many sizes. What the back ends share is tested here."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import acl.cl
from acl.cl import dispatch
from acl.core import CompileOptions, DataType, LimitError, StateError
from acl.core.gpu.lowering.problem import problem_of
from acl.core.gpu.tuning.winners import add_winners, read_winners
from acl.core.sizes import Guards
from acl.core.testing.gpu_free_sizes import FREE_CASES, QUICK_FREE_CASES, FreeCase

# PoCL takes seconds to build each kernel. The quick run of acl-gles has every recipe.
QUICK = "convolutions-f32", "elementwise-qasymm8", "pools-qasymm8", "padding-qasymm8", "interpolation-qasymm8"
CASES = [pytest.param(case, marks=() if str(case) in QUICK else pytest.mark.slow) for case in FREE_CASES]


def rectified(draft, length):
    return [draft.activate(draft.tensor(length, 64), "relu")]


def convolved(draft, height, width):
    return [draft.conv(draft.tensor(1, height, width, 4), 8, 3)]


ROWS = FreeCase(rectified, DataType.F32, [(2,), (5000,), (7,)])
CONVOLUTION = FreeCase(convolved, DataType.F32, [(20, 30), (9, 14)])


@pytest.mark.parametrize("case", CASES, ids=str)
def test_one_executable_serves_several_sizes(backend, case):
    case.check(backend)


@pytest.mark.slow
@pytest.mark.parametrize("case", QUICK_FREE_CASES, ids=str)
def test_several_sizes_as_on_a_gpu(limited, case):
    case.check(limited(is_gpu=True, group_size=64, local_bytes=16384, compute_units=16, fast_local_memory=True))


def test_a_new_length_builds_no_program_and_a_shorter_one_allocates_nothing(backend, monkeypatch):
    executable, _ = CONVOLUTION.compile(backend)
    monkeypatch.setattr(backend.device, "prepare", None)
    CONVOLUTION.check_at(executable.at((3, 3000)), (3, 3000))
    monkeypatch.setattr(backend.device, "new_buffer", None)
    for length in (2999, 8, 50):
        CONVOLUTION.check_at(executable.at((3, length)), (3, length))


def test_a_plan_is_not_kept_for_sizes_far_from_its_own(backend):
    assert not CONVOLUTION.compile(backend)[1].hold((64, 512))
    assert not FreeCase(convolved, DataType.F32, [(64, 512)]).compile(backend)[1].hold((5, 6))


def test_memory_follows_the_largest_size(backend):
    def after(lengths):
        executable, _ = ROWS.compile(backend)
        arenas = []
        for length in lengths:
            executable.at((length,)).run([np.zeros((length, 64), np.float32)])
            arenas.append(executable.arena_bytes)
        return arenas

    arenas = after([*range(2, 20_000, 500), 20_000, 3])
    assert arenas[-1] == after([20_000])[0] <= 1.25 * 2 * 20_000 * 64 * 4
    assert len(set(arenas)) < 20


def test_the_limits_of_the_device_hold_at_every_size(limited):
    executable, guards = ROWS.compile(limited(buffer_bytes=2**20 + 256, memory_bytes=2**20))
    assert (guards.hold((4097,)), guards.hold((4098,))) == (True, False)
    with pytest.raises(LimitError, match="out of memory"):
        ROWS.check_at(executable.at((4097,)), (4097,))
    ROWS.check_at(executable.at((9,)), (9,))


def test_threads_run_different_sizes_at_once(backend):
    executable, _ = ROWS.compile(backend)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda length: ROWS.check_at(executable.at((length,)), (length,)), range(2, 4000, 150)))
    resized = executable.at((3,))
    executable.close()
    with pytest.raises(StateError):
        ROWS.check_at(resized, (3,))


def test_device_tensors_and_profiles_follow_the_sizes(backend):
    executable, _ = ROWS.compile(backend)
    for numbers in (*ROWS.sizes, (6000,)):
        [data], resized = ROWS.build(numbers)[1], executable.at(numbers)
        np.testing.assert_array_equal(resized.run_tensors([acl.cl.to_device(data)])[0].numpy(), np.maximum(data, 0))
        assert len(resized.profile([data])) == 1


def test_sizes_change_through_pyopencl_alone(backend, monkeypatch):
    monkeypatch.setattr(dispatch, "entry_point", lambda name: None)
    ROWS.check(backend)


def test_tuning_is_for_the_planned_sizes_and_fixes_none(backend, cache_dir, monkeypatch):
    monkeypatch.setattr(backend, "tuned_candidates", 1)
    program, trace = CONVOLUTION.plan()
    [layer] = backend.tune(program)
    backend.record_race(program, won=True)
    fixed, _ = CONVOLUTION.build(CONVOLUTION.sizes[0])
    assert backend.outpaces_cpu(program)
    assert backend.outpaces_cpu(fixed)
    assert problem_of(fixed.nodes[0]).key in read_winners(backend.tuning_path)

    add_winners(backend.tuning_path, {layer.problem: layer.kernel.removesuffix("_baked") + "_baked"})
    executable = backend.compile(program, CompileOptions())
    assert executable.steps[0].kernel.endswith("_baked")
    assert Guards(trace).hold((9, 14))
    CONVOLUTION.check_at(executable.at((9, 14)), (9, 14))
