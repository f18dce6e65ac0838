"""The peak memory of attention over many tokens, written as MatMul, Softmax and MatMul, beyond its inputs and output.

It counts loading, planning and one run, each engine in a new process. The exit status is 1 if a result is wrong.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

from .engines import DYNAMIC_LOADERS, ENGINES, Feed, resident_bytes
from .models import difference
from .output import markdown_table, new_document, new_parser, save
from .workers import Worker

HEADS, DEPTH = 8, 64
TOLERANCE = 2e-4
ATTENTION = """
<ir_version: 8, opset_import: ["" : 17]>
attention (float[{shape}] query, float[{shape}] key, float[{shape}] value) => (float[{shape}] result)
<float scale = {{{scale}}}>
{{
    turned = Transpose<perm = [0, 1, 3, 2]>(key)
    products = MatMul(query, turned)
    scores = Mul(products, scale)
    weights = Softmax<axis = -1>(scores)
    result = MatMul(weights, value)
}}
"""


def save_attention(tokens: int, folder: str) -> str:
    path = str(Path(folder, f"attention_{tokens}.onnx"))
    text = ATTENTION.format(shape=f"1, {HEADS}, {tokens}, {DEPTH}", scale=DEPTH**-0.5)
    onnx.save(onnx.parser.parse_model(text), path)
    return path


def seeded_feed(tokens: int) -> Feed:
    random = np.random.default_rng(0)
    return {name: random.standard_normal((1, HEADS, tokens, DEPTH), np.float32) for name in ("query", "key", "value")}


def error_of(result: np.ndarray, feed: Feed) -> float:
    """On a sample of the queries, against float64."""
    rows = np.linspace(0, result.shape[2] - 1, 32, dtype=int)
    weights = np.exp(feed["query"][:, :, rows].astype(np.float64) @ feed["key"].swapaxes(2, 3) * DEPTH**-0.5)
    return difference([result[:, :, rows]], [weights @ feed["value"] / weights.sum(axis=-1, keepdims=True)])


class Meter:
    """The worker's side."""

    def __init__(self, engine: str, threads: int) -> None:
        self.load = lambda path: DYNAMIC_LOADERS[engine](path, threads)

    def measure(self, tokens: int) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            self.load(save_attention(2, folder))(seeded_feed(2))  # so that the engine's own code is not counted
            feed, path = seeded_feed(tokens), save_attention(tokens, folder)
            before = resident_bytes()
            [result] = self.load(path)(feed)
            extra = resident_bytes("VmHWM") - before - result.nbytes
        return {"extra_mb": extra / 1e6, "agrees": error_of(result, feed) <= TOLERANCE}


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--tokens", default=8192, type=int)
    parser.add_argument("--threads", default=2, type=int)
    parser.add_argument(
        "--engines", nargs="+", default=["acl"], choices=DYNAMIC_LOADERS, help="one that holds the scores needs GBs"
    )
    options = parser.parse_args()
    results = {}
    for engine in options.engines:
        with Worker(engine, options.threads, Meter) as worker:
            results[engine] = worker.call("measure", options.tokens)
    save(new_document({"tokens": options.tokens, "threads": options.threads, "engines": results}), options.json)
    lines = [[ENGINES[e].title, f"{r['extra_mb']:.1f}", "yes" if r["agrees"] else "NO"] for e, r in results.items()]
    print(markdown_table([f"Attention, {options.tokens:,} tokens", "Peak extra MB", "Right"], lines))
    return int(not all(result["agrees"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
