"""The time from process start to the first result, and the memory of one process and of four.

acl runs the original file and the compiled one, beside each format's own engine.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import acl.graph

from .engines import ENGINES, Feed
from .jobs import prepared_path, require_prepared
from .latency import select_models
from .output import markdown_table, new_document, new_parser, save
from .transformers import FEEDS
from .workers import interleave

PROCESSES = 4


class Case(NamedTuple):
    name: str
    path: Path
    peer: str
    feed: Feed


@contextlib.contextmanager
def started(command: list[Any]) -> Iterator[tuple[int, float, int]]:
    """A process that has its first result: its id, the seconds that this took, and its peak memory by then."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "benchmarks.cpu.engines", *command], text=True, **pipes) as process:
        answer = process.stdout.readline()
        seconds = time.perf_counter() - began
        if not answer:
            sys.exit(f"{command[0]} failed on {command[1]}:\n{process.stderr.read()}")
        yield process.pid, seconds, int(answer)


def shared_megabytes(command: list[Any]) -> float:
    """Of several processes together. Their proportional set sizes count a shared page once."""
    with contextlib.ExitStack() as stack:
        ids = [stack.enter_context(started(command))[0] for _ in range(PROCESSES)]
        lines = (line for each in ids for line in Path(f"/proc/{each}/smaps_rollup").read_text().splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6


def compare(case: Case, threads: int, rounds: int, folder: Path) -> dict[str, Any]:
    compiled = folder / "model.acl"
    with acl.graph.load(case.path, "neon", threads=threads) as model:
        model.save(compiled)  # before any run, so free sizes get the usual plans
        with acl.graph.load(compiled) as loaded:  # closed, or this process would take a share of its pages
            for got, wanted in zip(loaded.run(case.feed), model.run(case.feed), strict=True):
                np.testing.assert_array_equal(got, wanted)
    inputs = []
    for index, (name, array) in enumerate(case.feed.items()):
        np.save(folder / f"{index}.npy", array)
        inputs.append(f"{name}={folder / f'{index}.npy'}")
    files = {"acl": ("acl", case.path), "compiled": ("acl", compiled), "peer": (case.peer, case.path)}
    commands = {key: [engine, path, str(threads), *inputs] for key, (engine, path) in files.items()}
    peaks: dict[str, list[int]] = {key: [] for key in commands}

    def start(key: str) -> float:
        with started(commands[key]) as (_, seconds, peak):
            peaks[key].append(peak)
            return seconds

    shared = {key: shared_megabytes(command) for key, command in commands.items()}  # it also writes the bytecode
    return {
        key: {
            "median_ms": times.median * 1e3,
            "spread": times.spread,
            "peak_mb": statistics.median(peaks[key]) / 1e6,
            "shared_mb": shared[key],
        }
        for key, times in interleave({key: partial(start, key) for key in commands}, rounds).items()
    }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--models", nargs="*", default=["resnet50", "mobilenet_v2_224_int8"], metavar="PATTERN")
    parser.add_argument("--transformers", nargs="*", default=["minilm"], choices=list(FEEDS), metavar="NAME")
    parser.add_argument("--threads", nargs="+", default=[1, 2], type=int)
    parser.add_argument("--rounds", default=15, type=int)
    options = parser.parse_args()
    require_prepared(options.transformers, parser)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    cases = []
    for model in select_models(options.models, parser) if options.models else ():
        [spec] = acl.graph.load(model.path, "reference").inputs
        cases.append(Case(model.name, model.path, model.oracle, {spec.name: model.photo()}))
    for name in options.transformers:
        cases.append(Case(name, prepared_path(name), "onnxruntime", FEEDS[name](prepared_path(name))))
    results, times, memory = {}, [], []
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            for threads in options.threads:
                result = compare(case, threads, options.rounds, Path(folder))
                results.setdefault(case.name, {})[threads] = result
                line = [case.name, str(threads), ENGINES[case.peer].title]
                ours, compiled, theirs = (result[key]["median_ms"] for key in ("acl", "compiled", "peer"))
                ratios = f"{theirs / ours:.2f}x", f"{theirs / compiled:.2f}x"
                times.append([*line, f"{theirs:.0f}", f"{ours:.0f}", ratios[0], f"{compiled:.0f}", ratios[1]])
                keys = "peer", "acl", "compiled"
                memory.append(line + [f"{result[key][of]:.0f}" for of in ("peak_mb", "shared_mb") for key in keys])
    save(new_document(results), options.json)
    columns = ["Peer ms", "acl ms", "Speed", "Compiled ms", "Speed"]
    print(markdown_table(["First result", "Threads", "Peer", *columns], times), end="\n\n")
    columns = [f"{who}{count}" for count in ("", f" x {PROCESSES}") for who in ("Peer", "acl", "Compiled")]
    print(markdown_table(["Memory, MB", "Threads", "Peer", *columns], memory))


if __name__ == "__main__":
    main()
