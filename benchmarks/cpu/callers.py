"""The throughput of one `threads=1` model that two Python threads call at once, and the memory that the second adds."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import acl.graph

from .engines import resident_bytes
from .latency import select_models
from .output import markdown_table, new_document, new_parser, save
from .workers import interleave


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--model", default="mobilenet_v2")
    parser.add_argument("--rounds", default=11, type=int)
    options = parser.parse_args()
    [chosen] = select_models([options.model], parser)
    x, model = chosen.photo(), acl.graph.load(chosen.path, "cpu", threads=1)

    def seconds_per_run(callers: int, runs: int = 40) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(callers) as pool:
            list(pool.map(model.run, [x] * runs))
        return (time.perf_counter() - start) / runs

    resident = []
    for callers in 1, 2:
        seconds_per_run(callers)
        resident.append(resident_bytes())
    timings = interleave({callers: partial(seconds_per_run, callers) for callers in (1, 2)}, options.rounds)
    gain, added = timings[1].median / timings[2].median, (resident[1] - resident[0]) / 1e6
    save(new_document({"gain": gain, "added_mb": added}), options.json)
    row = [chosen.name, f"{gain:.2f}x", f"{added:.1f}", f"{chosen.path.stat().st_size / 1e6:.1f}"]
    print(markdown_table(["Two callers", "Throughput over one", "Added MB", "Weights, MB"], [row]))


if __name__ == "__main__":
    main()
