"""The worker's side of the benchmark."""

import time
from pathlib import Path

import numpy as np

from .material import write_speech
from .programs import PROGRAMS, Answers, engines_in_use


class PackageSession:
    def __init__(self, engine: str, threads: int) -> None:
        self.engine = engine
        if engine == "acl":
            import acl.graph.compat

            acl.graph.compat.install()

    def start(self, package: str, speech: np.ndarray) -> tuple[float, Answers]:
        """The time of the import, the loading and the first job, and that job's answers."""
        began = time.perf_counter()
        self.job = PROGRAMS[package].start(speech)
        answers = self.job()
        seconds = time.perf_counter() - began
        if (self.engine == "acl") != (engines_in_use() == ["acl"]):
            raise RuntimeError(f"{package} was to run on {self.engine}, but has loaded {engines_in_use()}")
        return seconds, answers

    def write_speech(self, path: Path) -> None:
        write_speech(path)

    def time(self) -> float:
        began = time.perf_counter()
        self.job()
        return time.perf_counter() - began
