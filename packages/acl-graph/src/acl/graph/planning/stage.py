"""A plan with the conditions under which it holds, and the same at the sizes of one run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from acl.core import Step
from acl.core.sizes import Formulas, Guards, Numbers, Template

from ..graph import SizeValue, as_array, as_numbers
from .plan import Data, Execute, Plan
from .remainder import Remainder

if TYPE_CHECKING:
    from .staging import Lowered

MOST_KEPT_BINDINGS = 1024  # for a body


class Stage:
    """One way to compute the first part of `source`."""

    def __init__(self, source: Remainder, lowered: Lowered, plan: Plan, bodies: Sequence[Sequence[Any]]) -> None:
        self.source, self.plan = source, plan
        self.bodies = bodies  # for each host step, the planners of its bodies
        self.remainder, self.handover = lowered.remainder, lowered.handover
        has_containers = len(lowered.tensors) < len(source.inputs) + len(source.described)
        self.tensors = lowered.tensors if has_containers else None
        self.last_used = 0
        self._read_as_sizes, self._fixed = lowered.read_as_sizes, lowered.fixed
        self._size_values = cast("Sequence[SizeValue]", plan.program.inputs[len(lowered.tensors) :])
        self._size_formulas = Formulas(size for value in self._size_values for size in value.elements)
        self._guards = Guards(lowered.trace)
        self.deciding_inputs = (*self._read_as_sizes, *self._fixed)  # those on whose data the plan depends
        self._earlier: dict[Numbers, Binding | None] = {}  # a loop meets the same sizes in each run
        self.planned = lowered.trace.numbers
        self.latest = Binding(self, self.planned)

    def __getstate__(self) -> dict[str, Any]:
        """What a compiled file holds. The bindings are made again."""
        return {**vars(self), "_earlier": {}, "last_used": 0, "latest": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.latest = Binding(self, self.planned)

    def bind(self, numbers: Numbers, inputs: Sequence[Data]) -> Binding | None:
        """None where the plan does not hold."""
        for position in self._read_as_sizes:
            numbers += as_numbers(np.asarray(inputs[position]))
        for position, data in self._fixed.items():
            if inputs[position].shape != data.shape or np.asarray(inputs[position]).tobytes() != data.tobytes():
                return None
        latest = self.latest
        if numbers == latest.numbers:
            return latest
        if numbers in self._earlier:
            binding = self._earlier[numbers]
        else:
            binding = Binding(self, numbers) if self._guards.hold(numbers) else None
            if self.source.is_body and len(self._earlier) < MOST_KEPT_BINDINGS:
                self._earlier[numbers] = binding
        if binding is not None:
            self.latest = binding
        return binding

    def size_arrays(self, numbers: Numbers) -> list[Data]:
        elements, arrays = self._size_formulas.evaluate(numbers), []
        for value in self._size_values:
            arrays.append(as_array(elements[: value.info.size], value.info))
            del elements[: value.info.size]
        return list(arrays)


class Binding:
    """It keeps its stage's plan open."""

    def __init__(self, stage: Stage, numbers: Numbers) -> None:
        self.plan, self.numbers = stage.plan, numbers
        self.parts = [part.at(numbers) for part in stage.plan.parts]
        self.is_last = stage.handover is None
        self._tensors = stage.tensors
        self.deciding_inputs = stage.deciding_inputs
        self.is_one_program = self.is_last and stage.source.is_first and stage.plan.is_whole and stage.tensors is None
        self.is_one_call = self.is_one_program and not stage.deciding_inputs and not stage.source.described
        self.size_arrays: list[Any] = stage.size_arrays(numbers)

    @property
    def steps(self) -> list[Step]:
        return Template([step for part in self.parts for step in part.executable.steps]).at(self.numbers)

    def run(self, inputs: list[Data], execute: Execute) -> list[Data]:
        if self._tensors is not None:
            inputs = [inputs[position] for position in self._tensors]
        return self.plan.run(self.parts, inputs + self.size_arrays, execute)
