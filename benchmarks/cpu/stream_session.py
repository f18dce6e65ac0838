"""The worker's side of the benchmarks whose shapes change."""

import time
from contextlib import suppress
from typing import Any

import numpy as np

from .engines import DYNAMIC_LOADERS, Feed, resident_bytes
from .feeds import token_feed
from .jobs import JOBS
from .workers import Worker


def shapes_of(feed: Feed, outputs: list[np.ndarray]) -> tuple[tuple[int, ...], ...]:
    """The outputs count, since their sizes may depend on the data."""
    return tuple(array.shape for array in [*feed.values(), *outputs])


class StreamSession:
    def __init__(self, engine: str, threads: int) -> None:
        self.load = lambda job: DYNAMIC_LOADERS[engine](str(JOBS[job].path), threads)

    def time_whole(self, job: str, keep_outputs: bool) -> tuple[float, list[np.ndarray]]:
        """The time of all calls after the first, and copies of their outputs, made while the clock is stopped."""
        stream, run = JOBS[job].stream(), self.load(job)
        outputs, kept, seconds = run(next(stream)), [], 0.0
        with suppress(StopIteration):
            while True:
                start = time.perf_counter()
                outputs = run(stream.send(outputs))
                seconds += time.perf_counter() - start
                if keep_outputs:
                    kept += [output.copy() for output in outputs]
        return seconds, kept

    def time_new_shapes(self, job: str, repeats: int) -> list[list[float]]:
        """For each shape after the first call's, the time of its first call and then of `repeats` more."""
        stream, run = JOBS[job].stream(), self.load(job)

        def timed(feed: Feed) -> tuple[float, list[np.ndarray]]:
            start = time.perf_counter()
            outputs = run(feed)
            return time.perf_counter() - start, outputs

        outputs = run(feed := next(stream))
        seen, times = {shapes_of(feed, outputs)}, []
        with suppress(StopIteration):
            while True:
                # Otherwise only the first call would fetch its inputs from memory.
                feed = {name: array.copy() for name, array in stream.send(outputs).items()}
                seconds, outputs = timed(feed)
                if shapes_of(feed, outputs) not in seen:
                    seen.add(shapes_of(feed, outputs))
                    times.append([seconds])
                    for _ in range(repeats):
                        seconds, outputs = timed(feed)
                        times[-1].append(seconds)
        return times

    def memory_after(self, job: str, shapes: list[tuple[int, ...]]) -> dict[str, float]:
        run = self.load(job)
        # Every input is a view of these, so that the inputs take the same memory however many there are.
        most = max(map(np.prod, shapes))
        whole = token_feed(np.full(most, 2000)) if job == "minilm" else {"x": np.ones(most, np.float32)}
        for shape in shapes:
            run({name: array[: np.prod(shape)].reshape(shape) for name, array in whole.items()})
        return {"resident_mb": resident_bytes() / 1e6, "peak_mb": resident_bytes("VmHWM") / 1e6}


def in_new_process(engine: str, threads: int, method: str, *arguments: Any) -> Any:
    """A process that had run the job before could have its shapes in a cache that outlives the model."""
    with Worker(engine, threads, StreamSession) as worker:
        return worker.call(method, *arguments)
