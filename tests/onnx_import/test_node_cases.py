"""ONNX's own node cases, on acl-neon. acl-graph's tests run them on the reference back end."""

import runpy
from pathlib import Path

import pytest

SUITE = runpy.run_path(Path(__file__).parents[2] / "packages/acl-graph/tests/onnx_import/node_cases.py")


@pytest.mark.parametrize("stored", [False, True], ids=["fed operands", "stored operands"])
def test_cases_in_scope_pass_or_are_refused(stored):
    SUITE["check_cases_in_scope"]("neon", stored)


def test_other_cases_never_give_a_wrong_answer():
    SUITE["check_other_cases"]("neon")
