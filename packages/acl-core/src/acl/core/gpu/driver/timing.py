"""Times dispatches by the wall clock, which serves every driver alike: their own timers are missing, or cost time."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from .device import Device, Dispatch


def wall_seconds(device: Device, dispatches: Sequence[Dispatch]) -> float:
    with device.active():
        device.finish()
        start = time.perf_counter()
        device.submit(dispatches)
        device.finish()
        return time.perf_counter() - start


def race(device: Device, entrants: Sequence[Sequence[Dispatch]], rounds: int) -> list[float]:
    """The least seconds of each. They take turns without a pause, since an idle GPU lowers its clock."""
    least = [math.inf] * len(entrants)
    with device.active():
        for _ in range(rounds):
            least = [min(seconds, wall_seconds(device, entrant)) for seconds, entrant in zip(least, entrants)]
    return least
