"""One run's memory for carried state: on its device, or on the host with room to grow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from acl.core.types import Array, Shape

from ..planning.plan import Data, Part


class Held(NamedTuple):
    data: Data
    room: Array | None = None  # flat memory that starts with `data`. What follows that is free for any run to write


class Growth:
    """It never changes what `states` hold, so a run that fails leaves them as they were."""

    def __init__(self, states: Sequence[Held]) -> None:
        self._unextended = {id(state.data): state for state in states}
        self._grown: dict[int, tuple[Held, Held]] = {}  # by the new array's id, the state before and after

    def execute(self, part: Part, inputs: list[Any]) -> Sequence[Data]:
        if part.has_device_memory:
            return part.run_on_device(inputs)
        arrays = inputs if all(type(data) is np.ndarray for data in inputs) else part.on_host(inputs)
        return part.executable.run_appending(arrays, lambda position, shape: self._grow(arrays[position], shape))

    def successor(self, state: Held, result: Data) -> Held:
        before, after = self._grown.get(id(result), (None, None))
        return after if after and before is state else Held(self.detached(result))

    def detached(self, result: Data) -> Data:
        """`result`, in memory that no later run writes."""
        return np.array(result) if id(result) in self._grown else result

    def _grow(self, array: Array, shape: Shape) -> Array | None:
        state = self._unextended.pop(id(array), None)  # only one result can have the room after it
        if state is None:
            return None
        room, size = state.room, math.prod(shape)
        if room is None or room.size < size:
            room = np.empty(2 * size, array.dtype)
        grown = room[:size].reshape(shape)
        self._grown[id(grown)] = state, Held(grown, room)
        return grown
