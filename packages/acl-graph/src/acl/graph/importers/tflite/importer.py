"""Turns a TFLite file into a `Graph`."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from acl.core import AclError, ModelError, ProgramBuilder, TensorInfo, UnsupportedError, Value
from acl.core.errors import printable
from acl.core.ops.base import require_per_tensor

from ... import control
from ...graph import Graph, Operation, TensorSpec
from ...outline import Outline, Port
from ..emitter import Emitter
from .complex_numbers import ON_COMPLEX
from .int16 import real_of, stored_of
from .metadata import read_labels, read_metadata
from .reader import read_file
from .records import FileRecord, TensorRecord
from .rules import RULES
from .subgraphs import STRUCTURAL, Translation, about
from .variables import Variable
from .weights import STORED_TYPES

_NAMES_SHOWN = 5

# For each operator that is supported, the name of its options, if it has any.
OPTION_TABLES = {kind: rule.options for kind, rule in RULES.items()} | {
    kind: STRUCTURAL[kind][1] for kind in STRUCTURAL
}


def supported_operators() -> list[str]:
    """The builtin operators by their names in the schema, and the custom ones as "custom NAME"."""
    return sorted(OPTION_TABLES)


def import_tflite(source: bytes, signature: str | None = None) -> Graph:
    """The graph in `source`, whose constants are views of it. A `signature` also names the inputs and outputs."""
    file = read_file(source, OPTION_TABLES, signature)
    if refusals := _unsupported(file):
        listed = "; ".join(f"{what} ({_some(names)})" for what, names in refusals.items())
        raise UnsupportedError(f"the TFLite model needs what acl does not support: {listed}")
    metadata = read_metadata(file.metadata)
    return replace(
        _main_graph(file),
        name=metadata.get("name") or file.main.name or "main",
        read_labels=lambda: read_labels(source, metadata.get("label_file")),
        metadata={**metadata, "signatures": file.signatures} if file.signatures else metadata,
    )


def outline_tflite(source: bytes, signature: str | None = None) -> Outline:
    file = read_file(source, OPTION_TABLES, signature)
    kinds = (operator.kind for subgraph in file.subgraphs.values() for operator in subgraph.operators)
    inputs = tuple(Port(each.name, _free_shape(each), each.type_name.lower()) for each in file.main.inputs)
    outputs = (Port(each.name, _free_shape(each) or None, each.type_name.lower()) for each in file.main.outputs)
    return Outline(inputs, tuple(outputs), Counter(kinds), _unsupported(file))


def _unsupported(file: FileRecord) -> dict[str, tuple[str, ...]]:
    refusals: dict[str, dict[str, None]] = {}
    for tensor in (*file.main.inputs, *file.main.outputs):
        if tensor.is_handle or tensor.is_complex:
            refusals.setdefault(f"inputs and outputs of type {tensor.type_name}", {})[tensor.name] = None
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
    inputs, outputs = tuple(map(_spec, file.main.inputs)), tuple(map(_output_spec, file.main.outputs))
    translation = Translation(file)
    scope = translation.scope(file.entry, (None,) * len(inputs))
    is_drawn = any("Seed" in operator.options for each in file.subgraphs.values() for operator in each.operators)
    # A variable that no run assigns is a constant, such as a layer's weights, unless it may be drawn at random.
    variables = list(scope.latest) if is_drawn else scope.assigned
    settled = [variable for variable in scope.latest if variable not in variables]
    graph = _with_ports(scope.graph(variables), file, inputs, outputs)
    if settled:
        names = [variable.name for variable in settled]
        first = control.call(names[0], "CALL_ONCE", (), names, _initial_state(translation, settled))
        graph = replace(graph, operations=(*first, *graph.operations))
    return replace(graph, initial_state=_initial_state(translation, variables)) if variables else graph


def _initial_state(translation: Translation, variables: Sequence[Variable]) -> Graph:
    """Zeros, and then whatever the subgraphs of CALL_ONCE assign."""
    scopes = [translation.scope(index, ()) for index in translation.initializers]
    latest = {each: each.name for each in (*variables, *(used for scope in scopes for used in scope.latest))}
    operations = [variable.cleared() for variable in latest]
    for number, scope in enumerate(scopes):
        used = list(scope.latest)
        body = scope.graph(used)
        after = [f"{variable.name} (initial value {number})" for variable in used]
        ignored = [""] * (len(body.outputs) - len(used))
        operations += control.call(body.name, "CALL_ONCE", [latest[each] for each in used], ignored + after, body)
        latest.update(zip(used, after))
    outputs = tuple(replace(variable.spec, name=latest[variable]) for variable in variables)
    return Graph("initial state", (), outputs, {}, tuple(operations))


def _with_ports(body: Graph, file: FileRecord, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> Graph:
    """Gives `body` the inputs and outputs that a user sees. Those of INT16 are converted, under other names inside."""
    scaled = {tensor.name: tensor for tensor in (*file.main.inputs, *file.main.outputs) if tensor.is_scaled_int16}
    fed = {spec.name for spec in inputs}

    def inner(name: str) -> str:
        return f"{name} (real)" if name in scaled else name

    def conversion(convert: Callable[..., Value], kind: str, source: str, result: str, port: str) -> Operation:
        return Operation(result, kind, (source,), (result,), functools.partial(_convert, convert, scaled[port]))

    operations = [conversion(real_of, "DEQUANTIZE", name, inner(name), name) for name in scaled if name in fed]
    for each in body.operations:
        operations.append(replace(each, inputs=tuple(map(inner, each.inputs)), outputs=tuple(map(inner, each.outputs))))
    for name, held in {
        spec.name: held.name for spec, held in zip(outputs, body.outputs) if spec.name not in fed
    }.items():
        if name in scaled:
            operations.append(conversion(stored_of, "QUANTIZE", inner(held), name, name))
        elif held != name:  # a variable tensor
            operations.append(control.alias(held, name))
    return replace(
        body,
        inputs=(*inputs, *body.inputs[len(inputs) :]),
        outputs=(*outputs, *body.outputs[len(outputs) :]),
        constants=dict(zip(map(inner, body.constants), body.constants.values())),
        operations=tuple(operations),
    )


def _convert(
    convert: Callable[..., Value], tensor: TensorRecord, builder: ProgramBuilder, inputs: Sequence[Value | None]
) -> list[Value]:
    return [convert(Emitter(builder, ()), inputs[0], tensor)]


def _spec(tensor: TensorRecord) -> TensorSpec:
    data_type = STORED_TYPES[tensor.type_name] if tensor.is_scaled_int16 else tensor.data_type
    assert data_type is not None
    try:
        sizes = (1 if size == -1 else size for size in tensor.signature)
        info = TensorInfo(sizes, data_type, quantization=tensor.quantization)
        require_per_tensor(info, "it")
    except AclError as error:
        raise about(tensor, error) from None
    quantization = tensor.wide_quantization if tensor.is_scaled_int16 else info.quantization
    return TensorSpec(tensor.name, _free_shape(tensor), info.dtype, quantization)


def _output_spec(tensor: TensorRecord) -> TensorSpec:
    """Converters leave the shape empty where they do not know it, as after a custom operator."""
    return _spec(tensor) if tensor.signature else replace(_spec(tensor), shape=None)


def _free_shape(tensor: TensorRecord) -> tuple[int | None, ...]:
    return tuple(None if size == -1 else size for size in tensor.signature)
