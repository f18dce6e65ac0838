"""Places tensors in one block of memory, so that those never alive together share bytes."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from .. import limits
from ..errors import LimitError
from ..geometry import round_up


class Lifetime(NamedTuple):
    """`nbytes` are needed from step `first` to step `last`, both included."""

    nbytes: int
    first: int
    last: int


def plan_arena(lifetimes: Sequence[Lifetime], alignment: int = 64) -> tuple[list[int], int]:
    """The offset of each tensor, and the arena's size. The largest go first, each into the lowest gap that fits."""
    offsets = [0] * len(lifetimes)
    # Placed blocks are filed under each stretch of steps that they touch, so a long program is not quadratic.
    stretches: dict[int, list[tuple[int, int, int, int]]] = {}
    total = 0
    for index in sorted(range(len(lifetimes)), key=lambda index: -lifetimes[index].nbytes):
        nbytes, first, last = lifetimes[index]
        size = round_up(nbytes, alignment)
        touched = [stretches.setdefault(stretch, []) for stretch in range(first >> 5, (last >> 5) + 1)]
        offset = 0
        for start, end, other_first, other_last in touched[0] if len(touched) == 1 else sorted(set().union(*touched)):
            if other_first <= last and first <= other_last:
                if offset + size <= start:
                    break
                offset = max(offset, end)
        for blocks in touched:
            bisect.insort(blocks, (offset, offset + size, first, last))
        offsets[index] = offset
        total = max(total, offset + size)
        if total > limits.MAX_ARENA_BYTES:
            raise LimitError(f"the model's tensors need more than the limit of {limits.MAX_ARENA_BYTES >> 30} GiB")
    return offsets, total
