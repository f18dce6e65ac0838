"""One run's way through stages and bodies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acl.core import LimitError, limits

from .plan import Execute, Part
from .stage import Binding, Stage


class Run:
    """What a run shares with the bodies that it goes through."""

    def __init__(self, execute: Execute) -> None:
        self.execute = execute
        self.bindings: dict[Stage, Binding] = {}  # each stage's latest
        self.trips = 0


class Trips:
    """A body, for one use of its host step. A trip with the shapes of the one before goes straight to its program.

    `run_stages` gives the outputs and the last stage's binding.
    """

    def __init__(
        self, run_stages: Callable[[list[Any], Run], tuple[list[Any], Binding]], shared: list[Any], run: Run
    ) -> None:
        self._run_stages, self._shared, self._run = run_stages, shared, run
        self._binding: Binding | None = None
        self._forms: list[Any] | None = None

    def __call__(self, inputs: list[Any]) -> list[Any]:
        run, binding = self._run, self._binding
        run.trips += 1
        if run.trips > limits.MAX_TRIPS:
            raise LimitError(f"the run exceeds the limit of {limits.MAX_TRIPS} trips through loops and branches")
        try:
            forms = [(data.shape, data.dtype) for data in inputs]
        except AttributeError:  # a sequence, or an empty optional value
            forms = None
        if binding is not None and forms == self._forms:
            return binding.parts[0].executable.run([*inputs, *self._shared, *binding.size_arrays])
        outputs, binding = self._run_stages(inputs + self._shared, run)
        is_direct = binding.is_one_program and not binding.deciding_inputs and run.execute is Part.run
        self._binding, self._forms = binding if is_direct else None, forms
        return outputs
