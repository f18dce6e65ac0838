"""`acl run`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from acl.core import ArgumentError
from acl.core.errors import printable
from acl.core.types import Array

from .. import inspection
from .feeds import read_inputs
from .files import archive_keys, refuse_overwriting, write_archive, writing
from .models import load_options, open_model, signature_option
from .preprocessing import PhotoReader, photo_changes, photo_options
from .terminal import format_number, format_shape, json_option, print_json, print_table, say


@click.command()
@click.argument("source", metavar="MODEL")
@click.argument("inputs", nargs=-1, metavar="[NAME=]INPUT...")
@click.option("-o", "--output", metavar="FILE", help="A .npz file for the outputs, or a .npy file for the only one.")
@photo_options()
@load_options()
@signature_option
@json_option
def run(source: str, inputs: Sequence[str], output: str | None, as_json: bool, **options: Any) -> None:
    """Run a model on .npy files, .npz files or photos.

    Arrays have the file's own layout and types. Those without a name go to the model's inputs in order. Photos are
    prepared as 'acl classify' does it.

    \b
    Examples:
      acl run model.onnx image.npy -o scores.npy
      acl run detector.onnx street.jpg --normalize unit --size 640 -o boxes.npz
      acl run model.tflite inputs.npz -o outputs.npz
      acl run model.onnx left=a.npy right=b.npy --target cl -o outputs.npz
    """
    is_single = output is not None and output.lower().endswith(".npy")
    if output is not None and not is_single and not output.lower().endswith(".npz"):
        raise ArgumentError(f"the output '{printable(output)}' must end in .npy or .npz")
    changes = photo_changes(options)
    opened = open_model(source, **options)
    reader = PhotoReader(opened.model, changes)
    with opened.model as model:
        refuse_overwriting(output, model, source, inputs)
        if is_single and len(model.outputs) != 1:
            raise ArgumentError(f"the model has {len(model.outputs)} outputs, so they need a .npz file")
        arrays = read_inputs(model, inputs, reader)
        reader.refuse_unused_options()
        start = time.perf_counter()
        results = model.run(arrays)
        milliseconds = 1e3 * (time.perf_counter() - start)
        backend = inspection.describe(model)
    keys = archive_keys([spec.name for spec in model.outputs])
    if output is not None:
        with writing(output) as file:
            if is_single:
                np.save(file, results[0])
            else:
                write_archive(file, dict(zip(keys, results)))
    rows: list[dict[str, Any]] = [
        {"name": spec.name, "key": key, "shape": array.shape, "dtype": str(array.dtype)} | _extremes(array)
        for spec, key, array in zip(model.outputs, keys, results)
    ]
    if as_json:
        summary = {"model": model.name, "untrained": opened.untrained, "backend": backend, "milliseconds": milliseconds}
        print_json(summary | {"file": output, "preprocessing": reader.used, "outputs": rows})
        return
    print_table(
        ["Output", "Shape", "Type", ">Min", ">Max"],
        (
            [
                row["key"],
                format_shape(row["shape"]),
                row["dtype"],
                format_number(row["min"], ".6g"),
                format_number(row["max"], ".6g"),
            ]
            for row in rows
        ),
    )
    for name, steps in reader.used.items():
        say(f"input '{name}': {steps}")
    outcome = f"wrote {output}" if output else "save the outputs with -o"
    say(f"{opened.title} on {backend}: first run {milliseconds:.1f} ms; {outcome}")


def _extremes(array: Array) -> dict[str, float | None]:
    """Of complex numbers, those of their magnitudes."""
    real = np.abs(array) if array.dtype.kind == "c" else array
    return {"min": float(real.min()) if real.size else None, "max": float(real.max()) if real.size else None}
