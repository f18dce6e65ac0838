"""`acl inspect`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from acl.core import DeviceError, LimitError, Node, NotInstalledError, UnsupportedError
from acl.core.errors import printable
from acl.core.types import Array

from .. import inspection, registry
from ..graph import TensorSpec
from .drawing import draw
from .feeds import describe_inputs, make_inputs, shape_options
from .files import refuse_overwriting, writing
from .models import load_options, open_model
from .terminal import format_shape, json_option, print_json, print_table, say

_NAMES_SHOWN = 3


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
@json_option
def inspect(
    source: str, shapes: Sequence[str], batch: int | None, dot: str | None, as_json: bool, **options: Any
) -> None:
    """Describe a model, and what each back end cannot run.

    \b
    Examples:
      acl inspect model.tflite
      acl inspect model.onnx --shape 1x3x640x640 --json
      acl inspect model.onnx --dot | dot -Tsvg > plan.svg
    """
    if dot == "-" and as_json:
        raise click.UsageError("--json and --dot both want standard output; give --dot a file")
    # The reference back end takes every valid model, so there is something to say even where the target refuses it.
    opened = open_model(source, **options | {"target": "reference", "device": None})
    with opened.model as model:
        refuse_overwriting(dot, model, source)
        arrays = make_inputs(model, (), shapes, batch)
        inspection.plan_for(model, arrays)
        graph = inspection.graph_of(model)
        nodes = [node for program in inspection.programs(model) for node in program.nodes]
    plan, drawing = _plan(source, arrays, options, must_work=dot is not None)
    if dot == "-":
        click.echo(drawing, nl=False)
        return
    if dot is not None:
        with writing(dot) as file:
            file.write(drawing.encode())
    weights = {value for node in nodes for value in node.operands if value.constant is not None}
    report = {
        "model": model.name,
        "untrained": opened.untrained,
        "inputs": [_tensor(spec) for spec in model.inputs],
        "outputs": [_tensor(spec) for spec in model.outputs],
        "labels": len(model.labels or ()),
        "operators": dict(Counter(operation.kind for operation in graph.operations).most_common()),
        "parameters": sum(value.info.size for value in weights),
        "parameter_bytes": sum(value.info.nbytes for value in weights),
        "planned_shapes": {name: array.shape for name, array in arrays.items()},
        "multiply_adds": sum(node.multiply_adds for node in nodes),
        "plan": plan,
        "backends": {name: _support(name, nodes) for name in registry.names() if name != "reference"},
    }
    if as_json:
        print_json(report)
    else:
        say(opened.title)
        _print_report(report, describe_inputs(arrays))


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


def _tensor(spec: TensorSpec) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": spec.name, "shape": spec.shape, "dtype": str(spec.dtype), "quantization": None}
    if spec.quantization is not None:
        entry["quantization"] = {"scales": spec.quantization.scales, "zero_points": spec.quantization.zero_points}
    return entry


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
    tensors = [(role, entry) for role in ("input", "output") for entry in report[f"{role}s"]]
    print_table(
        ["", "Name", "Shape", "Type", "Quantization"],
        (
            [role, entry["name"], format_shape(entry["shape"]), entry["dtype"], _quantization(entry["quantization"])]
            for role, entry in tensors
        ),
    )
    say()
    say("Operators:   " + ", ".join(f"{count} {printable(kind)}" for kind, count in report["operators"].items()))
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


def _quantization(entry: dict[str, Any] | None) -> str:
    if entry is None:
        return ""
    if len(entry["scales"]) > 1:
        return "per channel"
    return f"scale {entry['scales'][0]:.6g}, zero point {entry['zero_points'][0]}"


def _print_refusals(refused: Sequence[dict[str, Any]]) -> None:
    groups: dict[str, list[str]] = {}
    for entry in refused:
        outcome = "runs on the host" if entry["runs_on_host"] else f"cannot run ({entry['reason']})"
        groups.setdefault(f"{entry['op']} {outcome}", []).append(f"'{printable(entry['node'])}'")
    for title, names in groups.items():
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        say(f"  {title}: {', '.join(names[:_NAMES_SHOWN])}{more}")
