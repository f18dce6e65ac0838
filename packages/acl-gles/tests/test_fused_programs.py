"""The results of the lowering that both GPU back ends share, on the one that compiles sooner."""

from dataclasses import replace

import pytest

from acl.core import CompileOptions, ops
from acl.core.testing import check
from acl.core.testing.case import F16, F32, REALS, each
from acl.core.testing.gpu_cases import GPU_CASES
from acl.core.testing.gpu_free_sizes import FreeCase
from acl.core.testing.gpu_mixtures import Mixture

TEXT_CASES = [
    case for case in GPU_CASES if case.name.split("-")[1] in ("rotation", "rotated", "gate", "positions", "causal")
]


def vocabulary(draft):
    """The layer reads reordered rows, and its last part has 6 filters."""
    rows = draft.add(ops.Transpose((1, 0, 2)), draft.tensor(2, 3, 64))
    residual = draft.tensor(3, 2, 70) if draft.data_type.is_float else None
    return draft.weighted(ops.Dense, rows, (70, 64), "relu", residual=residual)


@pytest.mark.parametrize("case", TEXT_CASES, ids=str)
def test_what_text_models_do_around_attention(backend, case):
    assert check(backend, case)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=() if seed < 16 else pytest.mark.slow) for seed in range(40)]
)
def test_random_programs(backend, monkeypatch, seed):
    """With a free length, and the odd ones with a fixed one."""
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, is_gpu=seed % 3 > 0))
    case = FreeCase(Mixture(seed), F32 if seed % 5 else F16, [(4,), (7,)])
    if seed % 2:
        case.check_at(backend.compile(case.build((4,))[0], CompileOptions()), (4,))
    else:
        case.check(backend)


@pytest.mark.parametrize("case", list(each("vocabulary", REALS, vocabulary)), ids=str)
def test_weights_beyond_the_largest_buffer_are_multiplied_in_parts(backend, monkeypatch, case):
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, buffer_bytes=4400))
    assert check(backend, case)
