"""Turns as much of a graph into a program as the shapes and values at hand allow.

An operation may need the *data* of a tensor: a reshape's shape, the number of boxes that were kept, a scale. If the
program computes that tensor, the operation and all that follows from it wait for a later stage. If it is one of the
stage's own inputs, a few numbers become free sizes. Anything else becomes a constant, and the plan holds only for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from acl.core import AclError, LimitError, ModelError, Node, Program, ProgramBuilder, TensorInfo, Value, ops
from acl.core.errors import printable
from acl.core.ir.builder import constant_value
from acl.core.sizes import Numbers, Template, Trace, symbols
from acl.core.types import Array

from ..graph import Graph, Operation, SizeValue, ValueNeeded, as_numbers, known, size_value
from .free_axes import input_infos
from .plan import Data
from .size_folding import SizeFoldingBuilder, is_at_hand, may_hold_sizes, would_fold

# The infos of a stage's inputs, and the name, info and elements of each tensor of sizes that it inherits.
Forms = tuple[Sequence[TensorInfo], Sequence[tuple[str, TensorInfo, Sequence[int]]]]


@dataclass(frozen=True, eq=False)
class Remainder:
    """The part of a graph that is still to be computed, from the tensors named `inputs`."""

    inputs: tuple[str, ...]
    forms: Callable[[Sequence[int]], Forms]  # from the sizes that stand for the run's numbers so far
    constants: Mapping[str, Value]
    operations: Sequence[Operation]
    outputs: tuple[str, ...]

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
        return cls(inputs, lambda sizes: (input_infos(graph.inputs, sizes), ()), graph.constants, live, outputs)


@dataclass(frozen=True)
class Lowered:
    """The program takes the stage's inputs, and then tensors of sizes. Where nothing remains, it gives the graph's."""

    program: Program
    trace: Trace
    read_as_sizes: tuple[int, ...]  # the inputs whose elements follow the earlier numbers
    fixed: Mapping[int, Array]  # the data that some inputs must have
    remainder: Remainder | None
    handed_on: tuple[int, ...]  # the remainder's inputs, as places among the stage's inputs and then its outputs


class DataNeeded(Exception):
    """The first stage depends on the data of an input, so it cannot be planned before a run."""


class _SizesNeeded(Exception):
    def __init__(self, positions: Iterable[int]) -> None:
        self.positions = sorted(positions)


def lower(remainder: Remainder, numbers: Numbers, data: Sequence[Data] | None, plans_ahead: bool) -> Lowered:
    """Unless the back ends plan ahead, no size stays free and all weights become constants."""
    read_as_sizes: tuple[int, ...] = ()
    while True:
        try:
            return _Lowering(remainder, numbers, data, read_as_sizes, plans_ahead).run()
        except _SizesNeeded as need:
            read_as_sizes += tuple(need.positions)


class _Lowering:
    def __init__(
        self,
        remainder: Remainder,
        numbers: Numbers,
        data: Sequence[Data] | None,
        read_as_sizes: tuple[int, ...],
        plans_ahead: bool,
    ) -> None:
        self._remainder, self._data, self._read_as_sizes = remainder, data, read_as_sizes
        self._plans_ahead = plans_ahead
        read = [number for position in read_as_sizes for number in as_numbers(self._fetch(position))]
        self._trace = Trace((*numbers, *read))
        sizes = symbols(self._trace) if plans_ahead else list(map(int, symbols(self._trace)))
        infos, inherited = remainder.forms(sizes)
        self._builder = SizeFoldingBuilder()
        self._values = dict(remainder.constants)
        self._values.update((name, size_value(name, info, elements)) for name, info, elements in inherited)
        self._values.update((name, self._builder.input(name, info)) for name, info in zip(remainder.inputs, infos))
        del sizes[: len(numbers)]
        for position in read_as_sizes:
            name, info = remainder.inputs[position], infos[position].with_shape(map(int, infos[position].shape))
            self._values[name], sizes = size_value(name, info, sizes[: info.size]), sizes[info.size :]
        self._positions = {value: index for index, value in enumerate(self._builder.inputs)}
        self._fixed: dict[int, Array] = {}
        self._waiting: set[int] = set()
        self._arithmetic: dict[Value, Node] = {}  # the nodes that would fold, by their outputs
        self._repeatable: set[int] = set()  # the operations that a later stage does again

    def run(self) -> Lowered:
        for index, operation in enumerate(self._remainder.operations):
            if not (all(name in self._values for name in operation.inputs if name) and self._lower(index, operation)):
                self._waiting.add(index)
        remainder = self._later() if self._waiting else None
        handed_on: list[Value] = []
        if remainder is None:
            outputs = [self._values[name] for name in self._remainder.outputs]
        else:
            handed_on = [self._values[name] for name in remainder.inputs]
            outputs = list(dict.fromkeys(value for value in handed_on if value not in self._positions))
        places = {value: index for index, value in enumerate((*self._positions, *outputs))}
        program = self._builder.finish(outputs)
        read = dict.fromkeys([*(value for node in program.nodes for value in node.operands), *outputs])
        inputs = *program.inputs, *(value for value in read if isinstance(value, SizeValue))
        return Lowered(
            Program(inputs, program.outputs, program.nodes),
            self._trace,
            self._read_as_sizes,
            self._fixed,
            remainder,
            tuple(places[value] for value in handed_on),
        )

    def _later(self) -> Remainder:
        """It repeats the arithmetic on the few numbers that it needs, and so knows how its sizes are related."""
        needed, operations = dict.fromkeys(self._remainder.outputs), []
        for index, operation in reversed(list(enumerate(self._remainder.operations))):
            if index in self._waiting or (
                index in self._repeatable
                and any(name in needed and not is_at_hand(self._values[name]) for name in operation.outputs if name)
            ):
                operations.append(operation)
                for name in operation.outputs:
                    needed.pop(name, None)
                needed.update(dict.fromkeys(filter(None, operation.inputs)))
        values = {name: self._values[name] for name in needed}
        inputs = tuple(name for name, value in values.items() if not is_at_hand(value))
        sizes = [(name, value.info, value.elements) for name, value in values.items() if isinstance(value, SizeValue)]
        forms = Template[Forms](([values[name].info for name in inputs], sizes))
        constants = {name: value for name, value in values.items() if value.constant is not None}
        return Remainder(inputs, forms.translate, constants, operations[::-1], self._remainder.outputs)

    def _lower(self, index: int, operation: Operation) -> bool:
        """False if it must wait."""
        inputs = [self._values[name] if name else None for name in operation.inputs]
        nodes, start = self._builder.nodes, len(self._builder.nodes)
        while True:
            try:
                results = _apply(operation, self._builder, inputs)
                needed, may_be_sizes = self._weights_to_fix(nodes[start:]), False
            except ValueNeeded as need:
                needed, may_be_sizes = {need.value}, self._plans_ahead
            if not needed:
                break
            sources = _sources(needed, nodes[start:])
            del nodes[start:]
            assert sources, f"{operation.kind} needs a value that does not come from its inputs"
            roots = self._roots(sources) if may_be_sizes else {value for value in sources if not is_at_hand(value)}
            if not roots <= self._positions.keys():
                return False
            if may_be_sizes and (small := [self._positions[value] for value in roots if may_hold_sizes(value.info)]):
                raise _SizesNeeded(small)
            inputs = [self._as_constant(value) if value in sources else value for value in inputs]
        arithmetic = {node.output: node for node in nodes[start:] if would_fold(node)} if self._plans_ahead else {}
        self._arithmetic |= arithmetic
        # An input is transposed in the stage that reads it, where the layout pass may cancel that.
        reorders = len(nodes) == start + 1 and isinstance(nodes[-1].op, ops.Transpose) and inputs[0] in self._positions
        if self._plans_ahead and (reorders or len(arithmetic) == len(nodes) - start):
            self._repeatable.add(index)
        self._values.update((name, value) for name, value in zip(operation.outputs, results) if name)
        return True

    def _weights_to_fix(self, nodes: Sequence[Node]) -> set[Value]:
        weights = filter(None, (node.inputs[index] for node in nodes for index in node.op.weight_operands))
        variable = {value for value in weights if value.constant is None}
        for value in variable:
            list(map(int, value.shape))  # kernels are chosen for one shape of weights
        return {value for value in variable if not (self._plans_ahead and value.data_type.is_float)}

    def _roots(self, values: Iterable[Value]) -> set[Value]:
        """The tensors from which arithmetic on sizes would give `values`."""
        seen: set[Value] = set()
        pending = list(values)
        while pending:
            if (value := pending.pop()) not in seen:
                seen.add(value)
                pending += self._arithmetic[value].operands if value in self._arithmetic else ()
        return {value for value in seen if value not in self._arithmetic and not is_at_hand(value)}

    def _as_constant(self, value: Value) -> Value:
        if isinstance(value, SizeValue):
            return constant_value(known(value), name=value.name)
        position = self._positions[value]
        # A copy, since the caller may change the array after this run.
        self._fixed[position] = np.array(self._fetch(position))
        return constant_value(self._fixed[position], value.info.quantization, value.name)

    def _fetch(self, position: int) -> Array:
        if self._data is None:
            raise DataNeeded
        return np.asarray(self._data[position])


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
