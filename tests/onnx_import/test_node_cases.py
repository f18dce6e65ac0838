"""ONNX's own node cases, on each target. acl-graph's tests run them on the reference back end."""

import runpy
from pathlib import Path

import pytest

SUITE = runpy.run_path(Path(__file__).parents[2] / "packages/acl-graph/tests/onnx_import/node_cases.py")
GPUS = [pytest.param(name, marks=[pytest.mark.slow, getattr(pytest.mark, name)]) for name in ("cl", "gles")]


@pytest.mark.parametrize("target", ["neon", *GPUS])
@pytest.mark.parametrize("stored", [False, True], ids=["fed operands", "stored operands"])
def test_cases_pass_but_for_the_named_refusals(target, stored):
    SUITE["check_cases"](target, stored)


@pytest.mark.slow
def test_expanded_cases_pass_but_for_the_named_refusals():
    SUITE["check_cases"]("neon", stored=False, expanded=True)
