"""Turns as much of a graph into a program as the shapes and values at hand allow.

An operation may need the *data* of a tensor: a reshape's shape, the number of boxes that were kept, a scale. If the
program computes that tensor, the operation and all that follows from it wait for a later stage. If it is one of the
stage's own inputs, a few numbers become free sizes. Anything else becomes a constant, and the plan holds only for it.
What reads the result of a host step, such as a loop, waits too.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from acl.core import DataType, LimitError, ModelError, Node, Program, Value, limits, ops
from acl.core.ir.builder import constant_value
from acl.core.sizes import Numbers, Template, Trace, estimate, symbols
from acl.core.types import Array

from ..control import is_true
from ..graph import (
    Call,
    Choice,
    Container,
    Graph,
    HostStep,
    Operation,
    SizeValue,
    ValueNeeded,
    as_numbers,
    known,
    size_value,
)
from .blame import blaming
from .descriptions import described_values
from .host import Handover, HostSchedule
from .plan import Data
from .remainder import DataNeeded, Forms, Remainder, inlined
from .size_folding import SizeFoldingBuilder, is_at_hand, may_hold_sizes, would_fold

_MOST_FLAGS = 3  # each one doubles the plans that a model may need


@dataclass(frozen=True)
class Lowered:
    """The program takes the stage's tensors, and then tensors of sizes."""

    program: Program
    trace: Trace
    read_as_sizes: tuple[int, ...]  # the inputs whose elements follow the earlier numbers
    fixed: Mapping[int, Array]  # the data that some inputs must have
    tensors: tuple[int, ...]  # the inputs that are no containers
    remainder: Remainder | None
    handover: Handover | None  # None where the program's outputs are the graph's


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
        given = [
            *map(Value, remainder.inputs, infos),
            *described_values(remainder.described, sizes[remainder.described_from :]),
        ]
        self._builder.inputs += (value for value in given if not isinstance(value, Container))
        self._values.update((value.name, value) for value in given)
        del sizes[: len(numbers)]
        for position in read_as_sizes:
            name, info = given[position].name, given[position].info.with_shape(map(int, given[position].shape))
            elements, sizes = sizes[: info.size], sizes[info.size :]
            is_logical = info.data_type is DataType.BOOL
            self._values[name] = size_value(name, info, list(map(int, elements)) if is_logical else elements)
        self._positions = {value: index for index, value in enumerate(given)}
        self._fixed: dict[int, Array] = {}
        self._operations: list[Operation] = []  # with bodies in the place of calls
        self._host = HostSchedule(self._values)
        self._waiting: set[int] = set()
        self._arithmetic: dict[Value, Node] = {}  # the nodes that would fold, by their outputs
        self._repeatable: set[int] = set()  # the operations that a later stage does again

    def run(self) -> Lowered:
        pending = list(reversed(self._remainder.operations))
        while pending:
            operation, index = pending.pop(), len(self._operations)
            with blaming(operation):
                if body := self._body_to_inline(operation):
                    constants, operations = inlined(operation, *body)
                    self._values.update(constants)
                    pending += reversed(operations)
                    if index + len(pending) > limits.MAX_NODES:
                        raise LimitError(f"the model exceeds the limit of {limits.MAX_NODES} nodes")
                    continue
                self._operations.append(operation)
                if not (
                    self._host.add(operation)
                    if isinstance(operation.lower, HostStep)
                    else self._lower(index, operation)
                ):
                    self._waiting.add(index)
        remainder = self._later() if self._waiting else None
        wanted = self._remainder.outputs if remainder is None else (*remainder.inputs, *remainder.described)
        if remainder is None and not self._host.steps and not any(map(self._is_on_host, wanted)):
            outputs, handover = [self._values[name] for name in wanted], None
        else:
            outputs, handover = self._host.finish(self._positions, wanted)
        program = self._builder.finish(outputs)
        read = dict.fromkeys([*(value for node in program.nodes for value in node.operands), *outputs])
        inputs = *program.inputs, *(value for value in read if isinstance(value, SizeValue))
        return Lowered(
            Program(inputs, program.outputs, program.nodes),
            self._trace,
            self._read_as_sizes,
            self._fixed,
            tuple(self._positions[value] for value in program.inputs),
            remainder,
            handover,
        )

    def _later(self) -> Remainder:
        """It repeats the arithmetic on the few numbers that it needs, and so knows how its sizes are related."""
        needed, operations = dict.fromkeys(self._remainder.outputs), []
        for index, operation in reversed(list(enumerate(self._operations))):
            if index in self._waiting or (
                index in self._repeatable
                and any(name in needed and not is_at_hand(self._values[name]) for name in operation.outputs if name)
            ):
                operations.append(operation)
                for name in operation.outputs:
                    needed.pop(name, None)
                needed.update(dict.fromkeys(filter(None, operation.inputs)))
        described = {name: self._host.results.get(name) for name in needed if self._is_on_host(name)}
        values = {name: self._values[name] for name in needed if name not in described}
        inputs = tuple(name for name, value in values.items() if not is_at_hand(value))
        sizes = [(name, value.info, value.elements) for name, value in values.items() if isinstance(value, SizeValue)]
        forms = Template[Forms](([values[name].info for name in inputs], sizes))
        constants = {name: value for name, value in values.items() if value.constant is not None}
        outputs, count = self._remainder.outputs, len(self._trace.numbers)
        return Remainder(
            inputs,
            forms.translate,
            constants,
            operations[::-1],
            outputs,
            described,
            count,
            False,
            self._remainder.is_body,
        )

    def _is_on_host(self, name: str) -> bool:
        return name in self._host.results or isinstance(self._values[name], Container)

    def _inputs(self, operation: Operation) -> list[Value | None] | None:
        """None until they are all there."""
        if not all(name in self._values for name in operation.inputs if name):
            return None
        inputs = [self._values[name] if name else None for name in operation.inputs]
        if not operation.takes_containers and any(isinstance(value, Container) for value in inputs):
            raise ModelError("it takes tensors, and no sequence or empty optional value")
        return inputs

    def _body_to_inline(self, operation: Operation) -> tuple[Graph, Sequence[str]] | None:
        """With the names of its inputs."""
        match operation.lower:
            case Call(Graph() as body):
                return body, operation.inputs
            case Call(make) if callable(make) and (inputs := self._inputs(operation)) is not None:
                return make(inputs), operation.inputs
            case Choice(bodies=bodies) if condition := self._values.get(operation.inputs[0]):
                if is_at_hand(condition):
                    return bodies[not is_true(known(condition))], operation.inputs[1:]
                if flags := self._flags_behind(condition):
                    raise _SizesNeeded(flags)
        return None

    def _flags_behind(self, condition: Value) -> list[int]:
        """The model's inputs that `condition` comes from, if they are a few single integers, such as a rate."""
        if self._remainder.is_body or not self._remainder.is_first:
            return []
        sources = [value for value in _sources({condition}, self._builder.nodes) if not is_at_hand(value)]
        are_flags = len(sources) + len(self._read_as_sizes) <= _MOST_FLAGS and all(
            value.info.dtype.kind in "bi"
            and estimate(value.info.size) == 1
            and not isinstance(value, Container)
            and value.info.quantization is None
            for value in sources
        )
        return [self._positions[value] for value in sources] if are_flags else []

    def _lower(self, index: int, operation: Operation) -> bool:
        """False if it must wait."""
        inputs = self._inputs(operation)
        if inputs is None or not callable(operation.lower):
            return False
        self._builder.scope, self._builder.target = operation.name, operation.target
        nodes, start = self._builder.nodes, len(self._builder.nodes)
        while True:
            try:
                results = operation.lower(self._builder, inputs)
                if any(operation.outputs[len(results) :]):
                    raise ModelError(f"it has {len(results)} output(s), but the model names {len(operation.outputs)}")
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


def _sources(values: set[Value], nodes: Sequence[Node]) -> set[Value]:
    """The values from outside `nodes`, constants aside, that `values` are made of."""
    sources = set(values)
    for node in reversed(nodes):
        if not sources.isdisjoint(node.outputs):
            sources.difference_update(node.outputs)
            sources.update(value for value in node.operands if value.constant is None)
    return sources
