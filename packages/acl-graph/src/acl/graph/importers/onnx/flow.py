"""The operators that have graphs as attributes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from acl.core import ModelError, ProgramBuilder, UnsupportedError, Value

from ... import control
from ...graph import Graph, Operation
from ..emitter import Emitter
from ..operands import axis_of, require_length
from .structure import FileNode

# It gets the node, the opset, the other attributes, and the bodies, whose last inputs are what the node captures.
Translate = Callable[[FileNode, int, Mapping[str, Any], Mapping[str, Graph]], list[Operation]]


def _if(node: FileNode, opset: int, attributes: Mapping[str, Any], bodies: Mapping[str, Graph]) -> list[Operation]:
    if bodies.keys() != {"then_branch", "else_branch"} or len(node.inputs) != 1 or not node.inputs[0]:
        raise ModelError("it must have one condition, a then_branch and an else_branch")
    chosen, otherwise = bodies["then_branch"], bodies["else_branch"]
    outputs = _outputs(node, len(chosen.outputs))
    return control.choice(node.name, node.kind, node.inputs + node.captured, outputs, chosen, otherwise)


def _loop(node: FileNode, opset: int, attributes: Mapping[str, Any], bodies: Mapping[str, Graph]) -> list[Operation]:
    body = _only_body(node.inputs[2:], bodies)
    for index, spec in enumerate(body.inputs[:2]):
        if spec.shape is not None and len(spec.shape) == 1:  # some bodies want the number or the condition in a list
            scalar = control.untyped(f"{spec.name} (scalar)")
            listing = _operation(node, scalar.name, spec.name, lambda emit, x: emit.reshape(x, (1,)))
            inputs = (*body.inputs[:index], scalar, *body.inputs[index + 1 :])
            body = replace(body, inputs=inputs, operations=(listing, *body.operations))
    names = (*node.inputs, "", "")[: max(2, len(node.inputs))] + node.captured
    return control.loop(node.name, node.kind, names, _outputs(node, len(body.outputs) - 1), body, len(node.captured))


def _scan(node: FileNode, opset: int, attributes: Mapping[str, Any], bodies: Mapping[str, Graph]) -> list[Operation]:
    if "num_scan_inputs" not in attributes:
        raise ModelError("it lacks the attribute 'num_scan_inputs'")
    if opset >= 9:
        return _scan_axes(node, attributes, _only_body(node.inputs, bodies))
    # Before that, each input and output has a batch in front, and the first input gives the lengths.
    if any(node.inputs[:1]):
        raise UnsupportedError("the input 'sequence_lens' is not supported")
    body = _only_body(node.inputs[1:], bodies)
    inputs, outputs = (
        [f"{name} ({index})" for index, name in enumerate(node.inputs[1:])],
        _outputs(node, len(body.outputs)),
    )
    inner = replace(node, inputs=tuple(inputs), outputs=tuple(f"output {index}" for index in range(len(outputs))))
    settings = {"num_scan_inputs": attributes["num_scan_inputs"], "scan_input_directions": attributes.get("directions")}
    taken, given = (tuple(map(control.untyped, names)) for names in (inner.inputs + node.captured, inner.outputs))
    sample = Graph(body.name, taken, given, {}, tuple(_scan_axes(inner, settings, body)))
    operands = node.inputs[1:] + node.captured
    return control.scan(node.name, node.kind, operands, outputs, sample, len(inputs), len(node.captured))


def _scan_axes(node: FileNode, attributes: Mapping[str, Any], body: Graph) -> list[Operation]:
    """The scanned axes are brought to the front and into the forward direction, and those of the outputs back."""
    inputs, outputs, scanned = list(node.inputs), list(_outputs(node, len(body.outputs))), attributes["num_scan_inputs"]
    carried, owner = len(inputs) - scanned, next(filter(None, outputs))
    if not 0 <= carried < len(inputs) or carried > len(outputs):
        raise ModelError(f"it cannot scan {scanned} of its {len(inputs)} inputs, and give {len(outputs)} outputs")
    before, after = [], []
    for role, names in (("input", inputs), ("output", outputs)):
        count = len(names) - carried
        axes, directions = (attributes.get(f"scan_{role}_{what}") or (0,) * count for what in ("axes", "directions"))
        require_length(axes, count, f"scan_{role}_axes")
        require_length(directions, count, f"scan_{role}_directions")
        for index, (axis, backwards) in enumerate(zip(axes, directions), carried):
            if names[index] and (axis or backwards):
                name, names[index] = names[index], f"{owner} (rows of {role} {index})"
                if role == "input":
                    before.append(_operation(node, name, names[index], partial(_to_rows, axis, backwards)))
                else:
                    after.append(_operation(node, names[index], name, partial(_from_rows, axis, backwards)))
    shared = node.captured
    return [
        *before,
        *control.scan(node.name, node.kind, (*inputs, *shared), outputs, body, scanned, len(shared)),
        *after,
    ]


def _map(node: FileNode, opset: int, attributes: Mapping[str, Any], bodies: Mapping[str, Graph]) -> list[Operation]:
    body, inputs = _only_body(node.inputs or [""], bodies), node.inputs + node.captured
    return control.each(node.name, node.kind, inputs, _outputs(node, len(body.outputs)), body, len(node.captured))


def _only_body(required: Sequence[str], bodies: Mapping[str, Graph]) -> Graph:
    if bodies.keys() != {"body"} or not all(required):
        raise ModelError("it must have one body, and may leave out none of that body's inputs")
    return bodies["body"]


def _outputs(node: FileNode, count: int) -> tuple[str, ...]:
    """As many names as the body gives."""
    if any(node.outputs[max(count, 0) :]):
        raise ModelError(f"its body gives {max(count, 0)} output(s), but it names {len(node.outputs)}")
    return (*node.outputs, *[""] * count)[:count]


def _operation(node: FileNode, source: str, result: str, change: Callable[[Emitter, Value], Value]) -> Operation:
    def lower(builder: ProgramBuilder, inputs: Sequence[Any]) -> list[Value]:
        return [change(Emitter(builder, [result]), *inputs)]

    return Operation(node.name, node.kind, (source,), (result,), lower)


def _to_rows(axis: int, backwards: int, emit: Emitter, x: Value) -> Value:
    axis = axis_of(axis, x.info.rank)
    rows = emit.transpose(x, (axis, *(other for other in range(x.info.rank) if other != axis)))
    return _reversed(emit, rows) if backwards else rows


def _from_rows(axis: int, backwards: int, emit: Emitter, rows: Value) -> Value:
    axis, others = axis_of(axis, rows.info.rank), range(1, rows.info.rank)
    return emit.transpose(_reversed(emit, rows) if backwards else rows, (*others[:axis], 0, *others[axis:]))


def _reversed(emit: Emitter, rows: Value) -> Value:
    return emit.slice(rows, {0: slice(rows.shape[0] - 1, -1, -1)}) if rows.shape[0] > 1 else rows


_SCAN_LISTS = (f"scan_{role}_{what}" for role in ("input", "output") for what in ("axes", "directions"))

# With the AttributeType of each attribute that is no graph.
FLOW_OPERATORS: Mapping[str, tuple[Translate, Mapping[str, str]]] = {
    "If": (_if, {}),
    "Loop": (_loop, {}),
    "Scan": (_scan, {"num_scan_inputs": "INT", "directions": "INTS", **dict.fromkeys(_SCAN_LISTS, "INTS")}),
    "SequenceMap": (_map, {}),
}
