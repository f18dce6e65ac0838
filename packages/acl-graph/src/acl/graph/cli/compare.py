"""`acl compare`."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import click
import numpy as np
from click.core import ParameterSource

from acl.core import AclError, QuantizationInfo
from acl.core.errors import printable
from acl.core.types import Array

from .. import inspection
from ..loading import load
from ..model import Model
from .feeds import in_model_types, input_options, make_inputs
from .models import compile_options, open_model, signature_option, split_list
from .peers import Peer, against_option
from .terminal import format_shape, json_option, print_json, print_table, progress_bar, say, shorten

_TOLERANCE, _ROUGH_TOLERANCE = 1e-4, 2e-2
_PEERS_NOISE = 2**-22  # their logistic is no better than this, however small its result


class _Found(NamedTuple):
    array: Array
    quantization: QuantizationInfo | None


_Tensors = dict[tuple[str, bool], _Found]  # by the name, and whether it is an output


@click.command()
@click.argument("source", metavar="MODEL")
@input_options()
@click.option(
    "--targets",
    default="reference,neon",
    callback=split_list,
    metavar="A,B",
    help="The back end to trust and the one to check, or with --against only the latter. Each may have a precision, "
    "as in cl:f16.",
)
@against_option
@click.option("--all", "lists_all", is_flag=True, help="List the tensors that agree too.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    metavar="SHARE",
    show_default=f"{_TOLERANCE}; {_ROUGH_TOLERANCE} with F16, or for 8 bits against another engine",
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
    against: str | None,
    lists_all: bool,
    tolerance: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the first tensor at which two back ends, or acl and another engine, disagree.

    Compares each tensor that both hold, then the outputs of an ordinary run, and lists those that differ by more than
    the tolerance. The exit status is then 1. Give a photo or real arrays if you can: random input hides errors.

    \b
    Examples:
      acl compare model.onnx --targets neon,cl
      acl compare model.tflite cat.jpg --targets reference,gles --no-fuse
      acl compare model.onnx --targets neon,neon:f16 --no-fuse --all
      acl compare model.onnx cat.jpg --against onnxruntime
    """
    if against and click.get_current_context().get_parameter_source("targets") is ParameterSource.DEFAULT:
        targets = targets[1:]
    if len(targets) != (1 if against else 2):
        wanted = "one target with --against, as in cl" if against else "two targets, as in neon,cl"
        raise click.BadParameter(f"give {wanted}", param_hint="--targets")
    arrays: dict[str, Array] = {}
    backends: list[str] = []
    found: list[_Tensors] = []
    with progress_bar("Running") as update:
        for target, _, precision in (text.partition(":") for text in targets):
            update(len(found), len(targets))
            chosen: dict[str, Any] = options | {
                "target": target,
                "precision": precision.lower() or options["precision"],
            }
            with open_model(source, **chosen).model as model:
                arrays = arrays or make_inputs(model, inputs, shapes, batch)
                if against:
                    peer = Peer(against, model, options["threads"])
                    inspection.plan_for(model, arrays)
                    values = (value for program in inspection.programs(model) for value in program.writers())
                    is_rough = any(value.info.dtype in (np.float16, np.int8, np.uint8) for value in values)
                    tolerance = (_ROUGH_TOLERANCE if is_rough else _TOLERANCE) if tolerance is None else tolerance
                    found = _beside_peer(peer, model, arrays, tolerance, lists_all, partial(load, source, **chosen))
                    backends.append(peer.title)
                else:
                    found.append(_collect(model, arrays))
                backends.append(f"{inspection.describe(model)}{' in F16' * (chosen['precision'] == 'f16')}")
    if tolerance is None:
        is_rough = any(each.array.dtype == np.float16 for tensors in found for each in tensors.values())
        tolerance = _ROUGH_TOLERANCE if is_rough else _TOLERANCE
    rows = [
        {"name": name, "is_output": is_output, **_difference(trusted, checked, tolerance, bool(against))}
        for (name, is_output), trusted in found[0].items()
        if (checked := found[1].get((name, is_output))) and (is_output or checked.array.shape == trusted.array.shape)
    ]
    first = next((row["name"] for row in rows if not row["agrees"]), None)
    if as_json:
        summary = {"model": model.name, "backends": backends, "tolerance": tolerance}
        print_json(summary | {"first_difference": first, "tensors": rows})
    else:
        differing = [row for row in rows if not row["agrees"]]
        if shown := rows if lists_all else differing:
            print_table(["Tensor", "Shape", "Type", ">Difference", ">Of largest", ""], map(_cells, shown))
        worst = max((row["relative"] for row in rows), default=0)
        verdict = (
            f"agree on all {len(rows)} tensors, to {worst:.1e}"
            if first is None
            else f"first differ at '{first}', and on {len(differing)} of {len(rows)} tensors"
        )
        say(f"{backends[0]} and {backends[1]} {verdict} (tolerance {tolerance:g})")
    if first is not None:
        raise click.exceptions.Exit(1)


def _collect(model: Model, arrays: dict[str, Array]) -> _Tensors:
    """Keeping every tensor stops a back end from merging steps, so the outputs come from an ordinary run."""
    kept = inspection.tensors(model, arrays)
    found = {(name, False): _Found(array, value.info.quantization) for name, (value, array) in kept.items()}
    for spec, array in zip(model.outputs, model.run(arrays)):
        found[spec.name, True] = _Found(array, spec.quantization)
    return found


def _beside_peer(
    peer: Peer, model: Model, arrays: dict[str, Array], tolerance: float, lists_all: bool, reload: Callable[..., Model]
) -> list[_Tensors]:
    """The peer's tensors and acl's. To keep inner ones changes what both engines fuse, so they only explain outputs."""
    arrays = in_model_types(model, arrays)

    def pairs(model: Model, inner: Sequence[str]) -> dict[str, tuple[_Found, _Found]]:
        theirs = peer.open(arrays, exact=True, inner=inner)(arrays)
        return {
            spec.name: (_Found(theirs[spec.name], spec.quantization), _Found(array, spec.quantization))
            for spec, array in zip(model.outputs, model.run(arrays))
            if not inner or (isinstance(theirs.get(spec.name), np.ndarray) and isinstance(array, np.ndarray))
        }

    found = {(name, True): pair for name, pair in pairs(model, ()).items()}
    if lists_all or not all(_difference(*pair, tolerance, True)["agrees"] for pair in found.values()):
        names = [name for name in peer.written_tensors() if (name, True) not in found]
        try:
            with reload(outputs=names) if names else contextlib.nullcontext() as opened:
                found = {(name, False): pair for name, pair in (pairs(opened, names) if opened else {}).items()} | found
        except AclError as error:
            click.echo(f"The inner tensors are left out: {printable(str(error), 2000)}", err=True)
    return [{key: pair[side] for key, pair in found.items()} for side in range(2)]


def _difference(trusted: _Found, checked: _Found, tolerance: float, is_peer: bool) -> dict[str, Any]:
    """A peer rounds 8-bit results in its own way, so their tolerance is then a share of the type's range."""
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
    is_rounded = is_peer and trusted.quantization is not None
    if is_rounded:
        largest = 256.0**trusted.array.itemsize
    relative = worst / largest if largest else math.inf if worst else 0.0
    return {
        "shape": trusted.array.shape,
        "dtype": str(checked.array.dtype),
        "is_quantized": trusted.quantization is not None,
        "difference": worst,
        "relative": relative,
        "agrees": relative <= (tolerance if trusted.array.dtype.kind in "fc" or is_rounded else 0)
        or (is_peer and worst <= _PEERS_NOISE),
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
