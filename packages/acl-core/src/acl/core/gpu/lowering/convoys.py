"""Puts runs of short launches into convoys, which cost the host and the device one launch each.

All groups of a convoy get the items and the registers of its most demanding launch. So a run ends where too few of
one launch's groups would be on the device at once.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..driver.device import Limits
from ..driver.launch import Element, Launch, Seat, Slot

_LEAST_MEMBERS = 4  # a convoy compiles its kernels anew
_MOST_MEMBERS = 16  # the device waits for the host while the first is queued, for longer with each buffer
_MOST_SLOTS = 384  # a kernel's arguments may take 4 KiB
_UNIT_REGISTERS, _WARP = 2**16, 32


def formed(launches: Sequence[Launch], owners: Mapping[Slot, int], limits: Limits) -> list[Launch]:
    """The launches with their seats. `owners` numbers the buffers that are not constants."""
    if not limits.convoy_groups:
        return list(launches)
    result: list[Launch] = []
    for number, run in enumerate(_runs(launches, limits)):
        buffers: dict[object, int] = {}
        for launch in run:
            own = tuple(buffers.setdefault(owners.get(slot, slot), len(buffers)) for slot in launch.slots.values())
            result.append(replace(launch, seat=Seat(number, own)) if len(run) >= _LEAST_MEMBERS else launch)
    return result


def _runs(launches: Sequence[Launch], limits: Limits) -> Iterator[list[Launch]]:
    run: list[Launch] = []
    for launch in launches:
        if run and not _fit([*run, launch], limits):
            yield run
            run = []
        run.append(launch)
    yield run


def _fit(run: Sequence[Launch], limits: Limits) -> bool:
    is_short = len(run) <= _MOST_MEMBERS and sum(len(launch.slots) for launch in run) <= _MOST_SLOTS
    return is_short and all(
        math.prod(launch.groups) <= room and launch.group_size % _WARP == 0 and not launch.has_offset
        for launch, room in zip(run, _rooms(run, limits))
    )


def _rooms(run: Sequence[Launch], limits: Limits) -> list[int]:
    """The most groups of each launch. Most may come in two waves, but one of `gemm_mma` takes too long for that."""
    registers = max(launch.group_size for launch in run) * max(map(_registers, run))
    at_once = limits.compute_units * min(limits.convoy_groups, _UNIT_REGISTERS // registers)
    return [at_once if launch.kernel == "gemm_mma" else 2 * at_once for launch in run]


def _registers(launch: Launch) -> int:
    """An item's, roughly as NVIDIA's compiler gave them to classifiers' layers."""
    constants = launch.constants
    if launch.kernel.startswith("attention"):
        return 255 if constants["DST_T"] == Element.F32 and int(constants["DEPTH"]) > 32 else 168
    tile = ("TH", "TW", "V") if launch.kernel == "depthwise" else ("TM", "TN")
    sums = math.prod(int(constants.get(name, 1)) for name in tile)
    splits_operands = launch.kernel == "gemm_mma" and constants["SRC_T"] == Element.F32
    return min(255, max(80, 5 * sums // 2 + 48 if splits_operands else 2 * sums + 16))
