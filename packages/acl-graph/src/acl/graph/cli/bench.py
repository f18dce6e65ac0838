"""`acl bench`."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import click
import numpy as np

from acl.core.types import Array

from .. import inspection
from .feeds import describe_inputs, in_model_types, input_options, make_inputs
from .models import load_options, open_model, signature_option
from .peers import Peer, against_option
from .terminal import json_option, print_json, say
from .timing import repeat, repeat_options


@click.command()
@click.argument("source", metavar="MODEL")
@input_options()
@against_option
@repeat_options(seconds=3)
@load_options()
@signature_option
@json_option
def bench(
    source: str,
    inputs: Sequence[str],
    shapes: Sequence[str],
    batch: int | None,
    against: str | None,
    seconds: float,
    runs: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Time a model, from NumPy arrays in to NumPy arrays out.

    MODEL is a file, or a network of the zoo with untrained weights. Inputs are random unless .npy files, .npz files or
    photos are given.

    \b
    Examples:
      acl bench mobilenet_v1
      acl bench model.tflite --threads 1 --json
      acl bench model.onnx --against onnxruntime --shape sequence_length=128
      acl bench model.onnx --shape 8x3x320x320 --target cl --precision f16
    """
    start = time.perf_counter()
    opened = open_model(source, **options)
    load_time = 1e3 * (time.perf_counter() - start)
    with opened.model as model:
        arrays = make_inputs(model, inputs, shapes, batch)
        peer = against and Peer(against, model, options["threads"])
        conformed = in_model_types(model, arrays)
        feed = next(iter(arrays.values())) if len(arrays) == 1 else arrays
        first, *times = _times(model.run, feed, seconds, runs)
        backend, multiply_adds = inspection.describe(model), sum(step.multiply_adds for step in model.steps)
    least, low, median, high = np.percentile(times, [0, 10, 50, 90]).tolist()
    rate = 2e-6 * multiply_adds / median
    theirs = _time_peer(peer, conformed, seconds, runs) if peer else None
    if as_json:
        print_json(
            {
                "model": model.name,
                "untrained": opened.untrained,
                "backend": backend,
                "threads": options["threads"],
                "precision": options["precision"],
                "inputs": {name: array.shape for name, array in arrays.items()},
                "runs": len(times),
                "load_ms": load_time,
                "first_run_ms": first,
                "min_ms": least,
                "p10_ms": low,
                "median_ms": median,
                "p90_ms": high,
                "gflops": rate,
            }
            | ({"against": theirs | {"speedup": theirs["median_ms"] / median}} if theirs else {})
        )
        return
    threads = f", {options['threads']} thread(s)" if options["threads"] else ""
    say(f"{opened.title} on {backend}{threads}; input {describe_inputs(arrays)}")
    say(f"median {median:.3f} ms  (min {least:.3f}, 10% {low:.3f}, 90% {high:.3f}; {len(times)} runs)")
    say(f"{1e3 / median:.1f} runs/s, {rate:.1f} GFLOP/s; load {load_time:.0f} ms, first run {first:.1f} ms")
    if theirs:
        say(
            f"{theirs['engine']}, {theirs['threads']} thread(s): median {theirs['median_ms']:.3f} ms, "
            f"load {theirs['load_ms']:.0f} ms; acl has {theirs['median_ms'] / median:.2f}x its speed"
        )


def _times(run: Callable[[Any], object], feed: Any, seconds: float, runs: int | None) -> list[float]:
    """In milliseconds: that of the first run, and those after a warm-up."""

    def measure() -> float:
        start = time.perf_counter()
        run(feed)
        return 1e3 * (time.perf_counter() - start)

    return [measure(), *repeat(measure, seconds, runs)]


def _time_peer(peer: Peer, arrays: dict[str, Array], seconds: float, runs: int | None) -> dict[str, Any]:
    """After acl's model is closed, since either engine's threads spin between runs."""
    start = time.perf_counter()
    run = peer.open(arrays)
    load_time = 1e3 * (time.perf_counter() - start)
    first, *times = _times(run, arrays, seconds, runs)
    figures = {"load_ms": load_time, "first_run_ms": first, "min_ms": min(times), "median_ms": float(np.median(times))}
    return {"engine": peer.title, "threads": peer.threads, "runs": len(times), **figures}
