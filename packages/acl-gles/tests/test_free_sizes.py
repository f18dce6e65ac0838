"""One executable serves many sizes."""

import pytest

from acl.core.testing.gpu_free_sizes import FREE_CASES, FREE_CASES_BY_NAME, QUICK_FREE_CASES, FreeCase

CASES = [pytest.param(case, marks=() if case in QUICK_FREE_CASES else pytest.mark.slow) for case in FREE_CASES]
ATTENTION = FREE_CASES_BY_NAME["attention-f32"]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_one_executable_serves_several_sizes(backend, case):
    case.check(backend)


def test_a_new_length_builds_no_shader_even_where_its_grid_outgrows_one_dispatch(backend, monkeypatch):
    monkeypatch.setattr(backend.device, "group_limit", (5, 5, 5))
    executable, _ = ATTENTION.compile(backend)
    monkeypatch.setattr(backend.device, "prepare", None)
    for numbers in ((3, 40), (2, 3)):
        ATTENTION.check_at(executable.at(numbers), numbers)


def test_no_plan_is_kept_for_loops_that_llvmpipe_would_cut_short(backend):
    if backend.device.limits.loop_iterations is None:
        return
    for name, planned, longer in (("long_product-f32", (1200,), (9000,)), ("reductions-f32", (3, 5000), (3, 70_000))):
        case = FREE_CASES_BY_NAME[name]
        assert not FreeCase(case.recipe, case.data_type, [planned]).compile(backend)[1].hold(longer)
