"""What a model costs its neighbours: CPU time while it is idle, and the slow-down of two models run in turn.

Two models also evict each other from the caches. The row for 1 thread shows that part alone, since nothing spins there.
"""

from functools import partial
from typing import Any

from .engines import ENGINES
from .latency import select_models
from .models import Model
from .output import markdown_table, new_document, new_parser, save
from .workers import Worker, interleave


def measure(models: list[Model], engine: str, threads: int, rounds: int) -> dict[str, Any]:
    names = [model.name for model in models]
    with Worker(engine, threads) as worker:
        for model in models:
            worker.call("load", model.name, model.file_for(engine), model.photo())
        groups = [*((name,) for name in names), tuple(names)]
        timings = interleave({group: partial(worker.call, "time", group, 0.2) for group in groups}, rounds)
        idle = worker.call("idle_cpu", names[0], 1.0)
    return {
        "engine": engine,
        "threads": threads,
        "apart_ms": sum(timings[name,].median for name in names) * 1e3,
        "in_turn_ms": timings[tuple(names)].median * 1e3,
        "idle_cpu_ms": idle * 1e3,
    }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--models", nargs=2, default=["mobilenet_v2", "squeezenet1_1"])
    parser.add_argument("--engines", nargs="+", default=["acl", "onnxruntime"], choices=ENGINES)
    parser.add_argument("--threads", nargs="+", default=[1, 2], type=int)
    parser.add_argument("--rounds", default=5, type=int)
    options = parser.parse_args()
    models = select_models(options.models, parser)
    results = [measure(models, e, threads, options.rounds) for e in options.engines for threads in options.threads]
    save(new_document(results), options.json)
    header = [" and ".join(model.name for model in models), "Threads", "Apart, ms", "In turn, ms", "Change"]
    lines = [
        [
            ENGINES[result["engine"]].title,
            str(result["threads"]),
            f"{result['apart_ms']:.1f}",
            f"{result['in_turn_ms']:.1f}",
            f"{result['in_turn_ms'] / result['apart_ms'] - 1:+.0%}",
            f"{result['idle_cpu_ms']:.1f}",
        ]
        for result in results
    ]
    print(markdown_table([*header, "CPU ms in the idle second after a run"], lines))


if __name__ == "__main__":
    main()
