"""Places tensors in one block of memory, so that those never alive together share bytes."""

from __future__ import annotations

import bisect
import operator
from collections.abc import Sequence
from typing import NamedTuple

from .. import limits
from ..errors import LimitError
from ..geometry import round_up

_MAX_PAIRS_PER_TENSOR = 64  # on average; published networks have fewer than 10
_Event = tuple[int, bool, int]  # a step, whether the tensor dies there, and its index


class Lifetime(NamedTuple):
    """`nbytes` are needed from step `first` to step `last`, both included."""

    nbytes: int
    first: int
    last: int


def plan_arena(lifetimes: Sequence[Lifetime], alignment: int = 64) -> tuple[list[int], int]:
    """The offset of each tensor, and the arena's size, in time of about n log n."""
    sizes = [round_up(lifetime.nbytes, alignment) for lifetime in lifetimes]
    # Each tensor's birth, and then its death. Within a step the births come first.
    events = sorted(
        (step, dies, index)
        for index, (nbytes, first, last) in enumerate(lifetimes)
        if nbytes
        for step, dies in ((first, False), (last, True))
    )
    neighbours = _neighbours(len(sizes), events)
    offsets = _place_in_turn(sizes, events) if neighbours is None else _place_largest_first(sizes, neighbours)
    total = max(map(operator.add, offsets, sizes), default=0)
    if total > limits.MAX_ARENA_BYTES:
        raise LimitError(f"the model's tensors need more than the limit of {limits.MAX_ARENA_BYTES >> 30} GiB")
    return offsets, total


def _neighbours(count: int, events: Sequence[_Event]) -> list[list[int]] | None:
    """For each tensor, those that are alive with it. None if there are too many such pairs to list."""
    neighbours: list[list[int]] = [[] for _ in range(count)]
    alive: set[int] = set()
    pairs = 0
    for _, dies, index in events:
        if dies:
            alive.remove(index)
            continue
        pairs += len(alive)
        if pairs > _MAX_PAIRS_PER_TENSOR * count:
            return None
        neighbours[index] += alive
        for other in alive:
            neighbours[other].append(index)
        alive.add(index)
    return neighbours


def _place_largest_first(sizes: Sequence[int], neighbours: Sequence[Sequence[int]]) -> list[int]:
    """Each goes into the lowest gap between its neighbours. This packs tightly, but looks at every pair."""
    blocks = [(0, 0)] * len(sizes)  # (start, end); empty until it is placed
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        offset = 0
        for start, end in sorted(blocks[other] for other in neighbours[index]):
            if offset + sizes[index] <= start:
                break
            offset = max(offset, end)
        blocks[index] = offset, offset + sizes[index]
    return [start for start, _ in blocks]


def _place_in_turn(sizes: Sequence[int], events: Sequence[_Event]) -> list[int]:
    """Each takes the smallest gap that fits at its birth, and gives it back at its death."""
    offsets, room = [0] * len(sizes), 2 * sum(sizes)
    gaps, end_of, start_of = [(room, 0)], {0: room}, {room: 0}  # `gaps` holds (size, start), in order

    def take(start: int) -> int:
        end = end_of.pop(start)
        del start_of[end], gaps[bisect.bisect_left(gaps, (end - start, start))]
        return end

    for _, dies, index in events:
        if dies:
            start, end = offsets[index], offsets[index] + sizes[index]
            if start in start_of:
                take(start := start_of[start])
            if end in end_of:
                end = take(end)
        else:
            _, offsets[index] = gaps[bisect.bisect_left(gaps, (sizes[index], 0))]
            start, end = offsets[index] + sizes[index], take(offsets[index])
        if start < end:
            end_of[start], start_of[end] = end, start
            bisect.insort(gaps, (end - start, start))
    return offsets
