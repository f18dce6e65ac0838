"""Resident memory after many different shapes in a seeded order, and after the largest alone, each in a new process."""

import itertools
import math
import random

from .engines import DYNAMIC_LOADERS, ENGINES
from .jobs import select_jobs
from .output import markdown_table, new_document, new_parser, save
from .stream_session import in_new_process

SHAPES = {
    "minilm": list(itertools.product(range(1, 9), range(4, 129))),
    "ppocr_v4_det": list(itertools.product([1], [3], range(32, 1025, 32), range(32, 1025, 32))),
}


def sample_shapes(job: str, count: int) -> list[tuple[int, ...]]:
    """The largest is always among them."""
    *others, largest = SHAPES[job]
    seeded = random.Random(0)
    return seeded.sample([largest, *seeded.sample(others, count - 1)], count)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--jobs", nargs="+", default=["*"], metavar="PATTERN")
    parser.add_argument("--engines", nargs="+", default=["acl", "onnxruntime"], choices=DYNAMIC_LOADERS)
    parser.add_argument("--threads", default=2, type=int)
    parser.add_argument("--count", default=1000, type=int, help="how many shapes")
    options = parser.parse_args()
    if not 1 <= options.count <= (most := min(map(len, SHAPES.values()))):
        parser.error(f"--count must be from 1 to {most}")
    results, lines = [], []
    for job, engine in itertools.product(select_jobs(options.jobs, parser, list(SHAPES)), options.engines):
        shapes = sample_shapes(job.name, options.count)
        largest = max(shapes, key=math.prod)
        alone, many = (
            in_new_process(engine, options.threads, "memory_after", job.name, s) for s in ([largest], shapes)
        )
        case = {"job": job.name, "engine": engine, "threads": options.threads, "count": options.count}
        results.append({**case, "largest_alone": alone, "all_shapes": many})
        lines.append([f"{job.name}, up to {'x'.join(map(str, largest))}", ENGINES[engine].title])
        for figure in ("resident_mb", "peak_mb"):
            lines[-1] += [f"{alone[figure]:.0f}", f"{many[figure]:.0f}", f"{many[figure] / alone[figure] - 1:+.0%}"]
    save(new_document(results), options.json)
    after = f"{options.count:,} shapes"
    header = ["Resident MB", "Engine", "Largest alone", after, "Change", "Peak, alone", f"Peak, {after}", "Change"]
    print(markdown_table(header, lines))


if __name__ == "__main__":
    main()
