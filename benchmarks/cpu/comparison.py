"""What the tables of `make bench` share: their options, the form of their results and their exit status."""

import argparse
import sys
from pathlib import Path
from typing import Any

from . import report
from .engines import ENGINES
from .output import save, stderr
from .workers import Samples


def add_comparison_options(parser: argparse.ArgumentParser, quick: str) -> None:
    parser.add_argument("--engines", nargs="+", default=list(ENGINES), choices=ENGINES)
    parser.add_argument("--threads", nargs="+", default=[1, 2], type=int)
    parser.add_argument("--quick", action="store_true", help=quick)
    parser.add_argument("--rounds", type=int, help="overrides the number of rounds")


def timed_result(timing: Samples, error: float, tolerance: float) -> dict[str, Any]:
    return {
        "median_ms": timing.median * 1e3,
        "spread": timing.spread,
        "rounds_ms": [seconds * 1e3 for seconds in timing.rounds],
        "difference": min(error, sys.float_info.max),  # JSON has no infinity
        "agrees": error <= tolerance,
    }


def conclude(document: dict[str, Any], json_path: Path | None) -> int:
    """Save and print the figures. The exit status is 1 if acl failed or was wrong."""
    save(document, json_path)
    print(report.markdown(document), flush=True)
    rows = document["results"]
    wrong = {row["model"] for row in rows if "acl" in row["engines"] and not row["engines"]["acl"].get("agrees")}
    if wrong:
        stderr.print(f"acl failed or gave wrong outputs on: {', '.join(sorted(wrong))}")
    return int(bool(wrong))
