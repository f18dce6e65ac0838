"""Run `latency` and then `streams`, as `make bench` does. With only --models or only --jobs, run just that one."""

import argparse
import sys
from pathlib import Path

from . import latency, streams
from .comparison import add_comparison_options


def main() -> int:
    own = argparse.ArgumentParser(add_help=False)
    own.add_argument("--models", nargs="+", metavar="PATTERN", help="the models of `latency`")
    own.add_argument("--jobs", nargs="+", metavar="PATTERN", help="the jobs of `streams`")
    own.add_argument("--folder", type=Path, default=Path("build/bench"), help="for the JSON files and the chart")
    whole = argparse.ArgumentParser("python -m benchmarks.cpu", description=__doc__, parents=[own])
    add_comparison_options(whole, quick="fewer and shorter rounds")
    whole.parse_args()
    options, shared = own.parse_known_args()

    status = 0
    if options.models or not options.jobs:
        files = [f"--json={options.folder / 'latency.json'}", f"--chart={options.folder / 'latency.svg'}"]
        status |= latency.main([*shared, *files, "--models", *(options.models or ["*"])])
        print()
    if options.jobs or not options.models:
        status |= streams.main(
            [*shared, f"--json={options.folder / 'streams.json'}", "--jobs", *(options.jobs or ["*"])]
        )
    return status


if __name__ == "__main__":
    sys.exit(main())
