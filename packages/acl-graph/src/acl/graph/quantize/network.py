"""An ONNX model in a form that is easy to rewrite."""

from __future__ import annotations

import copy
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from acl.core import LimitError
from acl.core.types import Array

from ..loading import load
from ..model import Model

_ARRAY_TYPES = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64
_MOST_BYTES = 2**31 - 2**24  # of one protobuf message, with room for the nodes


class Network:
    """`nodes` and `constants` are those of the main graph, and `shell` holds all the rest of the file."""

    def __init__(self, model: onnx.ModelProto) -> None:
        """Takes `model` apart."""
        graph = model.graph
        self._taken = {name for each in graphs_in(graph) for name in _names(each)}
        self._numbers = itertools.count()
        self._by_content: dict[tuple[Any, ...], str] = {}
        self.nodes: list[NodeProto] = []
        tensors = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if kind_of(node) == "Constant" and node.attribute[0].name == "value":
                tensors[node.output[0]] = node.attribute[0].t
            else:
                self.nodes.append(copy.deepcopy(node))
        self.constants: dict[str, Array | TensorProto] = {
            name: numpy_helper.to_array(tensor) if tensor.data_type in _ARRAY_TYPES else copy.deepcopy(tensor)
            for name, tensor in tensors.items()
        }
        fed = [copy.deepcopy(value) for value in graph.input if value.name not in tensors]
        for field in "node", "initializer", "input", "value_info":
            graph.ClearField(field)
        graph.input.extend(fed)
        model.ir_version = max(model.ir_version, helper.find_min_ir_version_for(model.opset_import, True))
        self.shell = onnx.ModelProto.FromString(model.SerializeToString())  # lets go of the weights' memory
        self.outputs = [value.name for value in graph.output]

    def without_nodes(self) -> Network:
        """A start for a rewritten network, which may use the same constants."""
        other = copy.copy(self)
        other.nodes, other.constants, other.shell = [], dict(self.constants), copy.deepcopy(self.shell)
        other._by_content = dict(self._by_content)
        return other

    def new_name(self) -> str:
        """It is short, since names are a good part of a small model's file."""
        return next(name for number in self._numbers if (name := f"q{number:x}") not in self._taken)

    def add_constant(self, array: Array) -> str:
        """Equal arrays are stored once."""
        key = array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
        if key not in self._by_content:
            self._by_content[key] = self.new_name()
            self.constants[self._by_content[key]] = array
        return self._by_content[key]

    def add_input(self, shape: Sequence[int]) -> str:
        self.shell.graph.input.append(helper.make_tensor_value_info(self.new_name(), TensorProto.FLOAT, shape))
        return str(self.shell.graph.input[-1].name)

    def add_node(self, kind: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.add_constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [output or self.new_name()], **attributes))
        return str(self.nodes[-1].output[0])

    def add_copy(self, node: NodeProto, inputs: Sequence[str] | None = None) -> NodeProto:
        self.nodes.append(copy.deepcopy(node))
        if inputs is not None:
            self.nodes[-1].input[:] = inputs
        return self.nodes[-1]

    def floats(self, name: str) -> Array | None:
        """The F32 constant of this name, if there is one."""
        array = self.constants.get(name)
        return array if isinstance(array, np.ndarray) and array.dtype == np.float32 else None

    def readers(self) -> defaultdict[str, list[NodeProto | None]]:
        """For each tensor, the nodes that take it. None stands for the model's user, or for a node's body."""
        readers: defaultdict[str, list[NodeProto | None]] = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.input):
                readers[name].append(node)
            for name in _read_within(node):
                readers[name].append(None)
        for name in self.outputs:
            readers[name].append(None)
        return readers

    def drop_unused_nodes(self) -> None:
        self.nodes = self._needed(self.outputs)[0]

    def to_bytes(self, outputs: Sequence[str] | None = None) -> bytes:
        """The file, with only what its outputs need. Other `outputs` than its own get no type."""
        model = copy.deepcopy(self.shell)
        if outputs is not None:
            model.graph.ClearField("output")
            model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        nodes, names = self._needed(self.outputs if outputs is None else outputs)
        constants = {name: data for name, data in self.constants.items() if name in names}
        if sum(data.nbytes for data in constants.values() if isinstance(data, np.ndarray)) > _MOST_BYTES:
            raise LimitError("the model's weights exceed the 2 GiB that one ONNX file can hold")
        model.graph.node.extend(nodes)
        for name, data in constants.items():
            model.graph.initializer.append(numpy_helper.from_array(data) if isinstance(data, np.ndarray) else data)
            model.graph.initializer[-1].name = name
        return bytes(model.SerializeToString())

    def load(self, outputs: Sequence[str]) -> Model:
        return load(self.to_bytes(outputs))

    def _needed(self, outputs: Sequence[str]) -> tuple[list[NodeProto], set[str]]:
        nodes, names = [], set(outputs)
        for node in reversed(self.nodes):
            if names.intersection(node.output):
                nodes.append(node)
                names.update(filter(None, node.input), _read_within(node))
        return nodes[::-1], names


def kind_of(node: NodeProto) -> str:
    return str(node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}")


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def sole_reader(readers: Mapping[str, list[NodeProto | None]], name: str) -> NodeProto | None:
    return readers[name][0] if len(readers[name]) == 1 else None


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph itself, and all the bodies within it."""
    yield graph
    for node in graph.node:
        yield from _bodies(node)


def _bodies(node: NodeProto) -> Iterator[onnx.GraphProto]:
    for each in node.attribute:
        if each.HasField("g"):
            yield from graphs_in(each.g)


def _read_within(node: NodeProto) -> Iterator[str]:
    for body in _bodies(node):
        yield from (name for inner in body.node for name in inner.input)
        yield from (value.name for value in body.output)


def _names(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (each.name for each in (*graph.input, *graph.initializer))
    yield from (name for node in graph.node for name in node.output)
