"""Turns an ONNX model into a `Graph`."""

from __future__ import annotations

import contextlib
import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acl.core import AclError, LimitError, ModelError, ProgramBuilder, UnsupportedError, Value, limits
from acl.core.builder import constant_value
from acl.core.errors import printable
from acl.core.record import record

from ...graph import Graph, Operation, TensorSpec
from .emitter import Emitter, scalar
from .external import ExternalFiles
from .operators import DEFINITIONS, Definition, find_definition
from .protobuf import parse_model, schema, text
from .tensors import TensorReader, data_type_of

_STANDARD_DOMAINS = ("", "ai.onnx")
_NAMES_SHOWN = 5
_STRUCTURAL = ("Constant", "If")  # the operators that are not in the table
_BRANCHES = ("then_branch", "else_branch")
_CONSTANT_FORMS = {
    "value": "TENSOR",
    "sparse_value": "SPARSE_TENSOR",
    "value_float": "FLOAT",
    "value_floats": "FLOATS",
    "value_int": "INT",
    "value_ints": "INTS",
}


@record(eq=False)
class _Node:
    name: str
    kind: str  # with its domain in front, unless that is the standard one
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Sequence[Any]
    branches: tuple[_Body, ...] = ()  # of an If, whose inputs then end in what they read from outside

    @classmethod
    def of(cls, proto: Any) -> _Node:
        kind, domain, outputs = text(proto.op_type), text(proto.domain), tuple(map(text, proto.output))
        kind = kind if domain in _STANDARD_DOMAINS else f"{domain}.{kind}"
        name = text(proto.name) or next(filter(None, outputs), kind)
        node = cls(name, kind, tuple(map(text, proto.input)), outputs, proto.attribute)
        if kind != "If":
            return node
        graphs = {text(attribute.name): attribute.g for attribute in proto.attribute}
        with _blaming(node.label):
            if graphs.keys() != set(_BRANCHES) or len(node.inputs) != 1 or not node.inputs[0]:
                raise ModelError("it must have one condition, a then_branch and an else_branch")
            if any(graph.input or len(graph.output) != len(outputs) for graph in graphs.values()):
                raise ModelError(f"each branch must have no input and {len(outputs)} output(s)")
            branches = tuple(_Body.of(graphs[name], None) for name in _BRANCHES)
        captured = dict.fromkeys(name for branch in branches for name in branch.inputs)
        return replace(node, inputs=(*node.inputs, *captured), branches=branches)

    @property
    def label(self) -> str:
        return f"node '{printable(self.name)}' ({printable(self.kind)})"


@record(eq=False)
class _Body:
    """What the outputs of the model's graph, or of a branch, depend on."""

    inputs: tuple[str, ...]
    stored: Mapping[str, tuple[bool, Any]]  # whether each tensor is sparse, and its proto
    nodes: Sequence[_Node]
    outputs: tuple[str, ...]
    needed: Collection[str]

    @classmethod
    def of(cls, graph: Any, declared: Sequence[str] | None) -> _Body:
        """A branch has no `declared` inputs. It takes whatever it does not define from the graphs around it."""
        if len(graph.node) > limits.MAX_NODES:
            raise LimitError(f"the model has {len(graph.node)} nodes; the limit is {limits.MAX_NODES}")
        stored = {text(tensor.name): (False, tensor) for tensor in graph.initializer}
        stored |= {text(tensor.values.name): (True, tensor) for tensor in graph.sparse_initializer}
        nodes, outputs = list(map(_Node.of, graph.node)), tuple(text(entry.name) for entry in graph.output)
        if declared is None:
            read = {*outputs, *(name for node in nodes for name in node.inputs)}
            declared = sorted(read - {"", *(name for node in nodes for name in node.outputs)})
        inputs = tuple(name for name in declared if name not in stored)  # old files list weights as inputs
        needed = set(outputs)
        return cls(inputs, stored, _live(_in_order(nodes, [*stored, *inputs], needed), needed), outputs, needed)

    def all_nodes(self) -> Iterator[_Node]:
        for node in self.nodes:
            yield node
            for branch in node.branches:
                yield from branch.all_nodes()

    def read(self, opset: int, reader: TensorReader) -> tuple[dict[str, Value], tuple[Operation, ...]]:
        constants, operations = {}, []
        for name, (is_sparse, tensor) in self.stored.items():
            if name in self.needed:
                with _blaming(f"tensor '{printable(name)}'"):
                    constants[name] = (reader.sparse if is_sparse else reader.dense)(tensor, name)
        for node in self.nodes:
            with _blaming(node.label):
                if node.kind == "Constant":
                    constants[node.outputs[0]] = _constant(node, reader)
                elif node.kind == "If":
                    branches = [_Branch(*branch.read(opset, reader), branch.outputs) for branch in node.branches]
                    choice = _Choice(node.inputs, *branches)
                    operations.append(Operation(node.name, node.kind, node.inputs, node.outputs, choice))
                else:
                    operations.append(_operation(node, opset, self.needed, reader))
        return constants, tuple(operations)


def supported_operators() -> list[str]:
    return sorted([*DEFINITIONS, *_STRUCTURAL])


def import_onnx(
    source: bytes, folder: str | Path | None = None, *, external: Mapping[str, bytes] | None = None
) -> Graph:
    """The graph of an ONNX file, whose constants are views of `source`.

    External data is read from `folder`. The files that were read are in the graph's `metadata["external_data"]`;
    passing that as `external` imports the model again without them.
    """
    model, spans = parse_model(source)
    graph = model.graph
    if not graph.output:
        raise ModelError("the file is not an ONNX model, or is damaged: it holds no graph with outputs")
    opset = _opset(model)
    body = _Body.of(graph, [text(entry.name) for entry in graph.input])
    _require_known_operators(body.all_nodes(), opset)
    files = ExternalFiles(None if folder is None else Path(folder), external or {})
    constants, operations = body.read(opset, TensorReader(source, spans, files))
    return Graph(
        text(graph.name),
        tuple(_spec(entry, "input") for entry in graph.input if text(entry.name) not in body.stored),
        tuple(_spec(entry, "output") for entry in graph.output),
        constants,
        operations,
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


def _require_known_operators(nodes: Iterable[_Node], opset: int) -> None:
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


@record()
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


@record()
class _Branch:
    constants: Mapping[str, Value]
    operations: Sequence[Operation]
    outputs: tuple[str, ...]


@record()
class _Choice:
    """An If. Only the branch that is taken is lowered, so a condition on shapes costs nothing in a run."""

    inputs: tuple[str, ...]
    chosen: _Branch
    otherwise: _Branch

    def __call__(self, builder: ProgramBuilder, inputs: Sequence[Value | None]) -> Sequence[Value]:
        values = {name: value for name, value in zip(self.inputs, inputs) if value is not None}
        branch = self.chosen if scalar(values[self.inputs[0]], "the condition") else self.otherwise
        values |= branch.constants
        for operation in branch.operations:
            builder.scope = operation.name
            results = operation.lower(builder, [values[name] if name else None for name in operation.inputs])
            values.update(zip(operation.outputs, results))
        return [values[name] for name in branch.outputs]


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
