import pytest

from acl.core.testing import CASES, check
from acl.core.testing.gpu_refusals import GPU_REFUSALS

# Compiling a shader takes llvmpipe far longer than running it, so the quick run takes a spread sample.
SPREAD = [pytest.param(case, marks=() if "sample" in case.tags else pytest.mark.slow) for case in CASES]


@pytest.mark.parametrize("case", SPREAD, ids=str)
def test_conformance(backend, case):
    check(backend, case, refusals=GPU_REFUSALS)
