"""The nodes of an ONNX graph and of its branches, checked, ordered and without the dead ones."""

from __future__ import annotations

import contextlib
import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from acl.core import AclError, LimitError, ModelError, limits
from acl.core.errors import printable

from .protobuf import text

STANDARD_DOMAINS = ("", "ai.onnx")
_BRANCHES = ("then_branch", "else_branch")


@dataclass(frozen=True, eq=False)
class FileNode:
    name: str
    kind: str  # with its domain in front, unless that is the standard one
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Sequence[Any]
    branches: tuple[Body, ...] = ()  # of an If, whose inputs then end in what they read from outside

    @classmethod
    def of(cls, proto: Any) -> FileNode:
        kind, domain, outputs = text(proto.op_type), text(proto.domain), tuple(map(text, proto.output))
        kind = kind if domain in STANDARD_DOMAINS else f"{domain}.{kind}"
        name = text(proto.name) or next(filter(None, outputs), kind)
        node = cls(name, kind, _trimmed(tuple(map(text, proto.input))), outputs, proto.attribute)
        if kind != "If":
            return node
        graphs = {text(attribute.name): attribute.g for attribute in proto.attribute}
        with blaming(node.label):
            if graphs.keys() != set(_BRANCHES) or len(node.inputs) != 1 or not node.inputs[0]:
                raise ModelError("it must have one condition, a then_branch and an else_branch")
            if any(
                graph.input or not len(_trimmed(outputs)) <= len(graph.output) <= len(outputs)
                for graph in graphs.values()
            ):
                raise ModelError(f"each branch must have no input and {len(outputs)} output(s)")
            branches = tuple(Body.of(graphs[name], None) for name in _BRANCHES)
        captured = dict.fromkeys(name for branch in branches for name in branch.inputs)
        return replace(node, inputs=(*node.inputs, *captured), branches=branches)

    @property
    def label(self) -> str:
        return f"node '{printable(self.name)}' ({printable(self.kind)})"


@dataclass(frozen=True, eq=False)
class Body:
    """What the outputs of the model's graph, or of a branch, depend on."""

    inputs: tuple[str, ...]
    stored: Mapping[str, tuple[bool, Any]]  # whether each tensor is sparse, and its proto
    nodes: Sequence[FileNode]
    outputs: tuple[str, ...]
    needed: Collection[str]

    @classmethod
    def of(cls, graph: Any, declared: Sequence[str] | None) -> Body:
        """A branch has no `declared` inputs. It takes whatever it does not define from the graphs around it."""
        if len(graph.node) > limits.MAX_NODES:
            raise LimitError(f"the model has {len(graph.node)} nodes; the limit is {limits.MAX_NODES}")
        stored = {text(tensor.name): (False, tensor) for tensor in graph.initializer}
        stored |= {text(tensor.values.name): (True, tensor) for tensor in graph.sparse_initializer}
        nodes, outputs = list(map(FileNode.of, graph.node)), tuple(text(entry.name) for entry in graph.output)
        if declared is None:
            read = {*outputs, *(name for node in nodes for name in node.inputs)}
            declared = sorted(read - {"", *(name for node in nodes for name in node.outputs)})
        inputs = tuple(name for name in declared if name not in stored)  # old files list weights as inputs
        needed = set(outputs)
        return cls(inputs, stored, _live(_in_order(nodes, [*stored, *inputs], needed), needed), outputs, needed)

    def all_nodes(self) -> Iterator[FileNode]:
        for node in self.nodes:
            yield node
            for branch in node.branches:
                yield from branch.all_nodes()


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


def _live(nodes: Sequence[FileNode], needed: set[str]) -> list[FileNode]:
    """The nodes that the tensors in `needed` depend on. What they read is added to `needed`."""
    live = []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.outputs):
            live.append(node)
            needed.update(filter(None, node.inputs))
    return live[::-1]
