"""What a shape never seen costs above a repeat of the same call, in each job of `streams`.

A shape's cost is its first call's time less the median of the repeats that follow at once; the median of that over the
rounds, each in a new process. The noise is the same figure for the last repeat against the one before, at its worst.
"""

import itertools
from typing import Any

import numpy as np

from .engines import DYNAMIC_LOADERS, ENGINES
from .jobs import select_jobs
from .output import markdown_table, new_document, new_parser, save
from .stream_session import in_new_process

REPEATS = 3
ALLOWED_MS, ALLOWED_SHARE = 0.3, 0.03  # whichever is more


def summarize(milliseconds: np.ndarray) -> dict[str, list[float]]:
    """From times by round, shape and call, to figures by shape."""
    repeated = np.median(milliseconds[..., 1:], axis=-1)
    by_round = {
        "run_ms": repeated,
        "cost_ms": milliseconds[..., 0] - repeated,
        "noise_ms": milliseconds[..., -1] - milliseconds[..., -2],
    }
    return {name: np.median(values, axis=0).tolist() for name, values in by_round.items()}


def table_line(result: dict[str, Any]) -> list[str]:
    run, cost, noise = (np.array(result[name]) for name in ("run_ms", "cost_ms", "noise_ms"))
    allowed = np.maximum(ALLOWED_MS, ALLOWED_SHARE * run)
    return [
        result["job"],
        ENGINES[result["engine"]].title,
        str(result["threads"]),
        f"{np.median(run):.2f}",
        *(f"{pick(cost):+.2f} ms, {pick(cost / run):+.1%}" for pick in (np.median, np.max)),
        f"{noise.max():+.2f} ms, {(noise / run).max():+.1%}",
        f"{np.sum(cost > allowed)} ({np.sum(noise > allowed)}) of {cost.size}",
    ]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--jobs", nargs="+", default=["*"], metavar="PATTERN")
    parser.add_argument("--engines", nargs="+", default=["acl", "onnxruntime"], choices=DYNAMIC_LOADERS)
    parser.add_argument("--threads", nargs="+", default=[1], type=int)
    parser.add_argument("--rounds", default=3, type=int)
    options = parser.parse_args()
    results = []
    for job, threads in itertools.product(select_jobs(options.jobs, parser), options.threads):
        seconds: dict[str, list[Any]] = {engine: [] for engine in options.engines}
        for _, engine in itertools.product(range(options.rounds), seconds):
            seconds[engine].append(in_new_process(engine, threads, "time_new_shapes", job.name, REPEATS))
        for engine, times in seconds.items():
            results.append({"job": job.name, "engine": engine, "threads": threads, **summarize(np.array(times) * 1e3)})
    save(new_document(results), options.json)
    over = f"Over {ALLOWED_MS} ms and {ALLOWED_SHARE:.0%} (by noise)"
    header = ["A new shape", "Engine", "Threads", "Repeat, ms", "Median cost", "Worst cost", "Worst noise", over]
    print(markdown_table(header, map(table_line, results)))


if __name__ == "__main__":
    main()
