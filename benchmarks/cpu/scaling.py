"""How the time per pixel changes at batch 10 and at ten times the pixels (708x708), against 1x224x224."""

import sys
from functools import partial
from typing import Any

from .models import CLASSIFIERS, Model, difference
from .output import markdown_table, new_document, new_parser, save
from .workers import Worker, interleave

SHAPES = {"base": (1, 3, 224, 224), "batch": (10, 3, 224, 224), "pixels": (1, 3, 708, 708)}


def measure(name: str, engine: str, threads: int, rounds: int) -> dict[str, Any]:
    """Milliseconds for each 224x224 pixels, by case."""
    with Worker(engine, threads) as worker, Worker("onnxruntime", threads) as oracle:
        for case, shape in SHAPES.items():
            model = Model(CLASSIFIERS, f"dynamic/{name}.onnx", shape)
            if model.path is None:
                sys.exit(f"${CLASSIFIERS} does not hold {model.file}")
            outputs, expected = (w.call("load", case, str(model.path), model.photo()) for w in (worker, oracle))
            if (error := difference(outputs, expected)) > model.tolerance:
                sys.exit(f"{engine} is off by {error:.2g} of the largest output on {name} at {shape}")
            oracle.call("clear")
        timings = interleave({case: partial(worker.call, "time", [case], 0.2) for case in SHAPES}, rounds)
    return {case: timings[case].median * 1e3 * 224**2 / (n * h * w) for case, (n, _, h, w) in SHAPES.items()}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["resnet18", "resnet50", "mobilenet_v2"])
    parser.add_argument("--engine", default="acl", choices=["acl", "onnxruntime", "openvino"])
    parser.add_argument("--threads", nargs="+", default=[1, 2], type=int)
    parser.add_argument("--rounds", default=3, type=int)
    options = parser.parse_args()
    results, lines = [], []
    for threads in options.threads:
        for name in options.models:
            times = measure(name, options.engine, threads, options.rounds)
            results.append({"model": name, "engine": options.engine, "threads": threads, "ms_per_224x224": times})
            changes = [f"{times[case] / times['base'] - 1:+.0%}" for case in ("batch", "pixels")]
            lines.append([name, str(threads), f"{times['base']:.1f}", *changes])
    save(new_document(results), options.json)
    print(markdown_table(["Time per pixel", "Threads", "224x224, ms", "Batch 10", "708x708"], lines))


if __name__ == "__main__":
    main()
