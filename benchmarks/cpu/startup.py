"""The time from process start to the first result, and the peak memory by then, beside each format's own engine."""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .engines import ENGINES
from .latency import select_models
from .models import Model
from .output import markdown_table, new_document, new_parser, save
from .workers import interleave


def compare(model: Model, threads: int, rounds: int, input_path: Path) -> dict[str, Any]:
    peaks: dict[str, list[int]] = {"acl": [], model.oracle: []}

    def start(engine: str) -> float:
        command = [sys.executable, "-m", "benchmarks.cpu.engines", engine, model.path, input_path, str(threads)]
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            answer = process.stdout.readline()
            seconds = time.perf_counter() - began
            if not answer:
                sys.exit(f"{engine} failed on {model.name}:\n{process.stderr.read()}")
        peaks[engine].append(int(answer))
        return seconds

    np.save(input_path, model.photo())
    for engine in peaks:  # fills the page cache and writes the bytecode
        start(engine)
    timings = interleave({engine: partial(start, engine) for engine in peaks}, rounds)
    return {
        engine: {"median_ms": t.median * 1e3, "spread": t.spread, "peak_mb": statistics.median(peaks[engine]) / 1e6}
        for engine, t in timings.items()
    }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["resnet50", "mobilenet_v2_224_int8"], metavar="PATTERN")
    parser.add_argument("--threads", nargs="+", default=[1, 2], type=int)
    parser.add_argument("--rounds", default=15, type=int)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    results, lines = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for model, threads in itertools.product(select_models(options.models, parser), options.threads):
            result = compare(model, threads, options.rounds, Path(folder, "input.npy"))
            results.setdefault(model.name, {})[threads] = result
            line = [model.name, str(threads), ENGINES[model.oracle].title]
            for figure in ("median_ms", "peak_mb"):
                ours, theirs = result["acl"][figure], result[model.oracle][figure]
                line += [f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}x"]
            lines.append(line)
    save(new_document(results), options.json)
    header = ["First result", "Threads", "Peer", "acl ms", "Peer ms", "acl / peer", "acl MB", "Peer MB", "acl / peer"]
    print(markdown_table(header, lines))


if __name__ == "__main__":
    main()
