"""docs/models.md says what the importers and the back ends really accept."""

import runpy
from pathlib import Path

import pytest

from acl.core import DataType
from acl.core.numerics.evaluate import KERNELS
from acl.graph import registry

SCRIPT = runpy.run_path(Path(__file__).parents[1] / "scripts" / "operator_table.py")
STALE = "docs/models.md is out of date: run python scripts/operator_table.py"


def documented(part):
    return SCRIPT["pattern"](part).search(SCRIPT["PAGE"].read_text()).group().strip()


def test_operator_lists():
    for part, text in SCRIPT["operator_lists"]().items():
        assert documented(part) == text, STALE


@pytest.mark.parametrize(
    "target",
    ["neon", "reference", pytest.param("cl", marks=pytest.mark.cl), pytest.param("gles", marks=pytest.mark.gles)],
)
def test_back_end_column(target):
    header, _, *rows = (line.strip("| ").split(" | ") for line in documented("back ends").splitlines())
    cells = {row[0]: row[header.index(target)] for row in rows}
    assert cells == SCRIPT["column"](registry.open_backend(target)), STALE


def test_every_operator_has_a_row():
    kinds = DataType.F32, DataType.S32, DataType.U8
    assert {type(node.op) for kind in kinds for _, node in SCRIPT["sample_nodes"](kind)} == set(KERNELS)
