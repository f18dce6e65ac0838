"""What `acl inspect` says of a model without a plan: its tensors, its operators, and all that acl lacks for it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from acl.core import AclError
from acl.core.errors import printable

from ..graph import Graph, TensorSpec
from ..loading import outline_of
from ..outline import Outline, Port
from ..survey import survey
from .terminal import format_shape, print_table, say

_NAMES_SHOWN = 3
_GUESSED_SIZE = 64  # of a free axis but the first, where only the kinds of refusals matter


def loaded_report(graph: Graph) -> dict[str, Any]:
    count = graph.variable_count
    inputs, outputs = (specs[: len(specs) - count] for specs in (graph.inputs, graph.outputs))
    return {
        "inputs": list(map(_tensor, inputs)),
        "outputs": list(map(_tensor, outputs)),
        "free_sizes": _free_sizes(inputs),
        "variables": count,
        "signatures": list(graph.metadata.get("signatures", ())),
        "operators": dict(Counter(operation.kind for operation in graph.all_operations()).most_common()),
        "unsupported": {},
    }


def refused_report(path: str, signature: str | None, error: AclError) -> dict[str, Any]:
    """For a file whose loading or planning raised `error`."""
    outline = outline_of(path, signature)
    return {
        "model": os.path.splitext(os.path.basename(path))[0],
        "inputs": list(map(_port, outline.inputs)),
        "outputs": list(map(_port, outline.outputs)),
        "free_sizes": _free_sizes(outline.inputs),
        "operators": dict(Counter(outline.operators).most_common()),
        **_refusals(outline),
        "plan": {"error": str(error)},
    }


def surveyed(graph: Graph) -> dict[str, Any]:
    """For a graph that has loaded, but could not be planned."""
    return _refusals(Outline((), (), {}, {}, graph))


def print_outline(report: dict[str, Any]) -> None:
    tensors = [(role, entry) for role in ("input", "output") for entry in report[f"{role}s"]]
    print_table(
        ["", "Name", "Shape", "Type", "Quantization"],
        (
            [role, entry["name"], format_shape(entry["shape"]), entry["dtype"], _quantization(entry["quantization"])]
            for role, entry in tensors
        ),
    )
    say()
    free: dict[str, list[str]] = {}
    for size in report["free_sizes"]:
        place = f"'{printable(size['input'])}' " + ("has any rank" if size["axis"] is None else f"axis {size['axis']}")
        free.setdefault(printable(size["name"] or "unnamed"), []).append(place)
    if free:
        say("Free sizes:  " + "; ".join(f"{name} ({_some(places)})" for name, places in free.items()))
    if report.get("signatures"):
        say("Signatures:  " + ", ".join(map(printable, report["signatures"])))
    if report.get("variables"):
        say(f"Variables:   {report['variables']}, kept from run to run")
    say("Operators:   " + ", ".join(f"{count} {printable(kind)}" for kind, count in report["operators"].items()))
    if report["unsupported"]:
        say("Unsupported:")
        print_groups({printable(what): names for what, names in report["unsupported"].items()})
        if report["unchecked_nodes"]:
            say(f"  {report['unchecked_nodes']} node(s) could not be tried with their inputs' types and shapes")


def print_groups(groups: Mapping[str, Sequence[str]]) -> None:
    for title, names in groups.items():
        say(f"  {title}: " + _some([f"'{printable(name)}'" for name in names]))


def _refusals(outline: Outline) -> dict[str, Any]:
    listed, graph = {what: list(names) for what, names in outline.unsupported.items()}, outline.graph
    if graph is None:
        return {"unsupported": listed, "unchecked_nodes": sum(outline.operators.values())}
    patterns = [spec.shape or () for spec in graph.inputs]
    shapes = [tuple(size or (_GUESSED_SIZE if axis else 1) for axis, size in enumerate(each)) for each in patterns]
    found = survey(graph, shapes, outline.infer({spec.name: shape for spec, shape in zip(graph.inputs, shapes)}))
    return {"unsupported": listed | found.unsupported, "unchecked_nodes": found.unchecked}


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _NAMES_SHOWN} more" if len(items) > _NAMES_SHOWN else ""
    return ", ".join(items[:_NAMES_SHOWN]) + more


def _free_sizes(inputs: Sequence[TensorSpec | Port]) -> list[dict[str, Any]]:
    """The axis is None for an input whose rank is free."""
    return [
        {"input": each.name, "axis": axis, "name": each.size_names[axis or 0] if each.size_names else None}
        for each in inputs
        for axis in ([None] if each.shape is None else [axis for axis, size in enumerate(each.shape) if size is None])
    ]


def _port(port: Port) -> dict[str, Any]:
    return {"name": port.name, "shape": port.shape, "dtype": port.type_name, "quantization": None}


def _tensor(spec: TensorSpec) -> dict[str, Any]:
    wrappers = "optional of " * spec.is_optional + "sequence of " * spec.is_sequence
    entry = _port(Port(spec.name, spec.shape, f"{wrappers}{spec.dtype}"))
    if spec.quantization is not None:
        entry["quantization"] = {"scales": spec.quantization.scales, "zero_points": spec.quantization.zero_points}
    return entry


def _quantization(entry: dict[str, Any] | None) -> str:
    if entry is None:
        return ""
    if len(entry["scales"]) > 1:
        return "per channel"
    return f"scale {entry['scales'][0]:.6g}, zero point {entry['zero_points'][0]}"
