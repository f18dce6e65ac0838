"""Turns as much of a graph into a program as the shapes and values at hand allow.

An operation may need the *data* of an input: a reshape's shape, a convolution's weights, the boxes that non-maximum
suppression sifts. If the program computes that input, the operation and all that follows from it wait for a later
stage. If it is one of the stage's own inputs, the operation is lowered with it as a constant, and either

- adds nodes, so the stage holds only for that data, which becomes part of its key; or
- returns constants. Then it is a *host operation*, evaluated on each run after the stage's program. Its results are
  ordinary inputs of the next stage, so the work that follows is compiled, and depends only on their shapes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from acl.core import AclError, LimitError, ModelError, Node, Program, ProgramBuilder, TensorInfo, Value
from acl.core.errors import printable
from acl.core.ir.builder import constant_value

from ..graph import Graph, Operation, ValueNeeded
from .plan import Data


@dataclass(eq=False)
class Remainder:
    """The part of a graph that is still to be computed, from the tensors named `inputs`."""

    inputs: tuple[str, ...]
    constants: Mapping[str, Value]
    operations: Sequence[Operation]
    outputs: tuple[str, ...]
    keyed: tuple[int, ...] = ()  # the inputs whose data some lowering has needed so far
    identity: object = field(default_factory=object)  # stands for it in a key, without keeping it alive

    @classmethod
    def of(cls, graph: Graph) -> Remainder:
        """The operations of `graph` that its outputs depend on."""
        inputs, outputs = (tuple(spec.name for spec in specs) for specs in (graph.inputs, graph.outputs))
        needed = set(outputs)
        live = []
        for operation in reversed(graph.operations):
            if not needed.isdisjoint(filter(None, operation.outputs)):
                live.append(operation)
                needed.update(filter(None, operation.inputs))
        live.reverse()
        defined = {*inputs, *graph.constants}
        for operation in live:
            _require_defined(list(filter(None, operation.inputs)), defined)
            for name in filter(None, operation.outputs):
                if name in defined:
                    raise ModelError(f"tensor '{printable(name)}' is written twice")
                defined.add(name)
        _require_defined(outputs, defined)
        return cls(inputs, graph.constants, live, outputs)


@dataclass(frozen=True)
class Lowered:
    """The program's outputs are the tensors named `outputs`. Where nothing remains, they are the graph's."""

    program: Program
    outputs: tuple[str, ...]
    host_operations: Sequence[Operation]
    remainder: Remainder | None
    keyed: frozenset[int]


class DataNeeded(Exception):
    """The first stage depends on the data of an input, so it cannot be planned before a run."""


def lower(remainder: Remainder, infos: Sequence[TensorInfo], data: Sequence[Data] | None) -> Lowered:
    return _Lowering(remainder, infos, data).run()


def evaluate(operation: Operation, inputs: Sequence[Value | None]) -> Sequence[Value]:
    """The results of a host operation. All of `inputs` are constants."""
    return _apply(operation, ProgramBuilder(), inputs)


class _Lowering:
    def __init__(self, remainder: Remainder, infos: Sequence[TensorInfo], data: Sequence[Data] | None) -> None:
        self._remainder, self._data = remainder, data
        self._builder = ProgramBuilder()
        self._values = dict(remainder.constants)
        self._values.update((name, self._builder.input(name, info)) for name, info in zip(remainder.inputs, infos))
        self._positions = {value: index for index, value in enumerate(self._builder.inputs)}
        self._keyed: set[int] = set()
        self._on_host: list[Operation] = []
        self._waiting: list[Operation] = []

    def run(self) -> Lowered:
        for operation in self._remainder.operations:
            if all(name in self._values for name in operation.inputs if name):
                self._lower(operation)
            else:
                self._waiting.append(operation)
        outputs, remainder = self._remainder.outputs, None
        if self._waiting or self._on_host:
            later = dict.fromkeys([*(name for operation in self._waiting for name in operation.inputs), *outputs])
            read = dict.fromkeys([*later, *(name for operation in self._on_host for name in operation.inputs)])
            at_hand = {name: self._values[name] for name in read if name in self._values}
            constants = {name: value for name, value in at_hand.items() if value.constant is not None}
            computed = tuple(name for name in at_hand if name not in constants)
            evaluated = [name for operation in self._on_host for name in operation.outputs if name]
            carried = tuple(name for name in (*computed, *evaluated) if name in later)
            outputs, remainder = computed, Remainder(carried, constants, self._waiting, outputs)
        program = self._builder.finish([self._values[name] for name in outputs])
        return Lowered(program, outputs, self._on_host, remainder, frozenset(self._keyed))

    def _lower(self, operation: Operation) -> None:
        inputs = [self._values[name] if name else None for name in operation.inputs]
        nodes, start = self._builder.nodes, len(self._builder.nodes)
        keyed: set[int] = set()
        while True:
            try:
                results = _apply(operation, self._builder, inputs)
                needed = _variable_weights(nodes[start:])
            except ValueNeeded as need:
                needed = {need.value}
            if not needed:
                break
            sources = _sources(needed, nodes[start:])
            del nodes[start:]
            assert sources, f"{operation.kind} needs a value that does not come from its inputs"
            if not sources <= self._positions.keys():
                self._waiting.append(operation)
                return
            keyed.update(self._positions[value] for value in sources)
            inputs = [self._pinned(value) if value in sources else value for value in inputs]
        if keyed and all(value.constant is not None for value in results):
            self._on_host.append(operation)
        else:
            self._keyed |= keyed
            self._values.update((name, value) for name, value in zip(operation.outputs, results) if name)

    def _pinned(self, value: Value) -> Value:
        if self._data is None:
            raise DataNeeded
        # A copy, since the caller may change the array after this run.
        return constant_value(np.array(self._data[self._positions[value]]), value.info.quantization, value.name)


def _apply(operation: Operation, builder: ProgramBuilder, inputs: Sequence[Value | None]) -> Sequence[Value]:
    builder.scope, builder.target = operation.name, operation.target
    try:
        results = operation.lower(builder, inputs)
        if any(operation.outputs[len(results) :]):
            raise ModelError(f"it has {len(results)} output(s), but the model names {len(operation.outputs)}")
    except AclError as error:
        raise (error if error.node == operation.name else error.in_node(operation.name, operation.kind)) from None
    except MemoryError:
        raise LimitError(f"{_title(operation)} needs more memory than there is") from None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:  # attributes come from untrusted files
        raise ModelError(f"{_title(operation)} is malformed: {printable(str(error))}") from error
    return results


def _variable_weights(nodes: Sequence[Node]) -> set[Value]:
    weights = (node.inputs[index] for node in nodes for index in node.op.weight_operands)
    return {value for value in weights if value is not None and value.constant is None}


def _sources(values: set[Value], nodes: Sequence[Node]) -> set[Value]:
    """The values from outside `nodes`, constants aside, that `values` are made of."""
    sources = set(values)
    for node in reversed(nodes):
        if not sources.isdisjoint(node.outputs):
            sources.difference_update(node.outputs)
            sources.update(value for value in node.operands if value.constant is None)
    return sources


def _require_defined(names: Sequence[str], defined: set[str]) -> None:
    for name in names:
        if name not in defined:
            raise ModelError(f"tensor '{printable(name)}' is read before anything writes it")


def _title(operation: Operation) -> str:
    return f"node '{printable(operation.name)}' ({printable(operation.kind)})"
