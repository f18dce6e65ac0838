"""The operations of a graph that are still to be planned."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from acl.core import ModelError, QuantizationInfo, TensorInfo, Value
from acl.core.errors import printable

from ..control import alias
from ..graph import Graph, Operation, held_quantization, is_tensor
from .free_axes import input_infos

# The infos of a stage's inputs, and the name, info and elements of each tensor of sizes that it inherits.
Forms = tuple[Sequence[TensorInfo], Sequence[tuple[str, TensorInfo, Sequence[int]]]]


class DataNeeded(Exception):
    """The first stage depends on the data of an input, so it cannot be planned before a run."""


@dataclass(frozen=True, eq=False)
class Remainder:
    """The part of a graph that is still to be computed, from the tensors named `inputs` and then those `described`.

    Only a run tells what the latter are. It adds their descriptions to its numbers, at the place `described_from`.
    """

    inputs: tuple[str, ...]
    forms: Callable[[Sequence[int]], Forms]  # from the sizes that stand for the run's numbers so far
    constants: Mapping[str, Value]
    operations: Sequence[Operation]
    outputs: tuple[str, ...]
    described: Mapping[str, QuantizationInfo | None] = field(default_factory=dict)
    described_from: int = 0
    is_first: bool = False  # whether it is the whole graph
    is_body: bool = False

    @classmethod
    def of(cls, graph: Graph, is_body: bool) -> Remainder:
        """The operations of `graph` that its outputs depend on."""
        inputs, outputs = (tuple(spec.name for spec in specs) for specs in (graph.inputs, graph.outputs))
        live = _live(graph, outputs)
        if is_body or not all(is_tensor(spec) for spec in graph.inputs):
            described = {spec.name: held_quantization(spec) for spec in graph.inputs}
            if len(described) < len(inputs):
                raise ModelError("two inputs have one name")
            return cls((), lambda _: ((), ()), graph.constants, live, outputs, described, 0, True, is_body)
        return cls(
            inputs, lambda sizes: (input_infos(graph.inputs, sizes), ()), graph.constants, live, outputs, is_first=True
        )


def inlined(operation: Operation, body: Graph, arguments: Sequence[str]) -> tuple[dict[str, Value], list[Operation]]:
    """The constants and operations of `body` that take the place of `operation`, under names of their own."""
    given = {"": ""} | {spec.name: name for spec, name in zip(body.inputs, arguments)}
    results = {result: spec.name for result, spec in zip(operation.outputs, body.outputs) if result}
    owner = next(iter(results))

    def renamed(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(given.get(name, f"{name} (for {owner})") for name in names)

    operations = [
        replace(each, inputs=renamed(each.inputs), outputs=renamed(each.outputs))
        for each in _live(body, list(results.values()))
    ]
    operations += map(alias, renamed(results.values()), results)
    return dict(zip(renamed(body.constants), body.constants.values())), operations


def _live(graph: Graph, outputs: Sequence[str]) -> list[Operation]:
    needed, live = set(outputs), []
    for operation in reversed(graph.operations):
        if not needed.isdisjoint(filter(None, operation.outputs)):
            live.append(operation)
            needed.update(filter(None, operation.inputs))
    live.reverse()
    defined = {*(spec.name for spec in graph.inputs), *graph.constants}
    for operation in live:
        _require_defined(filter(None, operation.inputs), defined)
        for name in filter(None, operation.outputs):
            if name in defined:
                raise ModelError(f"tensor '{printable(name)}' is written twice")
            defined.add(name)
    _require_defined(outputs, defined)
    return live


def _require_defined(names: Iterable[str], defined: set[str]) -> None:
    for name in names:
        if name not in defined:
            raise ModelError(f"tensor '{printable(name)}' is read before anything writes it")
