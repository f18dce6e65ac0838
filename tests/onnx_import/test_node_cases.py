"""ONNX's own node cases, on each target. acl-graph's tests run them on the reference back end."""

import runpy
from pathlib import Path

import pytest

SUITE = runpy.run_path(Path(__file__).parents[2] / "packages/acl-graph/tests/onnx_import/node_cases.py")
GPUS = [pytest.param(name, marks=[pytest.mark.slow, getattr(pytest.mark, name)]) for name in ("cl", "gles")]

pytestmark = pytest.mark.parametrize("target", ["neon", *GPUS])


@pytest.mark.parametrize("stored", [False, True], ids=["fed operands", "stored operands"])
def test_cases_in_scope_pass_or_are_refused(target, stored):
    SUITE["check_cases_in_scope"](target, stored)


def test_other_cases_never_give_a_wrong_answer(target):
    SUITE["check_other_cases"](target)
