"""What distilgpt2's 500th token costs against its 50th: in an acl session, and in ONNX Runtime with the cache fed back.

The exit status is 1 if the two choose different tokens.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .engines import ENGINES, Feed, load_onnxruntime
from .feeds import next_token, saved_feed
from .jobs import prepared_path, require_prepared
from .output import markdown_table, new_document, new_parser, save
from .workers import Worker

MODEL = "distilgpt2_step"
EARLY, LATE = 50, 500  # places in the text, whose first 33 tokens are the prompt
NEIGHBOURS = 12  # on each side of those, which are timed too

Step = Callable[[Feed], np.ndarray]  # gives the logits, and keeps the cache


def acl_decoders(threads: int) -> Callable[[Feed], Step]:
    import acl.graph

    model = acl.graph.load(prepared_path(MODEL), "cpu", threads=threads)

    def start(cache: Feed) -> Step:
        session = model.session({name.replace("past", "present"): name for name in cache}, cache)
        return lambda feed: session.run(feed)[0]

    return start


def onnxruntime_decoders(threads: int) -> Callable[[Feed], Step]:
    run = load_onnxruntime(str(prepared_path(MODEL)), threads)

    def start(cache: Feed) -> Step:
        def step(feed: Feed) -> np.ndarray:
            logits, *present = run(feed | cache)
            cache.update(zip(list(cache), present, strict=True))
            return logits

        return step

    return start


DECODERS = {"acl": acl_decoders, "onnxruntime": onnxruntime_decoders}


class Generator:
    """The worker's side."""

    def __init__(self, engine: str, threads: int) -> None:
        self.load = lambda: DECODERS[engine](threads)

    def measure(self) -> dict[str, Any]:
        """Two texts take turns, one near each place, so that the machine's drift hits both alike."""
        start, tokens = self.load(), []
        texts = [timed_steps(start, EARLY - NEIGHBOURS, []), timed_steps(start, LATE - NEIGHBOURS, tokens)]
        pairs = [[next(text) for text in texts] for _ in range(2 * NEIGHBOURS + 1)]
        early, late = (statistics.median(seconds) * 1e3 for seconds in zip(*pairs))
        return {"early_ms": early, "late_ms": late, "tokens": tokens}


def timed_steps(start: Callable[[Feed], Step], first_timed: int, tokens: list[int]) -> Iterator[float]:
    """Generates greedily into `tokens`, and yields each step's seconds from the token at `first_timed` on."""
    feed = saved_feed(prepared_path(MODEL))
    step = start({name: feed.pop(name) for name in list(feed) if name.startswith("past")})
    while True:
        began = time.perf_counter()
        logits = step(feed)
        seconds = time.perf_counter() - began
        feed = next_token(feed, logits)
        tokens.append(feed["input_ids"].item())
        if feed["attention_mask"].size >= first_timed:
            yield seconds


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument("--threads", nargs="+", default=[1, 2], type=int)
    options = parser.parse_args()
    require_prepared([MODEL], parser)
    results, lines = [], []
    for threads in options.threads:
        measured = {}
        for engine in DECODERS:
            with Worker(engine, threads, Generator) as worker:
                measured[engine] = worker.call("measure")
        for engine, figures in measured.items():
            early, late = figures["early_ms"], figures["late_ms"]
            agrees = figures["tokens"] == measured["onnxruntime"]["tokens"]
            results.append({"engine": engine, "threads": threads, "early_ms": early, "late_ms": late, "agrees": agrees})
            times = f"{early:.2f}", f"{late:.2f}", f"{late / early:.2f}x"
            lines.append([ENGINES[engine].title, str(threads), *times, "yes" if agrees else "NO"])
    save(new_document(results), options.json)
    header = ["distilgpt2", "Threads", f"Token {EARLY}, ms", f"Token {LATE}, ms", "Ratio", "ONNX Runtime's tokens"]
    print(markdown_table(header, lines))
    return int(not all(result["agrees"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
