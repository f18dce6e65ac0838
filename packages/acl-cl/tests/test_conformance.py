import pytest

from acl.core.testing import CASES, check
from acl.core.testing.gpu_refusals import GPU_REFUSALS

SAMPLED = [pytest.param(case, marks=() if "sample" in case.tags else pytest.mark.slow, id=str(case)) for case in CASES]
# Where the host logic decides otherwise for a GPU: shared reductions, constant windows, other default tiles.
AS_ON_A_GPU = [
    case
    for case in CASES
    if {"sample", "tiny"} <= case.tags and case.tags & {"reduce", "softmax", "normalize", "network", "matmul", "dense"}
]


@pytest.mark.parametrize("case", SAMPLED)
def test_conformance(backend, case):
    check(backend, case, refusals=GPU_REFUSALS)


@pytest.mark.slow
@pytest.mark.parametrize("case", AS_ON_A_GPU, ids=str)
def test_conformance_as_on_a_small_gpu(limited, case):
    check(limited(is_gpu=True, group_size=64, local_bytes=16384, compute_units=4), case, refusals=GPU_REFUSALS)
