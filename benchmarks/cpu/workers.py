"""An engine in a process of its own, which is frozen between its turns so that its spinning threads cost no other."""

import gc
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Self

import numpy as np

from .engines import ENGINES, Feed, Run


class EngineError(Exception):
    pass


class Session:
    """The worker's side: loaded models with their inputs, by key."""

    def __init__(self, engine: str, threads: int) -> None:
        self.loader, self.threads = ENGINES[engine].load, threads
        self.jobs: dict[str, tuple[Run, np.ndarray | Feed]] = {}

    def load(self, key: str, path: str, x: np.ndarray | Feed) -> list[np.ndarray]:
        run = self.loader(path, self.threads)
        self.jobs[key] = run, x
        return run(x)

    def clear(self) -> None:
        self.jobs.clear()
        gc.collect()

    def time(self, keys: list[str], seconds: float) -> float:
        """The median time of running each of `keys` in turn. A first pass, which wakes the caches, is left out."""
        jobs = [self.jobs[key] for key in keys]
        marks: list[float] = []
        while len(marks) < 3 or marks[-1] - marks[0] < seconds:
            for run, x in jobs:
                run(x)
            marks.append(time.perf_counter())
        return float(np.median(np.diff(marks)))

    def idle_cpu(self, key: str, seconds: float) -> float:
        """The CPU time that the process uses in the `seconds` after a run."""
        run, x = self.jobs[key]
        run(x)
        before = time.process_time()
        time.sleep(seconds)
        return time.process_time() - before


def serve(connection: Connection, engine: str, threads: int, session_type: type) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    session = session_type(engine, threads)
    while True:
        method, arguments = connection.recv()
        try:
            connection.send(getattr(session, method)(*arguments))
        except Exception as error:
            connection.send(EngineError(f"{type(error).__name__}: {error}"))


class Worker:
    """Calls the methods of a session in another process, which starts on demand, and again after a crash."""

    def __init__(self, engine: str, threads: int, session_type: type = Session) -> None:
        self.engine, self.threads, self.session_type = engine, threads, session_type
        self.process: multiprocessing.process.BaseProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's own pool is no engine's
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.engine, self.threads, self.session_type))
        self.process.start()
        theirs.close()

    def call(self, method: str, *arguments: Any) -> Any:
        if self.process is None:
            self.start()
        os.kill(self.process.pid, signal.SIGCONT)
        try:
            self.connection.send((method, arguments))
            answer = self.connection.recv()
        except (EOFError, OSError):
            self.close()
            raise EngineError("its process died") from None
        os.kill(self.process.pid, signal.SIGSTOP)
        if isinstance(answer, EngineError):
            raise answer
        return answer

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.process = None


@dataclass(frozen=True)
class Samples:
    rounds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    @property
    def spread(self) -> float:
        """The interquartile range of the rounds over their median."""
        low, high = np.percentile(self.rounds, [25, 75])
        return float(high - low) / self.median


def interleave(turns: Mapping[Hashable, Callable[[], float]], rounds: int) -> dict[Any, Samples]:
    """Give each contestant one turn a round, in an order that rotates, so that the machine's drift hits all alike."""
    keys = list(turns)
    times: dict[Hashable, list[float]] = {key: [] for key in keys}
    for round_index in range(rounds):
        for offset in range(len(keys)):
            key = keys[(round_index + offset) % len(keys)]
            times[key].append(turns[key]())
    return {key: Samples(values) for key, values in times.items()}
