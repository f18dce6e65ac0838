"""Launches that run as one. NVIDIA's cards alone do so by default, and only there may their groups differ in size."""

import contextlib
from dataclasses import replace

import numpy as np
import pyopencl
import pytest

from acl.cl import convoy_source, to_device
from acl.cl.convoys import Member
from acl.core import AclError, CompileOptions, DataType, ops
from acl.core.gpu.driver.device import Limits
from acl.core.gpu.driver.launch import Element, Launch, Seat, Slot
from acl.core.gpu.lowering import convoys
from acl.core.testing import CASES, Case, check
from acl.core.testing.case import around
from acl.core.testing.compare import assert_matches, tolerance
from acl.core.testing.gpu_cases import GPU_CASES
from acl.core.testing.gpu_free_sizes import FREE_CASES, FreeCase

CARD = Limits(compute_units=10, convoy_groups=4)


@pytest.fixture
def convoying(backend, limited, monkeypatch):
    monkeypatch.setattr("acl.core.gpu.loaded._LEAST_NETWORK_LAUNCHES", 0)
    monkeypatch.setattr(convoys, "_LEAST_MEMBERS", 2)
    if not backend.device.limits.convoy_groups:
        if "Oclgrind" not in backend.device.name:
            pytest.skip("PoCL miscompiles barriers in a switch, so test_oclgrind.py runs this")
        limited(convoy_groups=4)
        monkeypatch.setattr(convoys, "_fit", lambda run, limits: run[0].group_size == run[-1].group_size)
    return backend


def layers(draft, height=5, width=7):
    """Kernels come again with other sizes, buffers are reused, and a grouped layer's grid has three axes."""
    x = first = draft.conv(draft.tensor(2, height, width, 4), 8, 3, "relu")
    x = draft.conv(draft.depthwise(x, 5), 16, 3, "relu", groups=2)
    x = draft.conv(draft.conv(x, 4, 3, "relu"), 8, 3, "relu")
    x = draft.add(ops.Pool2D("max", (3, 3), (2, 2), around(1)), draft.binary("mul", x, first))
    return [draft.add(ops.Softmax(3), x), first]


NETWORK = Case("", frozenset(), DataType.F32, layers)


def test_each_run_gives_what_single_launches_give(convoying, limited):
    program, inputs = NETWORK.build()
    executable = convoying.compile(program, CompileOptions())
    assert sum(isinstance(each, Member) and each.position > 0 for each in executable.dispatches) >= 4
    assert check(convoying, NETWORK)
    single = limited(convoy_groups=0).compile(program, CompileOptions())
    assert not any(isinstance(each, Member) for each in single.dispatches)
    for run in range(4):
        given = [inputs[0] + np.float32(run)]
        on_device = [tensor.numpy() for tensor in executable.run_tensors([to_device(given[0])])]
        for expected, *results in zip(single.run(given), executable.run(given), on_device, strict=True):
            np.testing.assert_array_equal(*results)
            assert_matches(results[0], expected, tolerance(program, DataType.F32), f"run {run}")


def test_a_profile_times_each_launch_and_leaves_the_next_run_sound(convoying):
    program, inputs = NETWORK.build()
    executable = convoying.compile(program, CompileOptions())
    expected = executable.run(inputs)
    seconds = executable.profile([-inputs[0]])
    assert len(seconds) == len(executable.steps)
    assert min(seconds) > 0
    np.testing.assert_array_equal(executable.run(inputs)[0], expected[0])


def test_one_convoy_serves_several_sizes(convoying):
    FreeCase(layers, DataType.F32, [(5, 7), (9, 11), (3, 4)]).check(convoying)


@pytest.mark.slow
def test_every_kernel_compiles_in_a_convoy(limited, monkeypatch):
    backend, by_kernel = limited(is_gpu=True, fast_local_memory=True), {}

    def stop(launches):
        for each in launches:
            by_kernel.setdefault(each.kernel, replace(each, seat=Seat(0, tuple(range(len(each.slots))))))
        raise InterruptedError

    monkeypatch.setattr(backend.device, "prepare", stop)
    for program in [case.build()[0] for case in (*CASES, *GPU_CASES)] + [case.plan()[0] for case in FREE_CASES]:
        with contextlib.suppress(InterruptedError, AclError):
            backend.compile(program, CompileOptions())
    assert len(by_kernel) >= 30
    program = pyopencl.Program(backend.device.queue.context, convoy_source.source_of(list(by_kernel.values())))
    assert program.build("-cl-std=CL1.2 -w", cache_dir=False).kernel_names == "convoy"


def launch(groups, kernel="unary", sources=1, **constants):
    slots = {f"src{index}": Slot(4) for index in range(sources)}, {"dst": Slot(4)}
    return Launch(kernel, {"WG": 128, **constants}, {}, *slots, (groups, 1, 1))


def numbers(launches, limits=CARD):
    return [each.seat and each.seat.convoy for each in convoys.formed(launches, {}, limits)]


def test_a_launch_that_fills_the_device_stays_single():
    assert numbers([launch(80)] * 8 + [launch(81)] + [launch(1)] * 8) == [0] * 8 + [None] + [2] * 8


def test_a_demanding_launch_leaves_its_neighbours_their_room():
    demanding = launch(2, kernel="attention", DST_T=Element.F32, DEPTH=64)
    assert numbers([launch(80)] * 14 + [demanding] + [launch(40)] * 3 + [launch(41)]) == [0] * 14 + [1] * 4 + [None]


def test_short_runs_and_other_devices_have_no_convoys():
    assert numbers([launch(1)] * 3) + numbers([launch(1)] * 20, Limits()) == [None] * 23


def test_a_convoy_names_a_shared_buffer_once_and_its_arguments_fit():
    launches = [launch(1, sources=1 if index < 3 else 30) for index in range(51)]
    owners = {each.writes["dst"]: 0 for each in launches}
    seats = [each.seat for each in convoys.formed(launches, owners, CARD) if each.seat]
    assert [seat.buffers for seat in seats[:3]] == [(0, 1), (2, 1), (3, 1)]
    for number in {seat.convoy for seat in seats}:
        own = [seat for seat in seats if seat.convoy == number]
        assert 16 * len(own) + 8 * (3 + max(max(seat.buffers) for seat in own)) <= 4096
