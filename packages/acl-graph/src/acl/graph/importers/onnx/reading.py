"""Turns a file's graphs and functions into operations, and notes all in them that is not supported."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from acl.core import LimitError, ModelError, UnsupportedError, Value, limits
from acl.core.errors import printable
from acl.core.sizes import is_free

from ... import control
from ...graph import Call, Graph, Operation, TensorSpec
from .flow import FLOW_OPERATORS
from .nodes import attributes_of, constant_of, operations_of
from .operators import find_definition
from .ports import spec_of
from .protobuf import text
from .sequence_folding import folded
from .standard_functions import StandardFunction
from .structure import Body, FileNode, Scope, blaming, kind_of, opset_of
from .tensors import TensorReader

_NAMES_SHOWN = 5


class Refusal(NamedTuple):
    subject: str  # such as "node" or the node's kind
    name: str
    label: str
    reason: str


class GraphReader:
    """What it returns is of no use unless `require_support` passes."""

    def __init__(self, tensors: TensorReader, functions: Sequence[Any] = ()) -> None:
        self._tensors = tensors
        self._functions = {(kind_of(text(f.domain), text(f.name)), text(f.overload)): f for f in functions}
        self._instances: dict[Hashable, Graph] = {}
        self._depth = 0
        self.kinds = Counter[str]()
        self.unknown: dict[str, list[str]] = {}  # the nodes of each operator that acl lacks
        self.refusals: list[Refusal] = []

    def read(self, body: Body, opset: int) -> tuple[dict[str, Value], tuple[Operation, ...]]:
        constants, operations = {}, []
        for name, (is_sparse, tensor) in body.stored.items():
            if name in body.needed:
                with self.noting("tensor", name, f"tensor '{printable(name)}'"):
                    constants[name] = (self._tensors.sparse if is_sparse else self._tensors.dense)(tensor, name)
        self.kinds.update(node.kind for node in body.nodes)
        if self.kinds.total() > limits.MAX_NODES:
            raise LimitError(f"the model exceeds the limit of {limits.MAX_NODES} nodes")
        writers = {name: node for node in body.nodes for name in node.outputs if name}
        for node in body.nodes:
            with self.noting(node.kind, node.name, node.label):
                if node.kind == "Constant":
                    constants[node.outputs[0]] = constant_of(node, self._tensors)
                elif shortcut := folded(node, writers):
                    operations += operations_of(*shortcut, opset, body.needed, self._tensors)
                else:
                    operations += self._operations(node, body, opset)
        return constants, tuple(operations)

    @contextlib.contextmanager
    def noting(self, subject: str, name: str, label: str) -> Iterator[None]:
        with blaming(label):
            try:
                yield
            except UnsupportedError as error:
                self.refusals.append(Refusal(subject, name, label, str(error)))

    def require_support(self, opset: int) -> None:
        lines = []
        for kind, names in self.unknown.items():
            shown = ", ".join(f"'{printable(name)}'" for name in names[:_NAMES_SHOWN])
            rest = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
            lines.append(f"{printable(kind)} (node{'s' * (len(names) > 1)} {shown}{rest})")
        if lines:
            raise UnsupportedError(f"unsupported operators in this ONNX model of opset {opset}: {'; '.join(lines)}")
        if self.refusals:
            raise UnsupportedError(f"{self.refusals[0].label}: {self.refusals[0].reason}")

    def _operations(self, node: FileNode, body: Body, opset: int) -> list[Operation]:
        if node.kind in FLOW_OPERATORS:
            translate, forms = FLOW_OPERATORS[node.kind]
            bodies = {key: self._nested(node, key, opset) for key in node.bodies}
            others = replace(node, attributes={key: each for key, each in node.attributes.items() if key not in bodies})
            return translate(node, opset, attributes_of(others, forms, self._tensors), bodies)
        if definition := find_definition(node.kind, opset):
            return operations_of(node, definition, opset, body.needed, self._tensors)
        used = replace(node, outputs=tuple(name if name in body.needed else "" for name in node.outputs))
        inputs, outputs = tuple(filter(None, node.inputs)), tuple(filter(None, used.outputs))
        if function := self._functions.get((node.kind, node.overload)):
            return control.call(node.name, node.kind, inputs, outputs, self._local_instance(function, used, opset))
        if standard := StandardFunction.find(node, opset):
            if node.captured:
                raise UnsupportedError("a graph attribute that reads tensors from outside is not supported here")
            caller = replace(used, attributes={}, bodies={})
            make = partial(_standard_instance, standard, caller, opset, self._tensors, {})
            return [Operation(node.name, node.kind, inputs, outputs, Call(make))]
        self.unknown.setdefault(node.kind, []).append(node.name)
        return []

    def _nested(self, node: FileNode, key: str, opset: int) -> Graph:
        """It takes all that the node captures, since a node's bodies have the same inputs."""
        body, proto = node.bodies[key], node.attributes[key].g
        declared = {text(entry.name): entry for entry in (*proto.output, *proto.input)}
        captured = (f"{name} (outside)" if name in body.defined else name for name in node.captured)
        inputs = *(_declared(declared[name]) for name in body.inputs), *map(control.untyped, captured)
        with self._deeper():
            return Graph(key, inputs, tuple(map(_declared, proto.output)), *self.read(body, opset))

    def _local_instance(self, function: Any, node: FileNode, opset: int) -> Graph:
        attributes = {text(each.name): each for each in function.attribute_proto} | dict(node.attributes)
        wiring = tuple(map(bool, node.inputs)), tuple(map(bool, node.outputs))
        key = node.kind, node.overload, wiring, *((name, each.SerializeToString()) for name, each in attributes.items())
        if key not in self._instances:
            self._instances[key] = self.instance(function, node, attributes, opset, text(function.name))
        return self._instances[key]

    def instance(self, function: Any, node: FileNode, attributes: Mapping[str, Any], opset: int, name: str) -> Graph:
        """The function's body, with only the inputs and outputs that `node` has."""
        taken, given = list(map(text, function.input)), list(map(text, function.output))
        if len(node.inputs) > len(taken) or any(node.outputs[len(given) :]):
            raise ModelError(f"its function has only {len(taken)} input(s) and {len(given)} output(s)")
        inputs = [formal for formal, actual in zip(taken, node.inputs) if actual]
        outputs = [formal for formal, actual in zip(given, node.outputs) if actual]
        body = Body.of_nodes(function.node, inputs, outputs, Scope(attributes, {*taken} - {*inputs}, f"{name}/"), {})
        with self._deeper():
            constants, operations = self.read(body, opset_of(function.opset_import, opset))
        return Graph(
            name, tuple(map(control.untyped, inputs)), tuple(map(control.untyped, outputs)), constants, operations
        )

    @contextlib.contextmanager
    def _deeper(self) -> Iterator[None]:
        if self._depth == limits.MAX_NESTING:
            raise LimitError(f"loops, branches and functions nest deeper than the limit of {limits.MAX_NESTING}")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1


def _declared(entry: Any) -> TensorSpec:
    """A body's types are only hints, since a run brings the real ones."""
    try:
        return spec_of(entry, np.void)
    except UnsupportedError:
        return control.untyped(text(entry.name))


def _standard_instance(
    function: StandardFunction,
    node: FileNode,
    opset: int,
    tensors: TensorReader,
    made: dict[Hashable, Graph],
    inputs: Sequence[Value | None],
) -> Graph:
    present = iter(filter(None, inputs))
    infos = [next(present).info if name else None for name in node.inputs]
    key = tuple(info and (info.data_type, *(None if is_free(size) else size for size in info.shape)) for info in infos)
    if key not in made:
        reader = GraphReader(tensors)
        graph = reader.instance(function.body(infos), node, function.attributes, opset, node.name)
        reader.require_support(opset)
        made[key] = graph
    return made[key]
