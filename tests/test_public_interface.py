"""Programs that were written against a release must keep working, so no change to the interface may go unseen."""

import runpy
from pathlib import Path

SCRIPT = runpy.run_path(Path(__file__).parents[1] / "scripts" / "public_interface.py")


def test_the_interface_is_the_listed_one():
    listed, found = SCRIPT["LISTING"].read_text().splitlines(), SCRIPT["listing"]().splitlines()
    assert found == listed, "if every old call still works, run python scripts/public_interface.py"
