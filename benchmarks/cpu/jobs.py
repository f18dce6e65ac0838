"""The jobs whose shapes change from call to call: their files, their inputs and how closely engines must agree."""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

from . import feeds
from .models import difference
from .output import matching

FOLDER_VARIABLE = "ACL_TEST_STREAMS"


def prepared_path(name: str) -> Path:
    folder = os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_path("acl-dev") / "streams-v2"
    return Path(folder, f"{name}.onnx")


def require_prepared(names: list[str], parser: argparse.ArgumentParser) -> None:
    for path in map(prepared_path, names):
        if not path.is_file():
            parser.error(f"{path} is missing; `make stream-models` prepares it")


@dataclass(frozen=True)
class Job:
    name: str
    make_stream: Callable[[Path], feeds.Stream]
    tolerance: float = 1e-4  # in the unit of `difference`

    @property
    def path(self) -> Path:
        return prepared_path(self.name)

    def stream(self) -> feeds.Stream:
        return self.make_stream(self.path)


JOBS = {
    job.name: job
    for job in [
        Job("minilm", feeds.sentences),
        Job("distilgpt2_step", feeds.greedy_tokens),
        Job("ppocr_v4_rec", feeds.colour_lines, 1e-3),
        Job("crnn_bilstm", feeds.grey_lines),
        Job("ppocr_v4_det", feeds.pages, 1e-3),
        Job("piper", feeds.utterances, 1e-3),
        Job("nms_tail", feeds.frames, 0),
    ]
}


def select_jobs(patterns: list[str], parser: argparse.ArgumentParser, among: list[str] | None = None) -> list[Job]:
    names = matching(patterns, among or list(JOBS), "job", parser)
    require_prepared(names, parser)
    return [JOBS[name] for name in names]


def worst_difference(outputs: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """Each output is held to its own scale, and to its shape, which may depend on the data."""
    if [output.shape for output in outputs] != [output.shape for output in expected]:
        return float("inf")
    pairs = zip(outputs, expected, strict=True)
    return max((difference([got], [wanted]) for got, wanted in pairs if not np.array_equal(got, wanted)), default=0.0)
