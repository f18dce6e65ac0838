"""ONNX's own node cases, on the reference back end."""

import pytest

from .node_cases import check_cases_in_scope, check_other_cases


@pytest.mark.parametrize("stored", [False, True], ids=["fed operands", "stored operands"])
def test_cases_in_scope_pass_or_are_refused(stored):
    check_cases_in_scope("reference", stored)


def test_other_cases_never_give_a_wrong_answer():
    check_other_cases("reference")
