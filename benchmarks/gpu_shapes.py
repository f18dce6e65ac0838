"""MiniLM's stream of sentences on a GPU, against the same calls repeated: python -m benchmarks.gpu_shapes MODEL

Each round loads the model anew, so the stream meets its lengths for the first time. Needs onnxruntime and pillow.
"""

from __future__ import annotations

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import onnxruntime

import acl.graph

from .cpu.engines import Feed
from .cpu.feeds import sentences

TOLERANCE = 1e-4  # of the largest output, against ONNX Runtime on the CPU


def seconds_of(model: acl.graph.Model, feed: Feed) -> float:
    start = time.perf_counter()
    model.run(feed)
    return time.perf_counter() - start


def one_round(path: Path, target: str, first: Feed, feeds: list[Feed]) -> tuple[float, float, float]:
    """The seconds of the stream, of the same stream again, and of its calls when each follows itself."""
    with acl.graph.load(path, target) as model:
        model.run(first)
        new, again = (sum(seconds_of(model, feed) for feed in feeds) for _ in range(2))
        return new, again, sum([seconds_of(model, feed) for _ in range(2)][1] for feed in feeds)


def worst_error(path: Path, target: str, feeds: list[Feed]) -> float:
    oracle = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    with acl.graph.load(path, target) as model:
        pairs = [pair for feed in feeds for pair in zip(model.run(feed), oracle.run(None, feed), strict=True)]
    return float(np.max([np.abs(actual - expected).max() / np.abs(expected).max() for actual, expected in pairs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--targets", nargs="+", choices=["cl", "gles"], default=["cl", "gles"])
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    first, *feeds = sentences(options.model)
    print(f"{len(feeds)} sentences; medians of {options.rounds} rounds")
    print("| Target | Stream, ms | Again, ms | Repeated, ms | Stream / repeated | Its range | Error |")
    print("|---|---|---|---|---|---|---|")
    for target in options.targets:
        error = worst_error(options.model, target, [first, *feeds])
        if not error <= TOLERANCE:
            raise SystemExit(f"{target} is off by {error:.2g} of the largest output")
        rounds = [one_round(options.model, target, first, feeds) for _ in range(options.rounds)]
        times = " | ".join(f"{1e3 * statistics.median(column):.1f}" for column in zip(*rounds))
        ratios = [new / repeated for new, _, repeated in rounds]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {target} | {times} | {statistics.median(ratios):.2f} | {spread} | {error:.1e} |", flush=True)


if __name__ == "__main__":
    main()
