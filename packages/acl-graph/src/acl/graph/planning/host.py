"""What follows a stage's program: its host steps, and the choice of what is handed on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acl.core import QuantizationInfo, Value

from ..graph import Graph, HostStep, Operation, RunBody


class PlannedStep(NamedTuple):
    name: str
    kind: str
    run: Callable[[list[Any], Sequence[RunBody]], Sequence[Any]]
    own: tuple[int | None, ...]
    shared: tuple[int, ...]
    bodies: tuple[Graph, ...]  # with the shared inputs that are constants among their own


class Handover(NamedTuple):
    """A place counts through the stage's inputs, its program's outputs, and then each step's results."""

    steps: Sequence[PlannedStep]
    places: tuple[int, ...]  # of the next stage's inputs, or else of the graph's outputs


class HostSchedule:
    """Gathers a stage's host steps. `values` are the tensors that its program has so far."""

    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values = values
        self.steps: list[tuple[Operation, HostStep]] = []
        self.results: dict[str, QuantizationInfo | None] = {}

    def add(self, operation: Operation) -> bool:
        """False if it must wait."""
        step = operation.lower
        assert isinstance(step, HostStep)
        if not all(name in self._values or name in self.results for name in operation.inputs if name):
            return False
        self.steps.append((operation, step))
        self.results |= dict.fromkeys(operation.outputs) | dict(zip(operation.outputs, step.quantizations))
        return True

    def finish(self, inputs: Mapping[Value, int], wanted: Sequence[str]) -> tuple[list[Value], Handover]:
        """The outputs that the program must have, and how the names that are `wanted` come of them."""
        operands = [self._operands(*each) for each in self.steps]
        names = [*(name for own, shared, _ in operands for name in (*own, *shared) if name), *wanted]
        read = dict.fromkeys(self._values[name] for name in names if name not in self.results)
        outputs = [value for value in read if value not in inputs]
        results = [name for operation, _ in self.steps for name in operation.outputs]
        places = {key: index for index, key in enumerate((*inputs, *outputs, *results))}

        def place(name: str) -> int:
            return places[self._values.get(name, name)]

        steps = [
            PlannedStep(
                operation.name,
                operation.kind,
                step.run,
                tuple(place(name) if name else None for name in own),
                tuple(map(place, shared)),
                bodies,
            )
            for (operation, step), (own, shared, bodies) in zip(self.steps, operands)
        ]
        return outputs, Handover(steps, tuple(map(place, wanted)))

    def _operands(self, operation: Operation, step: HostStep) -> tuple[Sequence[str], Sequence[str], tuple[Graph, ...]]:
        """The step's own inputs, the shared ones that are no constants, and the bodies that take those."""
        count = len(operation.inputs) - step.shared
        shared = operation.inputs[count:]
        constants = {name: value for name in shared if (value := self._values.get(name)) and value.constant}

        def with_constants(body: Graph) -> Graph:
            first = len(body.inputs) - step.shared
            pairs = list(zip(body.inputs[first:], shared))
            inputs = *body.inputs[:first], *(spec for spec, name in pairs if name not in constants)
            held = {spec.name: constants[name] for spec, name in pairs if name in constants}
            return replace(body, inputs=inputs, constants={**body.constants, **held})

        variable = [name for name in shared if name not in constants]
        return operation.inputs[:count], variable, tuple(map(with_constants, step.bodies))


def detached(item: Any) -> Any:
    """A copy for the caller, since host steps pass arrays on as they are."""
    if type(item) is list:
        return [np.array(element, order="C") for element in item]
    return None if item is None else np.array(item, order="C")
