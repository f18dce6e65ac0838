"""All that a program's free sizes decide on the device, from one evaluation of their formulas."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, cast

import numpy as np

from ..geometry import round_up
from ..sizes import Formulas, Numbers, Size
from ..types import Array
from .driver.launch import Derived, Slot
from .lowering.recorder import Recorder


class Sizes(NamedTuple):
    """Those of one run. `words` and `groups` are as `Device.follow` takes them."""

    words: Array
    groups: Array
    needs: Array  # the bytes of each buffer
    tables: list[tuple[Slot, Array]]
    work: int


class Sizing:
    """`owners` gives each slot's buffer. Arrays here hold places in the list of the formulas' results."""

    def __init__(self, recorder: Recorder, owners: Mapping[Slot, int], work: int) -> None:
        self._places: dict[object, int] = {}
        self._sizes: list[int] = []
        launches = [launch for launch in recorder.launches if launch.is_free]
        width = round_up(max((len(launch.arguments) for launch in launches), default=0), 16)
        self._words = np.full((len(launches), width), self._place(0), np.intp)
        self._floats: list[tuple[tuple[int, int], Derived]] = []
        for row, launch in enumerate(launches):
            for column, (name, planned) in enumerate(launch.arguments.items()):
                word = launch.free_arguments.get(name, planned)
                if isinstance(word, Derived):
                    self._floats.append(((row, column), self._by_places(word)))
                else:
                    self._words[row, column] = self._place(_bits(word) if isinstance(word, float) else word)
        self._groups = self._array(size for launch in launches for size in launch.free_groups or launch.groups)
        self._tables = [(slot, self._by_places(table)) for slot, table in recorder.free_tables.items()]
        by_owner = sorted(owners, key=owners.__getitem__)
        self._bytes = self._array(recorder.free_bytes.get(slot, slot.nbytes) for slot in by_owner)
        self._first_slots = np.unique([owners[slot] for slot in by_owner], return_index=True)[1]
        self._formulas = Formulas([*self._sizes, work])
        self.planned = self.at(self._formulas.planned)
        del self._places, self._sizes

    def at(self, numbers: Numbers) -> Sizes:
        *results, work = self._formulas.evaluate(numbers)
        values = np.array(results, np.int64)
        words = values.astype(np.int32)[self._words]  # offsets wrap around, as they do in the kernels

        def computed(derived: Derived) -> Array:
            return np.asarray(derived.compute(*[results[place] for place in derived.sizes]))

        for position, derived in self._floats:
            words.view(np.float32)[position] = computed(derived)
        needs = np.maximum.reduceat(values[self._bytes], self._first_slots)
        tables = [(slot, computed(table)) for slot, table in self._tables]
        return Sizes(words, values[self._groups].reshape(-1, 3), needs, tables, work)

    def _place(self, size: int | Size) -> int:
        key = size.terms if isinstance(size, Size) else size
        if key not in self._places:
            self._places[key] = len(self._sizes)
            self._sizes.append(cast(int, size))
        return self._places[key]

    def _array(self, sizes: Iterable[int]) -> Array:
        return np.array(list(map(self._place, sizes)), np.intp)

    def _by_places(self, derived: Derived) -> Derived:
        return Derived(derived.compute, tuple(map(self._place, derived.sizes)))


def _bits(number: float) -> int:
    return int(np.float32(number).view(np.int32))
