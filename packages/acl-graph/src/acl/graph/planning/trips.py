"""One run's way through stages and bodies."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from acl.core import LimitError, limits

from .plan import Execute, Part, Plan
from .stage import MOST_KEPT_BINDINGS, Binding

_MOST_DECIDING_BYTES = 512


class Run:
    """What a run shares with the bodies that it goes through."""

    def __init__(self, execute: Execute) -> None:
        self.execute = execute
        self.bindings: dict[Plan, Binding] = {}  # each plan's latest
        self.trips = 0


# Gives the outputs and the last stage's binding.
RunStages = Callable[[list[Any], Run], tuple[list[Any], Binding]]


class _KnownTrips:
    """Where a body is one program, its bindings by the inputs' shapes and types and by the data of those `deciding`."""

    def __init__(self, deciding: Sequence[int] = ()) -> None:
        self.deciding = deciding
        self.bindings: dict[Hashable, Binding] = {}

    def key(self, inputs: list[Any]) -> Hashable:
        """None if there is a sequence or an empty optional value."""
        try:
            forms = [(data.shape, data.dtype) for data in inputs]
            return (*forms, *[inputs[position].tobytes() for position in self.deciding])
        except AttributeError:
            return None


class Trips:
    """Runs a body. A trip like one before it, in any run, goes straight to its program."""

    def __init__(self) -> None:
        self._known = _KnownTrips()

    def forget(self) -> None:
        """Lets go of the plans."""
        self._known = _KnownTrips(self._known.deciding)

    def run(self, run_stages: RunStages, shared: list[Any], run: Run, inputs: list[Any]) -> list[Any]:
        run.trips += 1
        if run.trips > limits.MAX_TRIPS:
            raise LimitError(f"the run exceeds the limit of {limits.MAX_TRIPS} trips through loops and branches")
        inputs, known = inputs + shared, self._known
        key = known.key(inputs) if run.execute is Part.run else None
        if binding := known.bindings.get(key):
            run.bindings[binding.plan] = binding
            return binding.parts[0].executable.run(inputs + binding.size_arrays)
        outputs, binding = run_stages(inputs, run)
        deciding = {*known.deciding, *binding.deciding_inputs}
        if key is None or not binding.is_one_program or len(known.bindings) >= MOST_KEPT_BINDINGS:
            return outputs
        if sum(inputs[position].nbytes for position in deciding) <= _MOST_DECIDING_BYTES:
            if len(deciding) == len(known.deciding):
                known.bindings[key] = binding
            else:
                self._known = _KnownTrips(sorted(deciding))
        return outputs
