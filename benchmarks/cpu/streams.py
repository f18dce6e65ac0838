"""Time jobs whose shapes change from call to call, each whole after its first call, beside ONNX Runtime and OpenVINO.

python -m benchmarks.cpu.streams --quick --jobs minilm 'ppocr*' --threads 1
"""

import math
import sys
from functools import partial
from typing import Any

import numpy as np

from . import report
from .comparison import add_comparison_options, conclude, timed_result
from .engines import DYNAMIC_LOADERS
from .jobs import Job, select_jobs, worst_difference
from .output import new_document, new_parser, stderr
from .stream_session import in_new_process
from .workers import EngineError, interleave

ORACLE = "onnxruntime"


def compare(job: Job, threads: int, engines: list[str], rounds: int) -> dict[str, Any]:
    """For each of `engines`, its times and its error, or why it failed."""
    outputs: dict[str, list[np.ndarray]] = {}
    failures: dict[str, str] = {}

    def turn(engine: str) -> float:
        if engine in failures:
            return math.nan
        try:
            seconds, kept = in_new_process(engine, threads, "time_whole", job.name, engine not in outputs)
        except EngineError as error:
            failures[engine] = str(error)
            return math.nan
        outputs.setdefault(engine, kept)
        return seconds

    timings = interleave({engine: partial(turn, engine) for engine in engines}, rounds)
    if ORACLE not in engines:
        turn(ORACLE)
    if ORACLE not in outputs:
        sys.exit(f"{job.name}: nothing to check against, since {ORACLE} failed: {failures[ORACLE]}")
    return {
        engine: {"failure": failures[engine]}
        if engine in failures
        else timed_result(timing, worst_difference(outputs[engine], outputs[ORACLE]), job.tolerance)
        for engine, timing in timings.items()
    }


def main(arguments: list[str] | None = None) -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--jobs", nargs="+", default=["*"], metavar="PATTERN")
    add_comparison_options(parser, quick="1 round, not 3")
    options = parser.parse_args(arguments)
    jobs = select_jobs(options.jobs, parser)
    engines = [engine for engine in options.engines if engine in DYNAMIC_LOADERS]
    if not engines:
        stderr.print(f"The jobs are left out, since they run only on {', '.join(DYNAMIC_LOADERS)}.")
        return 0

    rows = []
    for threads in options.threads:
        for job in jobs:
            results = compare(job, threads, engines, options.rounds or (1 if options.quick else 3))
            rows.append({"model": job.name, "threads": threads, "engines": results})
            stderr.print(report.progress_line(rows[-1]))
    return conclude(new_document(rows), options.json)


if __name__ == "__main__":
    sys.exit(main())
