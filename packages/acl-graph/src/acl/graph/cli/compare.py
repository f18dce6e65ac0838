"""`acl compare`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import click
import numpy as np

from acl.core import QuantizationInfo
from acl.core.types import Array

from .. import inspection
from ..model import Model
from .feeds import input_options, make_inputs
from .models import compile_options, open_model, signature_option, split_list
from .terminal import format_shape, json_option, print_json, print_table, progress_bar, say, shorten

_TOLERANCE, _HALF_TOLERANCE = 1e-4, 2e-2


class _Found(NamedTuple):
    array: Array
    quantization: QuantizationInfo | None


@click.command()
@click.argument("source", metavar="MODEL")
@input_options()
@click.option(
    "--targets",
    default="reference,neon",
    callback=split_list,
    metavar="A,B",
    help="The back end to trust and the one to check. Either may have a precision, as in cl:f16.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    metavar="SHARE",
    show_default=f"{_TOLERANCE}; {_HALF_TOLERANCE} with F16",
    help="The difference allowed in a float tensor, as a share of its largest value. Integers must be equal.",
)
@compile_options()
@signature_option
@json_option
def compare(
    source: str,
    inputs: Sequence[str],
    shapes: Sequence[str],
    batch: int | None,
    targets: Sequence[str],
    tolerance: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the first tensor at which two back ends disagree.

    Lists each tensor that both plans hold, then the outputs of an ordinary run. The exit status is 1 if any differs by
    more than the tolerance. Give a photo or real arrays if you can: random input hides errors.

    \b
    Examples:
      acl compare model.onnx --targets neon,cl
      acl compare model.tflite cat.jpg --targets reference,gles --no-fuse
      acl compare model.onnx --targets neon,neon:f16
    """
    if len(targets) != 2:
        raise click.BadParameter("give two targets, as in neon,cl", param_hint="--targets")
    arrays: dict[str, Array] = {}
    backends: list[str] = []
    found: list[dict[tuple[str, bool], _Found]] = []
    with progress_bar("Running") as update:
        for target, _, precision in (text.partition(":") for text in targets):
            update(len(found), len(targets))
            precision = precision.lower() or options["precision"]
            with open_model(source, **options | {"target": target, "precision": precision}).model as model:
                arrays = arrays or make_inputs(model, inputs, shapes, batch)
                found.append(_collect(model, arrays))
                backends.append(f"{inspection.describe(model)}{' in F16' * (precision == 'f16')}")
    if tolerance is None:
        has_halves = any(each.array.dtype == np.float16 for tensors in found for each in tensors.values())
        tolerance = _HALF_TOLERANCE if has_halves else _TOLERANCE
    rows = [
        {"name": name, "is_output": is_output, **_difference(trusted, checked, tolerance)}
        for (name, is_output), trusted in found[0].items()
        if (checked := found[1].get((name, is_output))) and (is_output or checked.array.shape == trusted.array.shape)
    ]
    first = next((row["name"] for row in rows if not row["agrees"]), None)
    if as_json:
        summary = {"model": model.name, "backends": backends, "tolerance": tolerance}
        print_json(summary | {"first_difference": first, "tensors": rows})
    else:
        print_table(["Tensor", "Shape", "Type", ">Difference", ">Of largest", ""], map(_cells, rows))
        verdict = f"agree on all {len(rows)} tensors" if first is None else f"first differ at '{first}'"
        say(f"{backends[0]} and {backends[1]} {verdict} (tolerance {tolerance:g})")
    if first is not None:
        raise click.exceptions.Exit(1)


def _collect(model: Model, arrays: dict[str, Array]) -> dict[tuple[str, bool], _Found]:
    """Keeping every tensor stops a back end from merging steps, so the outputs come from an ordinary run."""
    kept = inspection.tensors(model, arrays)
    found = {(name, False): _Found(array, value.info.quantization) for name, (value, array) in kept.items()}
    for spec, array in zip(model.outputs, model.run(arrays)):
        found[spec.name, True] = _Found(array, spec.quantization)
    return found


def _difference(trusted: _Found, checked: _Found, tolerance: float) -> dict[str, Any]:
    expected, actual = (
        each.array.astype(np.complex128 if each.array.dtype.kind == "c" else np.float64) for each in (trusted, checked)
    )
    worst = math.inf  # stays so where the shapes depend on the data and differ, or only one has a NaN
    if expected.shape == actual.shape:
        with np.errstate(invalid="ignore"):
            same = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
            gaps = np.where(same, 0, np.abs(expected - actual))
        worst = float(np.where(np.isnan(gaps), math.inf, gaps).max(initial=0))
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    relative = worst / largest if largest else math.inf if worst else 0.0
    return {
        "shape": trusted.array.shape,
        "dtype": str(checked.array.dtype),
        "is_quantized": trusted.quantization is not None,
        "difference": worst,
        "relative": relative,
        "agrees": relative <= (tolerance if trusted.array.dtype.kind in "fc" else 0),
    }


def _cells(row: dict[str, Any]) -> list[str]:
    return [
        shorten(row["name"]) + " (output)" * row["is_output"],
        format_shape(row["shape"]),
        row["dtype"],
        f"{row['difference']:.3g}{' LSB' * row['is_quantized']}",
        f"{row['relative']:.1e}",
        "" if row["agrees"] else "DIFFERS",
    ]
