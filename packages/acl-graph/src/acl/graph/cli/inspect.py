"""`acl inspect`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import Any

import click

from acl.core import (
    AclError,
    ArgumentError,
    DeviceError,
    LimitError,
    ModelError,
    Node,
    NotInstalledError,
    UnsupportedError,
)
from acl.core.types import Array

from .. import inspection, registry
from ..loading import is_compiled, load
from ..model import Model
from .drawing import draw
from .feeds import describe_inputs, make_inputs, shape_options
from .files import refuse_overwriting, writing
from .models import load_options, open_any_model, open_model, require_tensors, signature_option
from .outlining import loaded_report, print_groups, print_outline, refused_report, surveyed
from .terminal import json_option, print_json, say


@click.command()
@click.argument("source", metavar="MODEL")
@shape_options()
@click.option(
    "--dot",
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write the fused plan in Graphviz's DOT, to standard output if no file is named.",
)
@load_options()
@signature_option
@json_option
def inspect(
    source: str, shapes: Sequence[str], batch: int | None, dot: str | None, as_json: bool, **options: Any
) -> None:
    """Describe a model, and all in it that acl or a back end cannot run.

    \b
    Examples:
      acl inspect model.tflite
      acl inspect model.onnx --shape 1x3x640x640 --json
      acl inspect model.onnx --dot | dot -Tsvg > plan.svg
    """
    if dot == "-" and as_json:
        raise click.UsageError("--json and --dot both want standard output; give --dot a file")
    drawing, title = "", source
    try:
        # The reference back end takes every valid model, so there is something to say even where the target refuses it.
        opened = open_any_model(source, **options | {"target": "reference", "device": None})
        with opened.model as model:
            refuse_overwriting(dot, model, source)
            report: dict[str, Any] = {
                "model": model.name,
                "untrained": opened.untrained,
                "labels": len(model.labels or ()),
            }
            report |= loaded_report(inspection.graph_of(model))
            title = opened.title
            try:
                arrays, nodes = _planned_nodes(model, shapes, batch)
            except _NoInputs as reason:
                if dot is not None or shapes or batch:
                    raise reason.error from None
                arrays, report["plan"] = {}, {"error": str(reason.error)}
                report |= surveyed(inspection.graph_of(model))
        if "plan" not in report:
            report["plan"], drawing = _plan(source, arrays, options, must_work=dot is not None)
            report |= _work(nodes, arrays)
        if is_compiled(source):
            with contextlib.suppress(NotInstalledError, DeviceError), load(source, **options) as model:
                report["stored_plans"] = inspection.stored_plans(model)
    except UnsupportedError as error:
        if dot is not None or not os.path.isfile(source):
            raise
        report = refused_report(source, options["signature"], error)
        arrays, title = {}, str(report["model"])
    if dot == "-":
        click.echo(drawing, nl=False)
        return
    if dot is not None:
        with writing(dot) as file:
            file.write(drawing.encode())
    if as_json:
        print_json(report)
    else:
        say(title)
        _print_report(report, describe_inputs(arrays))


class _NoInputs(Exception):
    """Made-up inputs do not serve for this model."""

    def __init__(self, error: AclError) -> None:
        self.error = error


def _planned_nodes(model: Model, shapes: Sequence[str], batch: int | None) -> tuple[dict[str, Array], list[Node]]:
    try:
        require_tensors(model)
    except UnsupportedError as error:
        raise _NoInputs(error) from None
    try:
        arrays = make_inputs(model, (), shapes, batch)
        inspection.plan_for(model, arrays)
    except (ArgumentError, LimitError, ModelError) as error:
        raise _NoInputs(error) from None
    return arrays, [node for program in inspection.programs(model) for node in program.nodes]


def _work(nodes: Sequence[Node], arrays: dict[str, Array]) -> dict[str, Any]:
    weights = {value for node in nodes for value in node.operands if value.constant is not None}
    return {
        "parameters": sum(value.info.size for value in weights),
        "parameter_bytes": sum(value.info.nbytes for value in weights),
        "planned_shapes": {name: array.shape for name, array in arrays.items()},
        "multiply_adds": sum(node.multiply_adds for node in nodes),
        "backends": {name: _support(name, nodes) for name in registry.names() if name != "reference"},
    }


def _plan(
    source: str, arrays: dict[str, Array], options: dict[str, Any], must_work: bool
) -> tuple[dict[str, Any], str]:
    try:
        with open_model(source, **options).model as model:
            inspection.plan_for(model, arrays)
            summary = {"steps": len(model.steps), "arena_bytes": inspection.arena_bytes(model)}
            return {"backend": inspection.describe(model), **summary}, draw(model) if must_work else ""
    except (UnsupportedError, NotInstalledError, DeviceError, LimitError) as error:
        if must_work:
            raise
        return {"error": str(error)}, ""


def _support(name: str, nodes: Sequence[Node]) -> dict[str, Any]:
    try:
        backend = registry.open_backend(name)
    except (NotInstalledError, DeviceError) as error:
        return {"error": str(error)}
    refused = [
        {"node": node.name, "op": node.op.kind_name, "reason": status.reason, "runs_on_host": node.may_run_on_host}
        for node in nodes
        if not (status := backend.validate(node))
    ]
    return {"device": backend.description, "refused": refused}


def _print_report(report: dict[str, Any], planned: str) -> None:
    print_outline(report)
    if "stored_plans" in report:
        count = report["stored_plans"]
        say(f"Compiled:    {f'{count} stored plan(s) serve here' if count else 'no stored plan serves here'}")
    if "backends" not in report:
        if not report["unsupported"]:
            say(f"Plan:        none: {report['plan']['error']}")
        return
    say(f"Parameters:  {report['parameters']:,} ({report['parameter_bytes'] / 1e6:.2f} MB, after folding)")
    say(f"Arithmetic:  {report['multiply_adds']:,} multiply-adds for {planned}")
    if report["labels"]:
        say(f"Labels:      {report['labels']}")
    plan = report["plan"]
    if "error" in plan:
        say(f"Plan:        none: {plan['error']}")
    else:
        say(f"Plan:        {plan['steps']} steps on {plan['backend']}, arena {plan['arena_bytes'] / 1e6:.2f} MB")
    say()
    for name, support in report["backends"].items():
        if "error" in support:
            say(f"{name}: {support['error']}")
        else:
            say(f"{name} ({support['device']}): {'runs all but' if support['refused'] else 'runs everything'}")
            _print_refusals(support["refused"])


def _print_refusals(refused: Sequence[dict[str, Any]]) -> None:
    groups: dict[str, list[str]] = {}
    for entry in refused:
        outcome = "runs on the host" if entry["runs_on_host"] else f"cannot run ({entry['reason']})"
        groups.setdefault(f"{entry['op']} {outcome}", []).append(entry["node"])
    print_groups(groups)
