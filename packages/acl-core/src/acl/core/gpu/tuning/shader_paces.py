"""The products' tiles for GLSL on NVIDIA's cards, each with its own measured pace.

Their compiler takes no hint about registers, so similar tiles differ by more than a formula foresees. Odd sizes are
there since a layer is fastest when its groups divide evenly among the compute units.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from ...geometry import ceil_div
from ..driver.device import Limits
from ..lowering.problem import Problem
from ..lowering.tiling import Tiling


class Pace(NamedTuple):
    """In nanoseconds on an H100: how long a group keeps its unit busy, and how long it takes there alone."""

    busy_per_term: float
    busy: float
    alone_per_term: float
    alone: float


PACES = {
    Tiling("gemm", 144, 128, 9, 8, 16, 1): Pace(115, 4274, 24.8, 7542),
    Tiling("gemm", 64, 128, 8, 8, 16, 1): Pace(51.5, 1020, 32.8, 7968),
    Tiling("gemm", 128, 64, 8, 8, 16, 1): Pace(51.8, 1047, 33.9, 8073),
    Tiling("gemm", 112, 64, 7, 8, 16, 1): Pace(46.5, 880, 31.6, 8088),
    Tiling("gemm", 128, 32, 8, 4, 8, 1): Pace(33.2, 439, 48.1, 4619),
    Tiling("gemm", 64, 64, 4, 4, 16, 1): Pace(31, 490, 23.8, 4521),
    Tiling("gemm", 48, 64, 6, 8, 16, 1): Pace(20.9, 364, 35.3, 7513),
    Tiling("gemm", 96, 32, 6, 4, 16, 1): Pace(21.7, 400, 21.3, 5334),
    Tiling("gemm", 48, 64, 6, 4, 16, 1): Pace(22.3, 335, 23.3, 5307),
    Tiling("gemm", 64, 32, 8, 4, 32, 2): Pace(14.8, 595, 13.6, 5596),
    Tiling("gemm", 128, 16, 4, 4, 16, 1): Pace(18.5, 328, 20.8, 4601),
    Tiling("gemm", 64, 32, 4, 4, 32, 2): Pace(16.5, 469, 14.2, 4163),
    Tiling("gemm", 56, 32, 7, 4, 64, 4): Pace(15.4, 1472, 4.9, 5343),
    Tiling("gemm", 40, 32, 5, 4, 64, 4): Pace(11.1, 561, 5.4, 5862),
    Tiling("gemm", 40, 32, 5, 4, 128, 8): Pace(12, 1605, 3.7, 4509),
    Tiling("gemm", 32, 32, 4, 4, 32, 2): Pace(8.99, 216, 12.0, 4851),
    Tiling("gemm", 32, 32, 4, 4, 64, 4): Pace(9.41, 525, 5.8, 4716),
    Tiling("gemm", 28, 32, 7, 4, 128, 8): Pace(9.07, 1302, 2.7, 5641),
    Tiling("gemm", 24, 32, 6, 4, 128, 8): Pace(7.9, 1299, 1.3, 6530),
    Tiling("gemm", 20, 32, 5, 4, 128, 8): Pace(7.32, 1220, 1.9, 5544),
    Tiling("gemm", 40, 16, 5, 4, 128, 16): Pace(7.98, 1365, 2.0, 4516),
    Tiling("gemm", 16, 32, 4, 4, 32, 4): Pace(5.6, 144, 8.0, 4612),
    Tiling("gemm", 28, 16, 7, 4, 128, 16): Pace(5.84, 1195, 2.8, 4770),
    Tiling("gemm", 16, 16, 4, 4, 64, 8): Pace(3.36, 178, 4.7, 4330),
    Tiling("gemm", 16, 16, 4, 4, 128, 16): Pace(3.54, 548, 3.4, 4482),
    Tiling("direct", 4, 16, 4, 4, 16, 32): Pace(1.08, 311, 3.5, 4397),
}
_WINDOW, _SCALAR = 0.09, 0.39  # what a term costs more where it has a place in a window, or is fetched alone
_ELEMENT = 0.17  # of the operands and results, for each compute unit
_SPLIT, _SPLIT_ELEMENT = 6700, 0.20
_HOST, _FEW_ROWS = 5000, 4  # what a dispatch costs the host, which sets the pace among layers of so few rows
_WINOGRAD, _WINOGRAD_ELEMENT = 12300, 0.28


def nanoseconds(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    """Without what every dispatch costs. For Winograd's method, `problem` is the transformed one."""
    pace, units = PACES[replace(tiling, splits=1, winograd=0)], limits.compute_units
    terms = tiling.chunk(problem.k)
    splits, rows = ceil_div(problem.k, terms), problem.m * problem.batches
    groups = ceil_div(problem.m, tiling.bm) * ceil_div(problem.n, tiling.bn) * problem.batches * splits
    fetching = 1 + _WINDOW * (not problem.pointwise) + _SCALAR * (problem.planar or problem.c % 4 > 0)
    busy = ceil_div(groups, units) * (terms * pace.busy_per_term * fetching + pace.busy)
    results, inputs = rows * problem.n / units, rows * problem.c / units
    moved = results * splits + inputs + problem.k * problem.n * problem.batches / units
    total = math.hypot(busy, terms * pace.alone_per_term + pace.alone, _ELEMENT * moved)
    if splits > 1:
        total += _SPLIT + _SPLIT_ELEMENT * results * splits + _HOST * (rows <= _FEW_ROWS)
    if tiling.winograd:
        total += _WINOGRAD + _WINOGRAD_ELEMENT * (results + inputs)
    return total
