"""`acl profile`."""

from __future__ import annotations

import itertools
import json
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click
import numpy as np

from acl.core import Backend, Step
from acl.core.errors import printable

from .. import inspection
from .feeds import describe_inputs, input_options, make_inputs
from .files import refuse_overwriting, writing
from .models import load_options, open_model, signature_option
from .terminal import format_number, json_option, print_json, print_table, say, shorten
from .timing import repeat, repeat_options

Row = dict[str, Any]

_WIDTH = 100


@click.command()
@click.argument("source", metavar="MODEL")
@input_options()
@click.option("--top", type=click.IntRange(1), metavar="N", help="List only the N slowest steps, slowest first.")
@click.option("--trace", metavar="FILE", help="Also write a JSON trace, for ui.perfetto.dev.")
@repeat_options(seconds=2)
@load_options(threads=1)
@signature_option
@json_option
def profile(
    source: str,
    inputs: Sequence[str],
    shapes: Sequence[str],
    batch: int | None,
    top: int | None,
    trace: str | None,
    seconds: float,
    runs: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Show where a model's time goes.

    Lists each step's kernel, median time and rates against the measured peaks.
    Arithmetic is that of the plain algorithm and the peak is F32's, so Winograd and 8-bit steps can pass 100%.

    \b
    Examples:
      acl profile resnet50 --top 10
      acl profile model.tflite --threads 2 --trace trace.json
      acl profile model.onnx --target gles --json
    """
    opened = open_model(source, **options)
    with opened.model as model:
        refuse_overwriting(trace, model, source, inputs)
        arrays = make_inputs(model, inputs, shapes, batch)
        samples = repeat(lambda: [time for _, time in inspection.profile(model, arrays)], seconds, runs)
        peaks = {backend.name: _peaks(backend, options["threads"]) for backend in inspection.backends(model)}
        medians = np.median(samples, axis=0).tolist()
        rows = [_row(step, time, peaks.get(step.target)) for step, time in zip(model.steps, medians)]
        backend = inspection.describe(model)
    if trace is not None:
        with writing(trace) as file:
            file.write(json.dumps(_trace(rows)).encode())
    total = sum(row["ms"] for row in rows)
    shown = rows if top is None else sorted(rows, key=lambda row: -row["ms"])[:top]
    if as_json:
        summary = {
            "model": model.name,
            "untrained": opened.untrained,
            "backend": backend,
            "threads": options["threads"],
        }
        print_json(summary | {"runs": len(samples), "total_ms": total, "peaks": peaks, "steps": shown})
        return
    names_targets = len({row["target"] for row in rows}) > 1
    _print_steps(shown, total, names_targets)
    say()
    _print_kernels(rows, total, names_targets)
    say()
    for line in textwrap.wrap(printable(f"{opened.title} on {backend}; input {describe_inputs(arrays)}", 2000), _WIDTH):
        say(line)
    say(f"{total:.3f} ms in {len(rows)} steps, medians of {len(samples)} runs")
    for name, peak in peaks.items():
        if peak is not None:
            cores = f" ({options['threads']} x one core's)" if name == "neon" else ""
            say(f"measured peak of {name}: {peak['gflops']:.1f} GFLOP/s, {peak['gbytes_per_s']:.1f} GB/s{cores}")


def _peaks(backend: Backend, threads: int) -> dict[str, float] | None:
    measured = backend.measure_peaks()
    factor = 1e-9 * (threads if backend.name == "neon" else 1)
    return None if measured is None else {"gflops": measured[0] * factor, "gbytes_per_s": measured[1] * factor}


def _row(step: Step, seconds: float, peaks: dict[str, float] | None) -> Row:
    row: Row = asdict(step) | {"ms": 1e3 * seconds}
    for key, amount in (("gflops", 2 * step.multiply_adds), ("gbytes_per_s", step.bytes_moved)):
        row[key] = 1e-9 * amount / seconds if amount and seconds > 0 else None
        row[f"{key}_of_peak"] = row[key] / peaks[key] if row[key] and peaks else None
    return row


def _print_steps(rows: Sequence[Row], total: float, names_targets: bool) -> None:
    rates = {"gflops": ".1f", "gflops_of_peak": ".0%", "gbytes_per_s": ".1f", "gbytes_per_s_of_peak": ".0%"}
    print_table(
        ["Step", "Kernel", ">ms", ">Share", ">GFLOP/s", ">Peak", ">GB/s", ">Peak"],
        (
            [
                shorten(row["name"]),
                _kernel(row, names_targets),
                *_time_cells(row["ms"], total),
            ]
            + [format_number(row[key], form) for key, form in rates.items()]
            for row in rows
        ),
        _WIDTH,
    )


def _print_kernels(rows: Sequence[Row], total: float, names_targets: bool) -> None:
    times: dict[str, list[float]] = {}
    for row in rows:
        times.setdefault(_kernel(row, names_targets), []).append(row["ms"])
    slowest_first = sorted(times.items(), key=lambda item: -sum(item[1]))
    print_table(
        ["Kernel", ">Steps", ">ms", ">Share"],
        ([kernel, str(len(each)), *_time_cells(sum(each), total)] for kernel, each in slowest_first),
        _WIDTH,
    )


def _kernel(row: Row, names_target: bool) -> str:
    """Without the instruction set, which the last lines give. A chain wraps at its spaces."""
    kernel = row["kernel"].rpartition("/")[0] if row["target"] == "neon" and "/" in row["kernel"] else row["kernel"]
    shown = row["op"] if kernel == "numpy" else kernel
    return f"{row['target']}:" * names_target + str(shown).replace("+", " + ")


def _time_cells(milliseconds: float, total: float) -> list[str]:
    return [f"{milliseconds:.3f}", format_number(milliseconds / total if total else None, ".1%")]


def _trace(rows: Sequence[Row]) -> dict[str, Any]:
    """Chrome's trace event format: the steps end to end, on one track for each back end."""
    tracks = {target: number for number, target in enumerate(dict.fromkeys(row["target"] for row in rows), 1)}
    events: list[Row] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": target}}
        for target, number in tracks.items()
    ]
    ends = itertools.accumulate((round(1e6 * row["ms"]) for row in rows), initial=0)  # whole nanoseconds never overlap
    for row, (start, end) in zip(rows, itertools.pairwise(ends)):
        place = {"pid": 1, "tid": tracks[row["target"]], "ts": start / 1e3, "dur": (end - start) / 1e3}
        events.append({"ph": "X", "name": row["name"], "cat": row["op"], **place, "args": row})
    return {"displayTimeUnit": "ms", "traceEvents": events}
