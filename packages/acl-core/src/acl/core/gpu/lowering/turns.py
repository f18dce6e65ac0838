"""Marks the launches whose groups may start early, and wait for the launches before them by a count."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from ..driver.device import Limits
from ..driver.launch import Launch

# For each compute unit. Groups that start early are spread unevenly, which costs longer launches more than it saves.
_MOST_MEAN_WORK, _MOST_GROUPS = 1e6, 12


def marked(launches: Sequence[Launch], work: int, limits: Limits) -> list[Launch]:
    """`work` is their multiply-adds and bytes. TAKES_TURNS has a bit for each slot that is not constant."""
    is_short = work <= _MOST_MEAN_WORK * limits.compute_units * len(launches)
    if not (limits.overlaps_dispatches and is_short) or any(launch.is_free for launch in launches):
        return list(launches)
    return [_marked(launch) if _suits(launch, limits) else launch for launch in launches]


def _suits(launch: Launch, limits: Limits) -> bool:
    has_room = len(launch.slots) < limits.buffers  # for the count
    return has_room and not launch.has_offset and math.prod(launch.groups) <= _MOST_GROUPS * limits.compute_units


def _marked(launch: Launch) -> Launch:
    changing = (name in launch.writes or slot.buffer is None for name, slot in launch.slots.items())
    bits = sum(is_changing << index for index, is_changing in enumerate(changing))
    return replace(launch, constants={**launch.constants, "TAKES_TURNS": bits})
