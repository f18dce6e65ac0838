"""Conformance cases that every back end runs. They need only NumPy, and work with any test runner.

@pytest.mark.parametrize("case", CASES, ids=str)
def test_conformance(case):
    check(MyBackend(), case)
"""

from . import (
    attention,
    convolutions,
    detection,
    elementwise,
    fourier,
    frames,
    indexing,
    movement,
    networks,
    rare,
    recurrent,
    reductions,
    regions,
    volumes,
)
from .case import Case
from .compare import assert_matches, check

CASES: tuple[Case, ...] = tuple(
    case
    for family in (
        convolutions,
        detection,
        elementwise,
        indexing,
        reductions,
        movement,
        networks,
        attention,
        recurrent,
        fourier,
        frames,
        volumes,
        regions,
        rare,
    )
    for case in family.cases()
)

__all__ = ["CASES", "Case", "assert_matches", "check"]
