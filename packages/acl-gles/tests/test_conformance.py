from dataclasses import replace

import pytest

from acl.core.testing import CASES, check
from acl.core.testing.gpu_cases import GPU_CASES
from acl.core.testing.gpu_refusals import GPU_REFUSALS

# Compiling a shader takes llvmpipe far longer than running it, so the quick run takes a spread sample.
SPREAD = [pytest.param(case, marks=() if "sample" in case.tags else pytest.mark.slow) for case in CASES]


@pytest.mark.parametrize("case", SPREAD, ids=str)
def test_conformance(backend, case):
    check(backend, case, refusals=GPU_REFUSALS)


@pytest.mark.slow
@pytest.mark.parametrize("case", {case.recipe: case for case in reversed(GPU_CASES)}.values(), ids=str)
def test_fusions_as_on_a_gpu(backend, monkeypatch, case):
    """Each in its first type."""
    monkeypatch.setattr(backend.device, "limits", replace(backend.device.limits, is_gpu=True, fast_local_memory=True))
    assert check(backend, case)
