"""Time 8-bit and 4-bit ONNX models and fast math beside the peers and beside acl's own F32, with each one's error.

python -m benchmarks.cpu.low_precision --models 'minilm*' --threads 1
"""

import statistics
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import transformers
from .engines import ENGINES, Feed, load_acl, load_openvino
from .jobs import prepared_path, require_prepared
from .models import MODELS
from .output import markdown_table, matching, new_document, new_parser, save
from .workers import Session, Worker, interleave

EIGHT_BIT = {"resnet50_qdq": "resnet50", "vit_tiny_qdq": "vit_tiny", "minilm_qdq": "minilm", "minilm_q8": "minilm"}
FOUR_BIT = {"minilm_q4": "minilm", "minilm_q4_1_token": "minilm"}
QUANTIZED = EIGHT_BIT | FOUR_BIT
FAST_MATH = ["resnet50", "minilm", "whisper_tiny_encoder", "detr_r50", "hand_landmark_lite_f16", "fastestdet"]
ROUNDS, TURN_SECONDS = 7, 0.15


class Contestant(NamedTuple):
    engine: str
    path: str
    fast_math: bool = False


class FastMathSession(Session):
    def __init__(self, engine: str, threads: int) -> None:
        super().__init__(engine, threads)
        loaders: dict[str, Callable[..., Any]] = {"acl": load_acl, "openvino": load_openvino}
        self.loader = partial(loaders[engine], fast_math=True)


def float_model(name: str) -> tuple[str, np.ndarray | Feed] | None:
    if name in MODELS:
        return (str(MODELS[name].path), MODELS[name].photo()) if MODELS[name].path else None
    return str(prepared_path(name)), transformers.FEEDS[name](prepared_path(name))


def file_name(name: str) -> str:
    return name.removesuffix("_1_token")


def contestants(name: str, float_path: str) -> dict[str, Contestant]:
    """acl in F32, acl in low precision, and then the peers."""
    if name in QUANTIZED:
        path = str(prepared_path(file_name(name)))
        others = {ENGINES[engine].title: Contestant(engine, path) for engine in ("acl", "onnxruntime", "openvino")}
    else:
        others = {ENGINES[engine].title: Contestant(engine, float_path, True) for engine in ("acl", "openvino")}
    return {"acl F32": Contestant("acl", float_path), **others}


def compare(entries: dict[str, Contestant], x: np.ndarray | Feed, threads: int) -> dict[str, dict[str, float]]:
    with ExitStack() as stack:
        turns, outputs = {}, {}
        for title, (engine, path, fast_math) in entries.items():
            worker = stack.enter_context(Worker(engine, threads, FastMathSession if fast_math else Session))
            outputs[title] = np.concatenate([each.ravel() for each in worker.call("load", "model", path, x)])
            turns[title] = partial(worker.call, "time", ["model"], TURN_SECONDS)
        timings, exact = interleave(turns, ROUNDS), outputs["acl F32"]
    errors = {title: float(np.linalg.norm(output - exact) / np.linalg.norm(exact)) for title, output in outputs.items()}
    return {title: {"median_ms": timings[title].median * 1e3, "error": errors[title]} for title in entries}


def table(heading: str, rows: list[dict[str, Any]]) -> str:
    lines, gains = [], []
    for row in rows:
        plain, ours, *peers = (result["median_ms"] for result in row["engines"].values())
        gains.append((plain / ours, min(peers) / ours))
        cells = [f"{each['median_ms']:.3g} ({each['error']:.2g})" for each in list(row["engines"].values())[1:]]
        lines.append([row["model"], str(row["threads"]), f"{plain:.3g}", *cells, *(f"{g:.2f}x" for g in gains[-1])])
    means = (f"**{statistics.geometric_mean(column):.2f}x**" for column in zip(*gains))
    lines.append(["**Geometric mean**", *[""] * (1 + len(rows[0]["engines"])), *means])
    return markdown_table([f"{heading}, ms (error)", "Threads", *rows[0]["engines"], "Over F32", "Over peer"], lines)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["*"], metavar="PATTERN")
    parser.add_argument("--threads", nargs="+", default=[1, 2], type=int)
    options = parser.parse_args()
    names, rows = matching(options.models, [*QUANTIZED, *FAST_MATH], "model", parser), []
    require_prepared([file_name(name) for name in names if name not in MODELS], parser)
    for name in names:
        if found := float_model(QUANTIZED.get(name, name)):
            path, x = found
            if name != file_name(name):  # as a decoder's step has
                x = {key: tokens[:, :1].copy() for key, tokens in x.items()}
            for threads in options.threads:
                rows.append(
                    {"model": name, "threads": threads, "engines": compare(contestants(name, path), x, threads)}
                )
    save(new_document(rows), options.json)
    for heading, family in ("8 bits", EIGHT_BIT), ("4 bits", FOUR_BIT), ("Fast math", FAST_MATH):
        if chosen := [row for row in rows if row["model"] in family]:
            print(table(heading, chosen), end="\n\n")
    print("The error is the length of the difference from acl's F32 outputs, over their length.")


if __name__ == "__main__":
    main()
