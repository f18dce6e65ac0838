"""Times one call, repeated, on each engine in turn. `latency` and `prepared` are made of this."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from . import report
from .comparison import timed_result
from .engines import ENGINES, Feed
from .output import stderr
from .workers import EngineError, Worker, interleave

QUICK_HELP = "3 short rounds, not 11"


@dataclass(frozen=True)
class Case:
    name: str
    file_for: Callable[[str], str]  # from an engine's name
    make_input: Callable[[], np.ndarray | Feed]
    engines: list[str]  # those that can read it
    oracle: str
    difference: Callable[[list[np.ndarray], list[np.ndarray]], float]
    tolerance: float


def compare(case: Case, workers: dict[str, Worker], engines: list[str], rounds: int, turn: float) -> dict[str, Any]:
    """For each of `engines` that reads the model, its times and its error, or why it failed."""
    x = case.make_input()
    timed = [engine for engine in engines if engine in case.engines]

    def load(engine: str) -> Any:
        try:
            workers[engine].call("clear")
            return workers[engine].call("load", case.name, case.file_for(engine), x)
        except (EngineError, subprocess.CalledProcessError) as error:
            return error

    loaded = list(dict.fromkeys([*timed, case.oracle]))
    with ThreadPoolExecutor() as pool:
        outputs = dict(zip(loaded, pool.map(load, loaded)))
    if isinstance(outputs[case.oracle], Exception):
        sys.exit(f"{case.name}: nothing to check against, since {case.oracle} failed: {outputs[case.oracle]}")

    results: dict[str, Any] = {e: {"failure": str(outputs[e])} for e in timed if isinstance(outputs[e], Exception)}
    turns = {e: partial(workers[e].call, "time", [case.name], turn) for e in timed if e not in results}
    for engine, timing in interleave(turns, rounds).items():
        error = case.difference(outputs[engine], outputs[case.oracle])
        results[engine] = timed_result(timing, error, case.tolerance)
    return results


def compare_all(cases: list[Case], options: argparse.Namespace) -> list[report.Row]:
    rounds, turn = (3, 0.05) if options.quick else (11, 0.15)
    rows = []
    for threads in options.threads:
        with ExitStack() as stack:
            workers = {engine: stack.enter_context(Worker(engine, threads)) for engine in ENGINES}
            for case in cases:
                results = compare(case, workers, options.engines, options.rounds or rounds, turn)
                rows.append({"model": case.name, "threads": threads, "engines": results})
                stderr.print(report.progress_line(rows[-1]))
    return rows
