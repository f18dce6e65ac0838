"""All that a program's free sizes decide on the device, from one evaluation of their formulas."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np

from ..geometry import round_up
from ..sizes import Formulas, Numbers, Size
from ..types import Array, Shape
from .driver.launch import Derived, Slot
from .lowering.recorder import Recorder


class Sizes(NamedTuple):
    """Those of one run. `words` and `groups` are as `Device.follow` takes them."""

    words: Array
    groups: Array
    needs: list[int]  # the bytes of each of `Sizing.demands`
    tables: list[tuple[Slot, Array]]
    shapes: list[Shape]
    work: int


class Sizing:
    """`families` has the positions of free launches that differ only in their buffers, as a network's layers do.

    `demands` has each distinct size in bytes, with the slots that have it. Arrays here hold places in the list of the
    formulas' results.
    """

    def __init__(self, recorder: Recorder, slots: Iterable[Slot], shapes: Sequence[Shape], work: int) -> None:
        self._places: dict[object, int] = {}
        self._sizes: list[int] = []
        families: dict[tuple[object, tuple[int | Derived, ...], tuple[int, ...]], list[int]] = {}
        for position, launch in enumerate(recorder.launches):
            if launch.is_free:
                words = tuple(self._word(launch.free_arguments.get(*item)) for item in launch.arguments.items())
                key = launch.variant, words, self._all(launch.free_groups or launch.groups)
                families.setdefault(key, []).append(position)
        self.families = list(families.values())
        width = round_up(max((len(words) for _, words, _ in families), default=0), 16)
        self._words = np.full((len(families), width), self._place(0), np.intp)
        self._floats: list[tuple[tuple[int, int], Derived]] = []
        for row, (_, words, _) in enumerate(families):
            for column, word in enumerate(words):
                if isinstance(word, Derived):
                    self._floats.append(((row, column), word))
                else:
                    self._words[row, column] = word
        self._groups = np.array([grid for _, _, grid in families], np.intp).reshape(-1, 3)
        self._tables = [(slot, self._by_places(table)) for slot, table in recorder.free_tables.items()]
        self._demands: dict[int, list[Slot]] = {}
        for slot in slots:
            self._demands.setdefault(self._place(recorder.free_bytes.get(slot, slot.nbytes)), []).append(slot)
        self.demands = list(self._demands.values())
        self._shapes = list(map(self._all, shapes))
        self._formulas = Formulas([*self._sizes, work])
        self.planned = self.at(self._formulas.planned)
        del self._places, self._sizes

    def at(self, numbers: Numbers) -> Sizes:
        results = self._formulas.evaluate(numbers)
        work, result = results.pop(), results.__getitem__
        values = np.array(results, np.int64)
        words = values.astype(np.int32)[self._words]  # offsets wrap around, as they do in the kernels
        for position, derived in self._floats:
            words.view(np.float32)[position] = derived.compute(*map(result, derived.sizes))
        tables = [(slot, table.compute(*map(result, table.sizes))) for slot, table in self._tables]
        shapes = [tuple(map(result, shape)) for shape in self._shapes]
        return Sizes(words, values[self._groups], list(map(result, self._demands)), tables, shapes, work)

    def _word(self, argument: float | Derived) -> int | Derived:
        if isinstance(argument, Derived):
            return self._by_places(argument)
        return self._place(_bits(argument) if isinstance(argument, float) else argument)

    def _place(self, size: int | Size) -> int:
        key = size.terms if isinstance(size, Size) else size
        if key not in self._places:
            self._places[key] = len(self._sizes)
            self._sizes.append(cast(int, size))
        return self._places[key]

    def _all(self, sizes: Iterable[int]) -> tuple[int, ...]:
        return tuple(map(self._place, sizes))

    def _by_places(self, derived: Derived) -> Derived:
        return Derived(derived.compute, self._all(derived.sizes))


def _bits(number: float) -> int:
    return int(np.float32(number).view(np.int32))
