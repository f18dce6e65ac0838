"""Runs at the same sizes are replayed, and large inputs go through pinned memory. No result may change by a bit."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from acl.core import CompileOptions, DataType
from acl.core.gpu.driver import staging
from acl.core.testing import Case, check
from acl.core.testing.gpu_cases import GPU_CASES
from acl.core.testing.gpu_free_sizes import FreeCase
from acl.gles.context import traits_of
from acl.gles.replay import Replay


def network(draft, side=9):
    """Its layers share shaders, and differ in their uniforms."""
    x = draft.tensor(1, side, 5, 8)
    for filters in (12, 8, 16, 8, 4):
        x = draft.conv(x, filters, 1, "relu6")
    return [x]


def test_replays_of_two_programs_take_turns(backend, monkeypatch):
    mali = traits_of("Mali-G57 (Panfrost)", is_software=False)
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, image_texels=65536, **mali))
    replays, run = [], Replay.run
    monkeypatch.setattr(Replay, "run", lambda replay: replays.append(run(replay)))
    built = [
        Case("", frozenset(), DataType.F32, lambda draft, side=side: network(draft, side)).build() for side in (9, 4)
    ]
    calls = [(backend.compile(program, CompileOptions()), x) for program, [x] in built]
    calls += [(executable, -x) for executable, x in calls]
    expected = [executable.run([x])[0] for executable, x in calls]
    assert not replays
    for (executable, x), result in 2 * list(zip(calls, expected)):
        np.testing.assert_array_equal(executable.run([x])[0], result)
    assert len(replays) == 8


def test_new_sizes_are_recorded_anew(backend):
    FreeCase(network, DataType.F32, [(3,)] * 4 + [(70,)] * 4 + [(3,)]).check(backend)


def test_a_large_input_arrives_whole(device, monkeypatch):
    monkeypatch.setattr(staging, "LARGE_BYTES", 2**12)
    monkeypatch.setattr(staging, "AREA_BYTES", 2**14)
    monkeypatch.setattr(device, "limits", replace(device.limits, is_discrete=True))
    data = np.random.default_rng(0).integers(256, size=50_003, dtype=np.uint8)
    result = np.empty_like(data)
    device.read([device.upload(data)], [result])
    np.testing.assert_array_equal(result, data)
    assert vars(device).pop("_pinned")


def test_a_card_bakes_a_networks_shaders(backend, monkeypatch):
    limits = backend.device.limits
    monkeypatch.setattr(
        backend.device, "limits", replace(limits, is_gpu=True, fast_local_memory=True, timed_shaders=True)
    )
    [block] = (case for case in GPU_CASES if case.name == "gpu-block-f32")
    monkeypatch.setattr("acl.core.gpu.backend._LEAST_BAKED_NODES", 8)
    assert not any(dispatch.uniform for dispatch in backend.compile(block.build()[0], CompileOptions()).dispatches)
    assert check(backend, block)


@pytest.fixture
def in_turns(backend, monkeypatch):
    """A device that runs dispatches one by one shows that the count is kept, and not that it is waited for."""
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, overlaps_dispatches=True))
    monkeypatch.setattr("acl.core.gpu.loaded._LEAST_NETWORK_LAUNCHES", 0)
    monkeypatch.setattr("acl.core.gpu.loaded._RUNS_BEFORE_RECORDING", 0)
    return backend


def count_of(replay, device):
    count = np.empty(1, np.int32)
    with device.active():
        device.read([replay._count], [count])
    return int(count[0])


def test_dispatches_that_take_turns(in_turns):
    [block] = (case for case in GPU_CASES if case.name == "gpu-block-f32")
    assert sum(each.takes_turns for each in in_turns.compile(block.build()[0], CompileOptions()).dispatches) >= 3
    assert check(in_turns, block)


def test_an_interrupted_replay_leaves_the_next_one_its_count(in_turns, monkeypatch):
    replays, run = [], Replay.run
    monkeypatch.setattr(Replay, "run", lambda replay: replays.append(replay) or run(replay))
    program, inputs = Case("", frozenset(), DataType.F32, network).build()
    executable = in_turns.compile(program, CompileOptions())
    [expected], [replay] = executable.run(inputs), replays
    assert count_of(replay, in_turns.device) == 0
    replay._batches[1].insert(0, Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        executable.run([-inputs[0]])
    assert count_of(replay, in_turns.device) > 0
    del replay._batches[1][0]
    np.testing.assert_array_equal(executable.run(inputs)[0], expected)
    assert count_of(replay, in_turns.device) == 0
