"""Plans for the GPUs of boards give the reference's results. tests/models/test_boards.py compiles them for those."""

import math
from dataclasses import replace

import pytest

from acl.core import CompileOptions, DataType, ops
from acl.core.testing import Case, check, gpu_cases
from acl.core.testing.gpu_free_sizes import FreeCase
from acl.gles.context import traits_of


@pytest.fixture
def board(backend, monkeypatch):
    def imitate(renderer, **changes):
        traits = traits_of(renderer, is_software=False)
        traits["family"] = replace(traits["family"], **changes)
        monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, **traits))
        return backend

    return imitate


def layers(draft, height=20, width=14):
    first = draft.conv(draft.tensor(1, height, width, 3), 32, 3, "relu")
    return [draft.conv(draft.depthwise(draft.conv(first, 40, 3)), 22)]


def attention(draft):
    return gpu_cases.attention(draft, queries=35, keys=75, depth=24, width=40)


def one_row(draft):
    return draft.weighted(ops.Dense, draft.tensor(1, 72), (300, 72))


@pytest.mark.parametrize("renderer", ["Mali-G52 (Panfrost)", "V3D 4.2.14.0"])
@pytest.mark.parametrize("recipe", [layers, attention, one_row])
def test_a_long_launch_is_cut(board, renderer, recipe):
    backend, case = board(renderer, dispatch_multiply_adds=1000), Case("cut", frozenset(), DataType.F32, recipe)
    dispatches = backend.compile(case.build()[0], CompileOptions()).dispatches
    cut = [dispatch for dispatch in dispatches if len(dispatch.parts) > 1]
    assert cut
    assert {math.prod(counts) for dispatch in cut for _, counts in dispatch.parts} == {1}
    assert check(backend, case)


def test_a_launch_that_grows_is_cut(board):
    case = FreeCase(layers, DataType.F32, [(6, 7), (20, 14)])
    backend = board("Mali-G57 (Panfrost)", dispatch_multiply_adds=1000)
    case.check(backend)
    executable = case.compile(backend)[0].at((20, 14))
    case.check_at(executable, (20, 14))
    assert {math.prod(counts) for _, counts in executable.dispatches[0].parts} == {1}


@pytest.mark.parametrize(
    ("data_type", "fast_math"),
    [(DataType.F32, True), (DataType.F16, False), (DataType.F16, True), (DataType.QASYMM8_SIGNED, False)],
)
def test_a_mali_samples_weights_that_fit_and_may_multiply_in_f16(board, monkeypatch, data_type, fast_math):
    def recipe(draft):
        return draft.conv(draft.conv(draft.tensor(1, 9, 7, 16), 24, 3, method=ops.ConvolutionMethod.DIRECT), 22)

    backend, case = board("Mali-G57 (Panfrost)"), Case("mali", frozenset(), data_type, recipe)
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, image_texels=200))
    options, program = CompileOptions(fast_math=fast_math), case.build()[0]
    assert check(backend, case, options)
    executable = backend.compile(program, options)
    assert [dispatch.texture is not None for dispatch in executable.dispatches] == [False, True]
    in_halves = ["HALF_PRODUCTS" in dispatch._launch.constants for dispatch in executable.dispatches]
    assert in_halves == [False, fast_math and data_type is DataType.F16]


def test_short_launches_are_flushed_before_they_add_up(board, monkeypatch):
    def recipe(draft):
        x = draft.tensor(1, 8, 8, 16)
        for _ in range(12):
            x = draft.conv(x, 16)
        return x

    backend, handed = board("Mali-G57 (Panfrost)", dispatch_multiply_adds=2 * 64 * 16 * 16), []
    program, inputs = Case("short", frozenset(), DataType.F32, recipe).build()
    executable, queue = backend.compile(program, CompileOptions()), backend.device._queue
    monkeypatch.setattr(backend.device, "_queue", lambda run: handed.append(run) or queue(run))
    for _ in range(4):  # the later runs are replays
        executable.run(inputs)
    shares = [sum(each.watchdog_share for each in run) for run in handed]
    assert (sum(shares), max(shares)) == (4 * 6, 1)
