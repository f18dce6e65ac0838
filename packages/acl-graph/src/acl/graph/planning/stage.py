"""A plan with the conditions under which it holds, and the same at the sizes of one run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from acl.core import Step
from acl.core.sizes import Formulas, Guards, Numbers, Template

from ..graph import SizeValue, as_array, as_numbers
from .plan import Data, Execute, Plan
from .staging import Lowered, Remainder


class Stage:
    """One way to compute the first part of `source`."""

    def __init__(self, source: Remainder, lowered: Lowered, plan: Plan) -> None:
        self.source, self.plan = source, plan
        self.remainder, self.handed_on = lowered.remainder, lowered.handed_on
        self.last_used = 0
        self._read_as_sizes, self._fixed = lowered.read_as_sizes, lowered.fixed
        self._size_values = cast("Sequence[SizeValue]", plan.program.inputs[len(source.inputs) :])
        self._size_formulas = Formulas(size for value in self._size_values for size in value.elements)
        self._guards = Guards(lowered.trace)
        self.latest = Binding(self, lowered.trace.numbers)

    @property
    def reads_data(self) -> bool:
        return bool(self._read_as_sizes or self._fixed)

    def bind(self, numbers: Numbers, inputs: Sequence[Data]) -> Binding | None:
        """None where the plan does not hold."""
        for position in self._read_as_sizes:
            numbers += as_numbers(np.asarray(inputs[position]))
        for position, data in self._fixed.items():
            if inputs[position].shape != data.shape or np.asarray(inputs[position]).tobytes() != data.tobytes():
                return None
        binding = self.latest
        if numbers != binding.numbers:
            if not self._guards.hold(numbers):
                return None
            binding = self.latest = Binding(self, numbers)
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
        self.is_last = stage.remainder is None
        self.is_one_call = self.is_last and stage.plan.is_whole and not stage.reads_data
        self.size_arrays = stage.size_arrays(numbers)

    @property
    def steps(self) -> list[Step]:
        return Template([step for part in self.parts for step in part.executable.steps]).at(self.numbers)

    def run(self, inputs: list[Data], execute: Execute) -> list[Data]:
        return self.plan.run(self.parts, inputs + self.size_arrays, execute)
