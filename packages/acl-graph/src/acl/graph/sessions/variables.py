"""The state that a model's own file declares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acl.core.locks import ForkSafeLock
from acl.core.types import Array

from ..planning.inputs import checked_inputs
from ..planning.planner import Planner


class Variables:
    """Runs take turns, and each sees what the one before it left. No array here is ever written."""

    def __init__(self, planner: Planner) -> None:
        self.specs = planner.graph.inputs[-planner.graph.variable_count :]
        self.current = self.initial = self._checked(planner.initial_state())
        self._lock = ForkSafeLock()

    def run(self, inputs: list[Any], run: Callable[[list[Any]], list[Any]], is_proven: bool = False) -> list[Any]:
        """A run that raises changes nothing. A `run` that `is_proven` to give valid variables needs no check."""
        with self._lock.own():
            results = run(inputs + self.current)
            count = len(results) - len(self.specs)
            self.current = results[count:] if is_proven else self._checked(results[count:])
        return results[:count]

    def reset(self, arrays: Sequence[Array] | None = None) -> None:
        with self._lock:
            self.current = self.initial if arrays is None else self._checked(arrays)

    def _checked(self, values: Sequence[Any]) -> list[Any]:
        for data, spec in zip(values, self.specs, strict=True):
            if type(data) is not np.ndarray or data.shape != spec.shape or data.dtype != spec.dtype:
                return checked_inputs({s.name: np.asarray(each) for s, each in zip(self.specs, values)}, self.specs)
        return list(values)
