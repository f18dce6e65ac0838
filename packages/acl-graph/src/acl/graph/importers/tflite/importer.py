"""Turns a TFLite file into a `Graph`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from acl.core import ModelError, UnsupportedError
from acl.core.errors import printable

from ... import control
from ...graph import Graph
from ...outline import Outline, Port
from ..names import require_tensors
from .complex_numbers import ON_COMPLEX
from .metadata import read_labels, read_metadata
from .ports import with_ports
from .reader import read_file
from .records import FileRecord, OperatorRecord
from .rules import RULES
from .subgraphs import STRUCTURAL, Translation
from .variables import Variable

_NAMES_SHOWN = 5

# For each operator that is supported, the name of its options, if it has any.
OPTION_TABLES = {kind: rule.options for kind, rule in RULES.items()} | {
    kind: STRUCTURAL[kind][1] for kind in STRUCTURAL
}


def supported_operators() -> list[str]:
    """The builtin operators by their names in the schema, and the custom ones as "custom NAME"."""
    return sorted(OPTION_TABLES)


def import_tflite(source: bytes, signature: str | None = None, outputs: Sequence[str] | None = None) -> Graph:
    """The graph in `source`, whose constants are views of it. A `signature` also names the inputs and outputs."""
    file = read_file(source, OPTION_TABLES, signature)
    if outputs is not None:
        file = _with_outputs(file, outputs)
    if refusals := _unsupported(file):
        listed = "; ".join(f"{what} ({_some(names)})" for what, names in refusals.items())
        raise UnsupportedError(f"the TFLite model needs what acl does not support: {listed}")
    metadata = {"format": "TFLite", **read_metadata(file.metadata)}
    return replace(
        _main_graph(file),
        name=metadata.get("name") or file.main.name or "main",
        read_labels=lambda: read_labels(source, metadata.get("label_file")),
        metadata={**metadata, "signatures": file.signatures} if file.signatures else metadata,
    )


def outline_tflite(source: bytes, signature: str | None = None) -> Outline:
    file = read_file(source, OPTION_TABLES, signature)
    kinds = (operator.kind for subgraph in file.subgraphs.values() for operator in subgraph.operators)
    inputs = tuple(Port(each.name, each.free_shape, each.type_name.lower()) for each in file.main.inputs)
    outputs = (Port(each.name, each.free_shape or None, each.type_name.lower()) for each in file.main.outputs)
    return Outline(inputs, tuple(outputs), Counter(kinds), _unsupported(file))


def _with_outputs(file: FileRecord, names: Sequence[str]) -> FileRecord:
    """Without the operators that neither these tensors nor the variables depend on."""
    main = file.main
    used = (*main.inputs, *main.outputs, *(tensor for operator in main.operators for tensor in operator.tensors))
    tensors = {tensor.name: tensor for tensor in used}
    require_tensors(names, tensors)
    needed, operators = set(names), []
    for operator in reversed(main.operators):
        if _may_change_state(operator) or any(tensor.name in needed for tensor in operator.outputs):
            operators.append(operator)
            needed.update(tensor.name for tensor in operator.tensors)
    main = main._replace(outputs=tuple(tensors[name] for name in names), operators=tuple(reversed(operators)))
    return file._replace(subgraphs={**file.subgraphs, file.entry: main})


def _may_change_state(operator: OperatorRecord) -> bool:
    touches_variable = any(tensor.is_variable or tensor.is_handle for tensor in operator.tensors)
    return touches_variable or bool(operator.subgraphs)


def _unsupported(file: FileRecord) -> dict[str, tuple[str, ...]]:
    refusals: dict[str, dict[str, None]] = {}
    for tensor in (*file.main.inputs, *file.main.outputs):
        if tensor.is_handle:
            refusals.setdefault(f"inputs and outputs of type {tensor.type_name}", {})[tensor.name] = None
    for tensor in file.main.inputs:
        if tensor.is_complex:
            refusals.setdefault(f"inputs of type {tensor.type_name}", {})[tensor.name] = None
    for subgraph in file.subgraphs.values():
        tensors = [*subgraph.inputs, *subgraph.outputs]
        for operator in subgraph.operators:
            if operator.kind not in OPTION_TABLES:
                refusals.setdefault(f"operator {operator.kind}", {})[operator.name] = None
            elif operator.kind in RULES and operator.kind not in ON_COMPLEX and operator.is_complex:
                refusals.setdefault(f"operator {operator.kind} on complex numbers", {})[operator.name] = None
            tensors += operator.tensors
        for tensor in tensors:
            if tensor.refusal is not None:
                refusals.setdefault(f"tensors with {tensor.refusal}", {})[tensor.name] = None
    return {what: tuple(names) for what, names in refusals.items()}


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(f"'{printable(name)}'" for name in names[:_NAMES_SHOWN]) + more


def _main_graph(file: FileRecord) -> Graph:
    if not file.main.outputs:
        raise ModelError("the TFLite model has no outputs")
    translation = Translation(file)
    scope = translation.scope(file.entry, (None,) * len(file.main.inputs))
    is_drawn = any("Seed" in operator.options for each in file.subgraphs.values() for operator in each.operators)
    # A variable that no run assigns is a constant, such as a layer's weights, unless it may be drawn at random.
    variables = list(scope.latest) if is_drawn else scope.assigned
    settled = [variable for variable in scope.latest if variable not in variables]
    graph = with_ports(scope.graph(variables), file.main)
    if settled:
        names = [variable.name for variable in settled]
        first = control.call(names[0], "CALL_ONCE", (), names, _initial_state(translation, settled))
        graph = replace(graph, operations=(*first, *graph.operations))
    return replace(graph, initial_state=_initial_state(translation, variables)) if variables else graph


def _initial_state(translation: Translation, variables: Sequence[Variable]) -> Graph:
    """Zeros, and then whatever the subgraphs of CALL_ONCE assign."""
    scopes = [translation.scope(index, ()) for index in translation.initializers]
    latest = {each: each.name for each in (*variables, *(used for scope in scopes for used in scope.latest))}
    operations = [variable.started() for variable in latest]
    for number, scope in enumerate(scopes):
        used = list(scope.latest)
        body = scope.graph(used)
        after = [f"{variable.name} (initial value {number})" for variable in used]
        ignored = [""] * (len(body.outputs) - len(used))
        operations += control.call(body.name, "CALL_ONCE", [latest[each] for each in used], ignored + after, body)
        latest.update(zip(used, after))
    outputs = tuple(replace(variable.spec, name=latest[variable]) for variable in variables)
    return Graph("initial state", (), outputs, {}, tuple(operations))
