"""Repeats a measurement."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

import click

from .models import Command, stack
from .terminal import progress_bar

T = TypeVar("T")

_LEAST_RUNS = 3
_WARM_UP_SECONDS = 0.2


def repeat_options(seconds: float) -> Callable[[Command], Command]:
    return stack(
        click.option(
            "--seconds", type=click.FloatRange(0, 1e6), default=seconds, metavar="S", help="How long to measure."
        ),
        click.option("--runs", type=click.IntRange(1), metavar="N", help="Measure this many runs instead."),
    )


def repeat(measure: Callable[[], T], seconds: float, runs: int | None) -> list[T]:
    """The results of `runs` calls, or of as many as fit into `seconds`, after a warm-up."""
    results: list[T] = []
    with progress_bar("Measuring") as update:
        start = time.perf_counter()
        measure()
        while time.perf_counter() - start < min(seconds, _WARM_UP_SECONDS):
            measure()
        start, elapsed = time.perf_counter(), 0.0
        while len(results) < (runs or _LEAST_RUNS) or (runs is None and elapsed < seconds):
            results.append(measure())
            elapsed = time.perf_counter() - start
            update(*((len(results), runs) if runs else (elapsed, seconds)))
    return results
