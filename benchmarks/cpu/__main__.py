"""Run `latency`, `transformers`, `sequences` and `streams`, as `make bench` does, or those whose models are named."""

import argparse
import sys
from pathlib import Path

from . import latency, sequences, streams, transformers
from .comparison import add_comparison_options


def main() -> int:
    own = argparse.ArgumentParser(add_help=False)
    own.add_argument("--models", nargs="+", metavar="PATTERN", help="the models of `latency`")
    own.add_argument("--transformers", nargs="+", metavar="PATTERN", help="the models of `transformers`")
    own.add_argument("--sequences", nargs="+", metavar="PATTERN", help="the models of `sequences`")
    own.add_argument("--jobs", nargs="+", metavar="PATTERN", help="the jobs of `streams`")
    own.add_argument("--folder", type=Path, default=Path("build/bench"), help="for the JSON files and the chart")
    whole = argparse.ArgumentParser("python -m benchmarks.cpu", description=__doc__, parents=[own])
    add_comparison_options(whole, quick="fewer and shorter rounds")
    whole.parse_args()
    options, shared = own.parse_known_args()

    tables = [
        ("latency", latency.main, "models", [f"--chart={options.folder / 'latency.svg'}"]),
        ("transformers", transformers.main, "transformers", []),
        ("sequences", sequences.main, "sequences", []),
        ("streams", streams.main, "jobs", []),
    ]
    named = [table for table in tables if getattr(options, table[2])]
    status = 0
    for name, run, option, extra in named or tables:
        patterns = getattr(options, option) or ["*"]
        status |= run([*shared, *extra, f"--json={options.folder / name}.json", f"--{option}", *patterns])
        print()
    return status


if __name__ == "__main__":
    sys.exit(main())
