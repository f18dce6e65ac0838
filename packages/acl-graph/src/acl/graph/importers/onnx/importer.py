"""Turns an ONNX model into a `Graph`."""

from __future__ import annotations

import contextlib
import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from acl.core import AclError, LimitError, ModelError, ProgramBuilder, UnsupportedError, Value, limits
from acl.core.builder import constant_value
from acl.core.errors import printable

from ...graph import Graph, Operation, TensorSpec
from .emitter import Emitter
from .external import ExternalFiles
from .operators import DEFINITIONS, Definition, find_definition
from .protobuf import parse_model, schema, text
from .tensors import TensorReader, data_type_of

_STANDARD_DOMAINS = ("", "ai.onnx")
_NAMES_SHOWN = 5
_CONSTANT_FORMS = {
    "value": "TENSOR",
    "sparse_value": "SPARSE_TENSOR",
    "value_float": "FLOAT",
    "value_floats": "FLOATS",
    "value_int": "INT",
    "value_ints": "INTS",
}


@dataclass(frozen=True, eq=False)
class _Node:
    name: str
    kind: str  # with its domain in front, unless that is the standard one
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Sequence[Any]

    @classmethod
    def of(cls, proto: Any) -> _Node:
        kind, domain, outputs = text(proto.op_type), text(proto.domain), tuple(map(text, proto.output))
        kind = kind if domain in _STANDARD_DOMAINS else f"{domain}.{kind}"
        name = text(proto.name) or next(filter(None, outputs), kind)
        return cls(name, kind, tuple(map(text, proto.input)), outputs, proto.attribute)

    @property
    def label(self) -> str:
        return f"node '{printable(self.name)}' ({printable(self.kind)})"


def supported_operators() -> list[str]:
    return sorted([*DEFINITIONS, "Constant"])


def import_onnx(source: bytes, folder: Path | None = None, *, external: Mapping[str, bytes] | None = None) -> Graph:
    """The graph of an ONNX file, whose constants are views of `source`.

    External data is read from `folder`. The files that were read are in the graph's `metadata["external_data"]`;
    passing that as `external` imports the model again without them.
    """
    model, spans = parse_model(source)
    graph = model.graph
    if not graph.output:
        raise ModelError("the file is not an ONNX model, or is damaged: it holds no graph with outputs")
    if len(graph.node) > limits.MAX_NODES:
        raise LimitError(f"the model has {len(graph.node)} nodes; the limit is {limits.MAX_NODES}")
    opset = _opset(model)
    files = ExternalFiles(folder, external or {})
    reader = TensorReader(source, spans, files)
    stored = {text(tensor.name): (reader.dense, tensor) for tensor in graph.initializer}
    stored |= {text(tensor.values.name): (reader.sparse, tensor) for tensor in graph.sparse_initializer}
    inputs = [entry for entry in graph.input if text(entry.name) not in stored]  # old files list weights as inputs

    given = [*stored, *(text(entry.name) for entry in inputs)]
    needed = {text(entry.name) for entry in graph.output}
    nodes = _live(_in_order(list(map(_Node.of, graph.node)), given, needed), needed)
    _require_known_operators(nodes, opset)

    constants, operations = {}, []
    for name, (read, tensor) in stored.items():
        if name in needed:
            with _blaming(f"tensor '{printable(name)}'"):
                constants[name] = read(tensor, name)
    for node in nodes:
        with _blaming(node.label):
            if node.kind == "Constant":
                constants[node.outputs[0]] = _constant(node, reader)
            else:
                operations.append(_operation(node, opset, needed, reader))
    return Graph(
        text(graph.name),
        tuple(_spec(entry, "input") for entry in inputs),
        tuple(_spec(entry, "output") for entry in graph.output),
        constants,
        tuple(operations),
        metadata={"format": "ONNX", "opset": opset} | ({"external_data": files.contents} if files.contents else {}),
    )


@contextlib.contextmanager
def _blaming(label: str) -> Iterator[None]:
    try:
        yield
    except AclError as error:
        if str(error).startswith("node '"):
            raise
        raise type(error)(f"{label}: {error}") from None


def _opset(model: Any) -> int:
    versions = [int(entry.version) for entry in model.opset_import if text(entry.domain) in _STANDARD_DOMAINS]
    if not model.opset_import or min(versions, default=1) < 1:
        raise ModelError("the model names no valid opset; is the file cut short?")
    return max(versions, default=0)


def _in_order(nodes: Sequence[_Node], given: Sequence[str], outputs: Collection[str]) -> list[_Node]:
    """The nodes, each after those that it reads from, and otherwise in the file's order."""
    writers: dict[str, int | None] = {}
    written = [(name, index) for index, node in enumerate(nodes) for name in node.outputs if name]
    for name, writer in [*((name, None) for name in given), *written]:
        if name in writers or not name:
            raise ModelError(f"tensor '{printable(name)}' is defined twice" if name else "a tensor has no name")
        writers[name] = writer
    for name in sorted(outputs):
        if name not in writers:
            raise ModelError(f"nothing produces the output '{printable(name)}'")
    readers: list[list[int]] = [[] for _ in nodes]
    waiting = [0] * len(nodes)
    for index, node in enumerate(nodes):
        for name in filter(None, node.inputs):
            if name not in writers:
                raise ModelError(f"{node.label} reads '{printable(name)}', which nothing produces")
            if (writer := writers[name]) is not None:
                readers[writer].append(index)
                waiting[index] += 1
    ready = [index for index, count in enumerate(waiting) if count == 0]
    ordered = []
    while ready:
        index = heapq.heappop(ready)
        ordered.append(nodes[index])
        for reader in readers[index]:
            waiting[reader] -= 1
            if waiting[reader] == 0:
                heapq.heappush(ready, reader)
    if len(ordered) < len(nodes):
        stuck = next(node for node, count in zip(nodes, waiting) if count)
        raise ModelError(f"the graph has a cycle, which {stuck.label} depends on")
    return ordered


def _live(nodes: Sequence[_Node], needed: set[str]) -> list[_Node]:
    """The nodes that the tensors in `needed` depend on. What they read is added to `needed`."""
    live = []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            live.append(node)
            needed.update(filter(None, node.inputs))
    return live[::-1]


def _require_known_operators(nodes: Sequence[_Node], opset: int) -> None:
    unknown: dict[str, list[str]] = {}
    for node in nodes:
        if node.kind != "Constant" and find_definition(node.kind, opset) is None:
            unknown.setdefault(node.kind, []).append(node.name)
    lines = []
    for kind, names in unknown.items():
        shown = ", ".join(f"'{printable(name)}'" for name in names[:_NAMES_SHOWN])
        rest = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        lines.append(f"{printable(kind)} (node{'s' * (len(names) > 1)} {shown}{rest})")
    if lines:
        raise UnsupportedError(f"unsupported operators in this ONNX model of opset {opset}: {'; '.join(lines)}")


def _attributes(node: _Node, forms: Mapping[str, str], reader: TensorReader) -> dict[str, Any]:
    """The node's attributes as Python values. `forms` has the AttributeType of each one that is understood."""
    values: dict[str, Any] = {}
    for attribute in node.attributes:
        name = text(attribute.name)
        if name not in forms:
            raise UnsupportedError(f"the attribute '{printable(name)}' is not supported")
        form = schema().AttributeProto.AttributeType.Name(attribute.type)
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
            case "TENSOR":
                values[name] = reader.dense(attribute.t, node.outputs[0])
            case "SPARSE_TENSOR":
                values[name] = reader.sparse(attribute.sparse_tensor, node.outputs[0])
            case _:
                raise ModelError(f"the attribute '{name}' must be {forms[name]}, not {form}")
    return values


def _constant(node: _Node, reader: TensorReader) -> Value:
    values = _attributes(node, _CONSTANT_FORMS, reader)
    if len(values) != 1 or len(node.outputs) != 1 or node.inputs:
        raise ModelError("a constant has one value, one output and no input")
    ((name, value),) = values.items()
    if isinstance(value, Value):
        return value
    return constant_value(np.array(value, np.float32 if "float" in name else np.int64), name=node.outputs[0])


def _operation(node: _Node, opset: int, needed: Collection[str], reader: TensorReader) -> Operation:
    definition = find_definition(node.kind, opset)
    assert definition is not None
    attributes = _attributes(node, definition.attribute_forms, reader)
    inputs = definition.checked_inputs(node.inputs, attributes)
    used = 1 + max(index for index, name in enumerate(node.outputs) if name in needed)
    lower = _Lowering(node.label, definition, attributes, len(node.outputs), used)
    return Operation(node.name, node.kind, inputs, node.outputs[:used], lower)


@dataclass(frozen=True)
class _Lowering:
    label: str
    definition: Definition
    attributes: Mapping[str, Any]
    declared_outputs: int
    used_outputs: int

    def __call__(self, builder: ProgramBuilder, inputs: Sequence[Value | None]) -> Sequence[Value]:
        with _blaming(self.label), np.errstate(all="ignore"):
            result = self.definition.lower(Emitter(builder, self.declared_outputs), *inputs, **self.attributes)
            outputs = [result] if isinstance(result, Value) else result
            if len(outputs) < self.used_outputs:
                raise UnsupportedError(f"its output number {self.used_outputs} is not supported")
            return outputs[: self.used_outputs]


def _spec(entry: Any, role: str) -> TensorSpec:
    name, form, tensor = text(entry.name), entry.type.WhichOneof("value"), entry.type.tensor_type
    with _blaming(f"{role} '{printable(name)}'"):
        if form not in (None, "tensor_type"):
            raise UnsupportedError(f"only tensors are supported, not a {form}")
        if role == "output" and not tensor.elem_type:  # tools that cut a model add outputs by name alone
            return TensorSpec(name, None, np.dtype(np.float32))
        dtype = data_type_of(tensor.elem_type).dtype
        if len(tensor.shape.dim) > limits.MAX_RANK:
            raise LimitError(f"it has {len(tensor.shape.dim)} axes; the limit is {limits.MAX_RANK}")
    shape = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim
    )
    return TensorSpec(name, shape if tensor.HasField("shape") else None, dtype)
