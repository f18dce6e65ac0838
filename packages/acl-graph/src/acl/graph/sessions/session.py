"""A model with state that it keeps from run to run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from acl.core import ArgumentError, LimitError, ShapeError, Step, Tensor
from acl.core.locks import ForkSafeLock
from acl.core.types import Array, Shape

from ..graph import Graph, TensorSpec, held_quantization
from ..planning.inputs import checked_inputs
from ..planning.plan import Data
from ..planning.planner import Planner
from ..planning.replay import Replay
from ..planning.stage import Binding
from .axis_order import held_order, inverse, with_held_orders
from .carries import carries_of, checked_initial, named_sizes
from .growth import Growth, Held


class Session:
    """What `Model.session` returns. `inputs` and `outputs` are those of the model's that are not carried."""

    def __init__(
        self,
        open_planner: Callable[[], Planner],
        carry: Mapping[str, str],
        initial: Mapping[str, Any],
        variables: Sequence[Array] = (),
    ) -> None:
        planner = open_planner()
        self._open_planner, self._carries = open_planner, carries_of(planner.graph, carry)
        self._initial = checked_initial(initial, self._carries)
        for each, start in zip(self._carries[len(self._carries) - len(variables) :], variables):
            self._initial.setdefault(each.spec.name, start)
        self._orders = [held_order(each, planner.options) for each in self._carries]
        self._variant_key = tuple((each.output, each.input) for each in self._carries)
        carried_inputs, carried_outputs = {c.input for c in self._carries}, {c.output for c in self._carries}
        self._returned = [index for index in range(len(planner.graph.outputs)) if index not in carried_outputs]
        self.inputs: tuple[TensorSpec, ...] = tuple(
            spec for index, spec in enumerate(planner.graph.inputs) if index not in carried_inputs
        )
        self.outputs: tuple[TensorSpec, ...] = tuple(planner.graph.outputs[index] for index in self._returned)
        self._states: list[Held] | None = None  # None before the first run
        self._stages: Sequence[Binding] = ()
        self._replay: Replay | None = None
        self._lock = ForkSafeLock()

    @property
    def state(self) -> dict[str, Array]:
        """Copies of what the next run will be fed, by input name. Zeros whose batch is not yet known are left out."""
        with self._lock:
            arrays = self._starts((), ()) if self._states is None else self._as_in_file(self._states)
            return {c.spec.name: np.array(a, order="C") for c, a in zip(self._carries, arrays) if a is not None}

    @property
    def steps(self) -> list[Step]:
        """The plan of the latest run."""
        return [step for stage in self._stages for step in stage.steps]

    def reset(self) -> None:
        """Go back to the state before the first run."""
        with self._lock:
            self._states = None

    def run(self, inputs: Any = ()) -> list[Any]:
        """As `Model.run`, without the carried inputs and outputs. A run that raises leaves the state as it was."""
        try:
            with self._lock.own():
                replay, states = self._replay, self._states
                if replay is not None and states is not None and (arrays := replay.accepted(inputs)) is not None:
                    self._open_planner()
                    results = replay.run(self._with_state(arrays, [state.data for state in states]))
                    self._states = [Held(results[carry.output]) for carry in self._carries]
                    return [results[index] for index in self._returned]
                given, earlier, self._replay = self._checked(inputs), self._stages, None
                outputs, self._states = self._first_run(given) if states is None else self._run(given, states)
                if states is not None and self._stages == earlier:
                    self._replay = self._replay_of(given, states, self._states)
        except LimitError:
            raise
        except MemoryError as error:
            raise LimitError(f"there is not enough memory to run the model: {error}") from None
        return outputs

    def _checked(self, inputs: Any) -> list[Data]:
        if isinstance(inputs, Mapping) and (fed := [c.title for c in self._carries if c.spec.name in inputs]):
            raise ArgumentError(f"the session carries {', '.join(fed)}; a first value belongs in `initial`")
        return checked_inputs(inputs, self.inputs)

    def _replay_of(self, given: list[Data], before: list[Held], after: list[Held]) -> Replay | None:
        """For the run that has just ended, if it was one call on the host, and left the state's shapes as they were."""
        binding, carried = self._stages[0], {carry.input for carry in self._carries}
        if (
            binding.is_one_program
            and not binding.parts[0].has_device_memory
            and carried.isdisjoint(binding.deciding_inputs)
            and all(type(data) is np.ndarray for data in (*given, *(state.data for state in after)))
            and all(old.data.shape == new.data.shape for old, new in zip(before, after))
        ):
            places = [place for place in range(len(given) + len(carried)) if place not in carried]
            return Replay(binding, self.inputs, given, places)
        return None

    def _starts(self, specs: Sequence[TensorSpec], given: Sequence[Data]) -> list[Array | None]:
        known = [carry.spec for carry in self._carries if carry.spec.name in self._initial]
        shapes = [*(self._initial[spec.name].shape for spec in known), *(data.shape for data in given)]
        sizes = named_sizes([*known, *specs], shapes)
        return [self._initial[c.spec.name] if c.spec in known else c.zeros(sizes) for c in self._carries]

    def _first_run(self, given: list[Data]) -> tuple[list[Any], list[Held]]:
        states, guesses = [], {}
        for index, (carry, start) in enumerate(zip(self._carries, self._starts(self.inputs, given))):
            if start is None:
                raise carry.needs_initial("no other input names its free sizes")
            if carry.spec.name not in self._initial and start.shape != carry.spec.shape:
                guesses[index] = start.shape
            states.append(Held(np.array(start.transpose(self._orders[index] or range(start.ndim)), order="C")))
        try:
            outputs, states = self._run(given, states)
        except ShapeError as error:
            if not guesses:
                raise
            index, shape = next(iter(guesses.items()))
            start_note = f"{self._carries[index].title} started as zeros of shape {shape}; `initial` can give another"
            raise ShapeError(f"{error}. The {start_note}") from None
        shapes = self._file_shapes(states)
        for index, shape in guesses.items():
            self._carries[index].check_guess(shape, shapes[index])
        return outputs, states

    def _run(self, given: list[Data], states: list[Held]) -> tuple[list[Any], list[Held]]:
        original, growth = self._open_planner(), Growth(states)
        planner = original.variant(self._variant_key, self._reordered) if any(self._orders) else original
        try:
            results, self._stages = planner.run(self._with_state(given, [s.data for s in states]), growth.execute)
        except ShapeError:
            if planner is not original:  # whose error has the axes in the file's order
                arrays = [np.array(array, order="C") for array in self._as_in_file(states)]
                results = original.run(self._with_state(given, arrays), Growth(()).execute)[0]
                self._check_results([results[carry.output].shape for carry in self._carries])
            raise
        states = [growth.successor(state, results[carry.output]) for carry, state in zip(self._carries, states)]
        self._check_results(self._file_shapes(states))
        outputs = [growth.detached(results[index]) for index in self._returned]
        if all(type(data) is np.ndarray for data in given):
            return list(map(np.asarray, outputs)), states
        return [
            data if isinstance(data, Tensor) else Tensor(data, quantization=held_quantization(spec))
            for data, spec in zip(outputs, self.outputs)
        ], states

    def _reordered(self, graph: Graph) -> Graph:
        return with_held_orders(graph, {carry: order for carry, order in zip(self._carries, self._orders) if order})

    def _with_state(self, given: Sequence[Data], state: Sequence[Data]) -> list[Data]:
        inputs = list(given)
        for carry, data in zip(self._carries, state):
            inputs.insert(carry.input, data)
        return inputs

    def _check_results(self, shapes: Sequence[Shape]) -> None:
        for carry, shape in zip(self._carries, shapes):
            carry.check_result(shape)

    def _as_in_file(self, states: Sequence[Held]) -> list[Array]:
        arrays = (np.asarray(state.data) for state in states)
        return [array.transpose(inverse(order)) if order else array for array, order in zip(arrays, self._orders)]

    def _file_shapes(self, states: Sequence[Held]) -> list[Shape]:
        shapes = (state.data.shape for state in states)
        return [tuple(s[axis] for axis in inverse(order)) if order else s for s, order in zip(shapes, self._orders)]
