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
