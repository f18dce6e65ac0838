"""`acl compile`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import click

from .. import inspection
from ..loading import load
from .feeds import input_options, make_inputs
from .files import refuse_overwriting
from .models import compile_options, open_any_model, require_tensors, signature_option
from .terminal import json_option, print_json, say


@click.command("compile")
@click.argument("source", metavar="MODEL")
@input_options()
@click.option("-o", "--output", metavar="FILE", show_default="MODEL's name, with .acl", help="The compiled file.")
@click.option("--device", metavar="NAME", help="An instruction set that 'acl devices' lists, if not the fastest.")
@compile_options()
@signature_option
@json_option
def compile_model(
    source: str,
    inputs: Sequence[str],
    shapes: Sequence[str],
    batch: int | None,
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Write a file that starts sooner on the CPU, and whose weights processes share.

    Free sizes stay free. Inputs or --shape name the sizes that are planned first. The file runs on any processor and
    in later releases too, where it is planned again.

    \b
    Examples:
      acl compile model.tflite
      acl compile model.onnx -o net.acl --shape sequence_length=256 --threads 4
    """
    output = output or f"{os.path.splitext(source)[0]}.acl"
    with open_any_model(source, target="neon", **options).model as model:
        refuse_overwriting(output, model, source, inputs)
        if inputs or shapes or batch:
            require_tensors(model)
            inspection.plan_for(model, make_inputs(model, inputs, shapes, batch))
        model.save(output)
    if not os.path.isfile(output):  # a pipe, whose reader wants nothing else
        return
    with load(output, "neon", device=options["device"]) as compiled:
        plans, size = inspection.stored_plans(compiled), os.path.getsize(output)
    if as_json:
        print_json({"model": model.name, "file": output, "bytes": size, "plans": plans})
    else:
        held = f"{plans} plan(s)" if plans else "no plan, so each process will make its own"
        say(f"wrote {output}: {size / 1e6:.1f} MB, with {held}")
