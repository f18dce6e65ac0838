"""The GPUs of boards and phones, which have few registers and a watchdog. No driver reports either."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...geometry import Pair


@dataclass(frozen=True, kw_only=True)
class Family:
    """A work-item's tiles, for which Mesa 25's compiler spills no register. `benchmarks/gpu_boards.py` shows that."""

    names: str  # a pattern for the device's name
    pointwise: tuple[Pair, ...]  # pixels x channels of a plain matrix product
    windowed: tuple[Pair, ...]  # the same of a convolution, which also holds each pixel's place
    depthwise: int  # pixels, for up to nine taps at stride 1
    winograd: int  # the side of an output tile
    has_halves: bool = False  # whether it computes faster in F16
    samples_weights: bool = False  # whether its texture unit works beside the one that loads and stores
    dispatch_multiply_adds: int = 2**27  # about a quarter of Panfrost's 500 ms, at only 1e9 a second


FAMILIES = (
    Family(
        names="mali|immortalis",
        pointwise=((4, 4), (1, 4)),
        windowed=((2, 8), (2, 4)),
        depthwise=2,
        winograd=2,
        has_halves=True,
        samples_weights=True,
    ),
    Family(names="v3d|videocore", pointwise=((2, 4), (1, 4)), windowed=((2, 4),), depthwise=2, winograd=2),
)


def family_of(device_name: str) -> Family | None:
    return next((family for family in FAMILIES if re.search(family.names, device_name, re.IGNORECASE)), None)
