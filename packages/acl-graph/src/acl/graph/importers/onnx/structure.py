"""The nodes of an ONNX graph and of its bodies, checked, ordered and without the dead ones."""

from __future__ import annotations

import contextlib
import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from acl.core import AclError, LimitError, ModelError, limits
from acl.core.errors import printable

from .protobuf import text

STANDARD_DOMAINS = ("", "ai.onnx")


@dataclass(frozen=True)
class Scope:
    """What a call gives the body of a function: attributes by name, and the inputs that it leaves out."""

    attributes: Mapping[str, Any] = field(default_factory=dict)
    absent: Collection[str] = ()
    prefix: str = ""  # of the nodes' names


@dataclass(frozen=True, eq=False)
class FileNode:
    name: str
    kind: str  # with its domain in front, unless that is the standard one
    overload: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]  # protos
    bodies: Mapping[str, Body]  # of the attributes that are graphs

    @classmethod
    def of(cls, proto: Any, scope: Scope) -> FileNode:
        kind, outputs = kind_of(text(proto.domain), text(proto.op_type)), tuple(map(text, proto.output))
        name = scope.prefix + (text(proto.name) or next(filter(None, outputs), kind))
        inputs = tuple("" if each in scope.absent else each for each in map(text, proto.input))
        attributes = {}
        for attribute in proto.attribute:
            given = scope.attributes.get(text(attribute.ref_attr_name)) if attribute.ref_attr_name else attribute
            if given is not None:
                attributes[text(attribute.name)] = given
        node = cls(name, kind, text(proto.overload), _trimmed(inputs), outputs, attributes, {})
        if graphs := {key: attribute.g for key, attribute in attributes.items() if attribute.HasField("g")}:
            with blaming(node.label):
                return replace(node, bodies={key: Body.of(graph, scope, True) for key, graph in graphs.items()})
        return node

    @property
    def captured(self) -> tuple[str, ...]:
        """What its bodies read from the graphs around them."""
        return tuple(dict.fromkeys(name for body in self.bodies.values() for name in body.captured))

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(filter(None, self.inputs + self.captured if self.bodies else self.inputs))

    @property
    def label(self) -> str:
        return f"node '{printable(self.name)}' ({printable(self.kind)})"


@dataclass(frozen=True, eq=False)
class Body:
    """What the outputs of a graph or of a function depend on."""

    inputs: tuple[str, ...]
    captured: tuple[str, ...]
    stored: Mapping[str, tuple[bool, Any]]  # whether each tensor is sparse, and its proto
    nodes: Sequence[FileNode]
    outputs: tuple[str, ...]
    needed: Collection[str]
    defined: Collection[str]

    @classmethod
    def of(cls, graph: Any, scope: Scope, is_nested: bool = False) -> Body:
        """A nested graph takes whatever it does not define from the graphs around it."""
        stored = {text(tensor.name): (False, tensor) for tensor in graph.initializer}
        stored |= {text(tensor.values.name): (True, tensor) for tensor in graph.sparse_initializer}
        inputs, outputs = ([text(entry.name) for entry in entries] for entries in (graph.input, graph.output))
        inputs = [name for name in inputs if name not in stored]  # old files list weights as inputs
        return cls.of_nodes(graph.node, inputs, outputs, scope, stored, is_nested)

    @classmethod
    def of_nodes(
        cls,
        protos: Sequence[Any],
        inputs: Sequence[str],
        outputs: Sequence[str],
        scope: Scope,
        stored: Mapping[str, tuple[bool, Any]],
        is_nested: bool = False,
    ) -> Body:
        if len(protos) > limits.MAX_NODES:
            raise LimitError(f"the model has {len(protos)} nodes; the limit is {limits.MAX_NODES}")
        nodes = [FileNode.of(proto, scope) for proto in protos]
        defined = {*stored, *inputs, *(name for node in nodes for name in node.outputs)}
        outer = sorted({*outputs, *(name for node in nodes for name in node.reads)} - defined) if is_nested else []
        needed = set(outputs)
        live = _live(_in_order(nodes, [*stored, *inputs, *outer], needed), needed)
        captured = tuple(name for name in outer if name in needed)
        return cls(tuple(inputs), captured, stored, live, tuple(outputs), needed, defined)


def kind_of(domain: str, name: str) -> str:
    return name if domain in STANDARD_DOMAINS else f"{domain}.{name}"


def opset_of(imports: Sequence[Any], default: int) -> int:
    """The version of the standard operators."""
    return max((int(entry.version) for entry in imports if text(entry.domain) in STANDARD_DOMAINS), default=default)


@contextlib.contextmanager
def blaming(label: str) -> Iterator[None]:
    try:
        yield
    except AclError as error:
        raise type(error)(f"{label}: {error}") from None


def _trimmed(names: tuple[str, ...]) -> tuple[str, ...]:
    """Without the empty names at the end, which stand for nothing."""
    return names[: max((index + 1 for index, name in enumerate(names) if name), default=0)]


def _in_order(nodes: Sequence[FileNode], given: Sequence[str], outputs: Collection[str]) -> list[FileNode]:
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
        for name in node.reads:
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


def _live(nodes: Sequence[FileNode], needed: set[str]) -> list[FileNode]:
    """The nodes that the tensors in `needed` depend on. What they read is added to `needed`."""
    live = []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            live.append(node)
            needed.update(node.reads)
    return live[::-1]
