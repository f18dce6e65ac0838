"""TFLite's operators come back from a compiled file with the same bits, and its variables with their first values."""

import pytest

from ..runtime.compiled_files import assert_survives
from .cases import CASES
from .flatbuffer import build

# One for each family of cases and type of element.
SOME = list({tuple(name.split("-")[:2]): name for name in CASES}.values())


@pytest.mark.parametrize("name", SOME)
def test_operator(name, tmp_path):
    source, feeds = build(*CASES[name]())
    assert_survives(source, list(feeds), tmp_path / "model.acl", runs=2)
