"""MiniLM's stream of sentences on a GPU, against the same calls repeated: python -m benchmarks.gpu_shapes MODEL

Each round loads the model anew, so the stream meets its lengths for the first time. Needs onnxruntime and pillow.
"""

from __future__ import annotations

import argparse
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
    """The seconds of the stream. Then each call is made twice: the seconds of the first calls, and of their repeats."""
    with acl.graph.load(path, target) as model:
        model.run(first)
        stream = sum(seconds_of(model, feed) for feed in feeds)
        changed, repeated = np.sum([[seconds_of(model, feed) for _ in range(2)] for feed in feeds], axis=0)
    return stream, changed, repeated


def spread(ratios: np.ndarray) -> str:
    return f"{np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def worst_error(path: Path, target: str, feeds: list[Feed]) -> float:
    oracle = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    with acl.graph.load(path, target) as model:
        pairs = [pair for feed in feeds for pair in zip(model.run(feed), oracle.run(None, feed), strict=True)]
    return float(np.max([np.abs(actual - expected).max() / np.abs(expected).max() for actual, expected in pairs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--targets", nargs="+", choices=["cl", "gles"], default=["cl", "gles"])
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    first, *feeds = sentences(options.model)
    print(f"{len(feeds)} sentences; medians of {options.rounds} rounds")
    print("| Target | Stream, ms | Repeated, ms | Stream / repeated | The same, call by call | Error |")
    print("|---|---|---|---|---|---|")
    for target in options.targets:
        error = worst_error(options.model, target, [first, *feeds])
        if not error <= TOLERANCE:
            raise SystemExit(f"{target} is off by {error:.2g} of the largest output")
        rounds = [one_round(options.model, target, first, feeds) for _ in range(options.rounds)]
        stream, changed, repeated = np.transpose(rounds)
        times = f"{1e3 * np.median(stream):.0f} | {1e3 * np.median(repeated):.0f}"
        print(f"| {target} | {times} | {spread(stream / repeated)} | {spread(changed / repeated)} | {error:.1e} |")


if __name__ == "__main__":
    main()
