"""Time acl beside every peer that can read each model: batch 1, NumPy arrays in and out.

python -m benchmarks.cpu.latency --quick --models resnet18 'mobilenet*' --threads 1
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from . import report
from .comparison import add_comparison_options, conclude, timed_result
from .engines import ENGINES
from .models import MODELS, Model, difference
from .output import matching, new_document, new_parser, stderr
from .workers import EngineError, Worker, interleave


def compare(model: Model, workers: dict[str, Worker], engines: list[str], rounds: int, turn: float) -> dict[str, Any]:
    """For each of `engines` that reads the model, its times and its error, or why it failed."""
    x = model.photo()
    timed = [engine for engine in engines if model.suffix in ENGINES[engine].suffixes]

    def load(engine: str) -> Any:
        try:
            workers[engine].call("clear")
            return workers[engine].call("load", model.name, model.file_for(engine), x)
        except (EngineError, subprocess.CalledProcessError) as error:
            return error

    loaded = list(dict.fromkeys([*timed, model.oracle]))
    with ThreadPoolExecutor() as pool:
        outputs = dict(zip(loaded, pool.map(load, loaded)))
    if isinstance(outputs[model.oracle], Exception):
        sys.exit(f"{model.name}: nothing to check against, since {model.oracle} failed: {outputs[model.oracle]}")

    results: dict[str, Any] = {e: {"failure": str(outputs[e])} for e in timed if isinstance(outputs[e], Exception)}
    turns = {e: partial(workers[e].call, "time", [model.name], turn) for e in timed if e not in results}
    for engine, timing in interleave(turns, rounds).items():
        results[engine] = timed_result(timing, difference(outputs[engine], outputs[model.oracle]), model.tolerance)
    return results


def select_models(patterns: list[str], parser: argparse.ArgumentParser) -> list[Model]:
    chosen = [MODELS[name] for name in matching(patterns, list(MODELS), "model", parser)]
    for model in chosen:
        if model.path is None:
            stderr.print(f"{model.name}: left out, since ${model.folder_variable} does not hold {model.file}")
    return [model for model in chosen if model.path] or parser.error("none of the models was found")


def main(arguments: list[str] | None = None) -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["*"], metavar="PATTERN")
    add_comparison_options(parser, quick="3 short rounds, not 11")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios here")
    options = parser.parse_args(arguments)
    rounds, turn = (3, 0.05) if options.quick else (11, 0.15)
    models = select_models(options.models, parser)

    rows = []
    for threads in options.threads:
        with ExitStack() as stack:
            workers = {engine: stack.enter_context(Worker(engine, threads)) for engine in ENGINES}
            for model in models:
                results = compare(model, workers, options.engines, options.rounds or rounds, turn)
                rows.append({"model": model.name, "threads": threads, "engines": results})
                stderr.print(report.progress_line(rows[-1]))

    document = new_document(rows)
    status = conclude(document, options.json)
    if options.chart:
        report.draw_chart(document, options.chart)
    return status


if __name__ == "__main__":
    sys.exit(main())
