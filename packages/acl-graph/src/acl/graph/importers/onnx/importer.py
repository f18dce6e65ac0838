"""Turns an ONNX model into a `Graph`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from acl.core import LimitError, ModelError, ProgramBuilder, UnsupportedError, Value, limits
from acl.core.errors import printable
from acl.core.ir.builder import constant_value

from ... import control
from ...graph import Graph, Operation, TensorSpec
from ..emitter import Emitter, translating
from ..operands import free_sizes
from .external import ExternalFiles
from .operators import DEFINITIONS, Definition, find_definition
from .protobuf import parse_model, text
from .schema import ATTRIBUTE_FORMS
from .structure import STANDARD_DOMAINS, Body, FileNode, blaming
from .tensors import TensorReader, data_type_of, require_standard_types

_NAMES_SHOWN = 5
_STRUCTURAL = ("Constant", "If")  # the operators that are not in the table
_CONSTANT_FORMS = {
    "value": "TENSOR",
    "sparse_value": "SPARSE_TENSOR",
    "value_float": "FLOAT",
    "value_floats": "FLOATS",
    "value_int": "INT",
    "value_ints": "INTS",
}


def supported_operators() -> list[str]:
    return sorted([*DEFINITIONS, *_STRUCTURAL])


def import_onnx(
    source: bytes, folder: str | Path | None = None, *, file_name: str = "", external: Mapping[str, bytes] | None = None
) -> Graph:
    """The graph of an ONNX file, whose constants are views of `source`.

    External data is read from `folder`, where the model is `file_name`. The files that were read are in the graph's
    `metadata["external_data"]`; passing that as `external` imports the model again without them.
    """
    model, spans = parse_model(source)
    graph = model.graph
    if not graph.output:
        raise ModelError("the file is not an ONNX model, or is damaged: it holds no graph with outputs")
    opset = _opset(model)
    body = Body.of(graph, [text(entry.name) for entry in graph.input])
    _require_known_operators(body.all_nodes(), opset)
    files = ExternalFiles(None if folder is None else Path(folder), file_name, external or {})
    constants, operations = _read(body, opset, TensorReader(source, spans, files))
    return Graph(
        text(graph.name),
        tuple(_spec(entry, "input") for entry in graph.input if text(entry.name) not in body.stored),
        tuple(_spec(entry, "output") for entry in graph.output),
        constants,
        operations,
        metadata={"format": "ONNX", "opset": opset} | ({"external_data": files.contents} if files.contents else {}),
    )


def _read(body: Body, opset: int, reader: TensorReader) -> tuple[dict[str, Value], tuple[Operation, ...]]:
    constants, operations = {}, []
    for name, (is_sparse, tensor) in body.stored.items():
        if name in body.needed:
            with blaming(f"tensor '{printable(name)}'"):
                constants[name] = (reader.sparse if is_sparse else reader.dense)(tensor, name)
    for node in body.nodes:
        with blaming(node.label):
            if node.kind == "Constant":
                constants[node.outputs[0]] = _constant(node, reader)
            elif node.kind == "If":
                taken = tuple(map(control.untyped, node.inputs[1:]))
                branches = [
                    Graph("", taken, tuple(map(control.untyped, b.outputs)), *_read(b, opset, reader))
                    for b in node.branches
                ]
                operations += control.choice(
                    node.name, node.kind, node.inputs, node.outputs[: len(branches[0].outputs)], *branches
                )
            else:
                operations += _operations(node, opset, body.needed, reader)
    return constants, tuple(operations)


def _opset(model: Any) -> int:
    versions = [int(entry.version) for entry in model.opset_import if text(entry.domain) in STANDARD_DOMAINS]
    if not model.opset_import or min(versions, default=1) < 1:
        raise ModelError("the model names no valid opset; is the file cut short?")
    return max(versions, default=0)


def _require_known_operators(nodes: Iterable[FileNode], opset: int) -> None:
    unknown: dict[str, list[str]] = {}
    for node in nodes:
        if node.kind not in _STRUCTURAL and find_definition(node.kind, opset) is None:
            unknown.setdefault(node.kind, []).append(node.name)
    lines = []
    for kind, names in unknown.items():
        shown = ", ".join(f"'{printable(name)}'" for name in names[:_NAMES_SHOWN])
        rest = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        lines.append(f"{printable(kind)} (node{'s' * (len(names) > 1)} {shown}{rest})")
    if lines:
        raise UnsupportedError(f"unsupported operators in this ONNX model of opset {opset}: {'; '.join(lines)}")


def _attributes(node: FileNode, forms: Mapping[str, str], reader: TensorReader) -> dict[str, Any]:
    """The node's attributes as Python values. `forms` has the AttributeType of each one that is understood."""
    values: dict[str, Any] = {}
    for attribute in node.attributes:
        name = text(attribute.name)
        if name not in forms:
            raise UnsupportedError(f"the attribute '{printable(name)}' is not supported")
        form = ATTRIBUTE_FORMS.get(attribute.type, "another type")
        match form if form == forms[name] else None:
            case "INT":
                values[name] = attribute.i
            case "INTS":
                values[name] = tuple(attribute.ints)
            case "FLOAT":
                values[name] = attribute.f
            case "FLOATS":
                values[name] = tuple(attribute.floats)
            case "STRING":
                values[name] = text(attribute.s)
            case "STRINGS":
                values[name] = tuple(map(text, attribute.strings))
            case "TYPE_PROTO":
                values[name] = attribute.tp.SerializeToString()
            case "TENSOR":
                values[name] = reader.dense(attribute.t, node.outputs[0])
            case "SPARSE_TENSOR":
                values[name] = reader.sparse(attribute.sparse_tensor, node.outputs[0])
            case _:
                raise ModelError(f"the attribute '{name}' must be {forms[name]}, not {form}")
    return values


def _constant(node: FileNode, reader: TensorReader) -> Value:
    values = _attributes(node, _CONSTANT_FORMS, reader)
    if len(values) != 1 or any(node.outputs[1:]) or node.inputs:
        raise ModelError("a constant has one value, one output and no input")
    ((name, value),) = values.items()
    if isinstance(value, Value):
        return value
    return constant_value(np.array(value, np.float32 if "float" in name else np.int64), name=node.outputs[0])


def _operations(node: FileNode, opset: int, needed: Collection[str], reader: TensorReader) -> list[Operation]:
    definition = find_definition(node.kind, opset)
    assert definition is not None
    attributes = _attributes(node, definition.attribute_forms, reader)
    inputs = definition.checked_inputs(node.inputs, attributes)
    used = 1 + max(index for index, name in enumerate(node.outputs) if name in needed)
    if definition.counts_outputs:
        attributes["used_outputs"] = used
    lower = _Lowering(node.kind, opset, definition, attributes, node.outputs, used)
    if definition.then is not None:
        between = tuple(f"{next(filter(None, node.outputs))} (part {index})" for index in range(definition.handed_on))
        finish = replace(lower, definition=Definition(definition.since, definition.then))
        return [
            Operation(node.name, node.kind, inputs, between, replace(lower, used_outputs=len(between))),
            Operation(f"{node.name} (finished)", node.kind, between, node.outputs[:used], finish),
        ]
    if definition.padded_axis is None:
        return [Operation(node.name, node.kind, inputs, node.outputs[:used], lower)]
    # Only the second operation needs the count, so planning can run the first before it goes on.
    padded = f"{node.outputs[0]} (padded)", f"{node.outputs[0]} (count)"
    trim = partial(_unpadded, definition.padded_axis)
    return [
        Operation(node.name, node.kind, inputs, padded, replace(lower, used_outputs=2)),
        Operation(f"{node.name} (trimmed)", node.kind, padded, node.outputs[:used], trim),
    ]


def _unpadded(axis: int, builder: ProgramBuilder, inputs: Sequence[Value | None]) -> Sequence[Value]:
    padded, count = filter(None, inputs)
    return [Emitter(builder, ()).slice(padded, {axis: slice(0, free_sizes(count, "the count", 1)[0])})]


@dataclass(frozen=True)
class _Lowering:
    kind: str
    opset: int
    definition: Definition
    attributes: Mapping[str, Any]
    outputs: tuple[str, ...]
    used_outputs: int

    def __call__(self, builder: ProgramBuilder, inputs: Sequence[Value | None]) -> Sequence[Value]:
        try:
            with translating():
                result = self.definition.lower(Emitter(builder, self.outputs), *inputs, **self.attributes)
        except UnsupportedError:
            require_standard_types(self.kind, self.opset, inputs)
            raise
        outputs = [result] if isinstance(result, Value) else result
        if len(outputs) < self.used_outputs:
            raise UnsupportedError(f"its output number {self.used_outputs} is not supported")
        return outputs[: self.used_outputs]


def _spec(entry: Any, role: str) -> TensorSpec:
    name, tensor = text(entry.name), entry.type.tensor_type
    with blaming(f"{role} '{printable(name)}'"):
        if others := [field.name for field, _ in entry.type.ListFields() if field.name != "tensor_type"]:
            raise UnsupportedError(f"only tensors are supported, not a {others[0]}")
        if role == "output" and not tensor.elem_type:  # tools that cut a model add outputs by name alone
            return TensorSpec(name, None, np.dtype(np.float32))
        dtype = data_type_of(tensor.elem_type).dtype
        if len(tensor.shape.dim) > limits.MAX_RANK:
            raise LimitError(f"it has {len(tensor.shape.dim)} axes; the limit is {limits.MAX_RANK}")
    shape = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim
    )
    names = tuple(text(dim.dim_param) or None for dim in tensor.shape.dim)
    return TensorSpec(name, shape if tensor.HasField("shape") else None, dtype, None, names if any(names) else ())
