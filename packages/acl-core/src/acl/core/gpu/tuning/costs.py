"""Guesses of a tiling's time on a GPU, which choose where nothing was tuned."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

from ...geometry import ceil_div
from ...types import DataType
from ..driver.device import Limits
from ..lowering.problem import Problem
from ..lowering.tiling import Tiling

# For each of `matrix_work`'s counts, by the type of a term. F16 is fitted to 3,700 timings of 198 layers on an H100,
# and F32 to 56 layers on an H200. A word of four bytes is taken to cost about what two halves do.
_MATRIX_CYCLES = {
    DataType.F16: (0.000288, 0.000241, 0.0338, 0.00693, 0.103, 0.0646, 235.0, 419.0, 0.0642, 11.3, 0),
    DataType.F32: (0.00565, 0.00539, 0.0242, 0.0252, 0.137, 0.0475, 529.0, 0, 0.19, 21.2, 1390.0),
    DataType.S32: (0.00112, 0.00106, 0.0502, 0.00882, 0.106, 0.0545, 267.0, 115.0, 0.138, 0.748, 1140.0),
}


def product_cost(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    """Roughly in cycles. The factors are fitted to the times of 11,000 tilings of classifiers' layers on an H100."""
    if tiling.kernel == "gemm_mma":
        cycles = matrix_cycles(matrix_work(problem, tiling, limits), _MATRIX_CYCLES[problem.data_type])
    else:
        cycles = _plain_cycles(problem, tiling, limits)
    results = problem.m * problem.n * problem.batches
    if tiling.splits > 1:
        cycles += 12000 + 0.28 * results * tiling.splits / limits.compute_units
    if tiling.winograd:
        cycles += 24000 + 0.21 * (results + problem.m * problem.c * problem.batches) / limits.compute_units
    return cycles


def matrix_work(problem: Problem, tiling: Tiling, limits: Limits) -> tuple[float, ...]:
    """Six counts of what keeps a compute unit busy, and five of what a warp has to wait for."""
    itemsize, terms, rounds = (
        problem.data_type.dtype.itemsize,
        tiling.chunk(problem.k),
        _rounds(problem, tiling, limits),
    )
    tile, own, stages = tiling.bm * tiling.bn, tiling.tm * tiling.tn, tiling.stages(limits, itemsize)
    registers = tiling.group_size * min(255, own * (1 + itemsize / 8) + 64)
    resident = max(1, min(2**16 // registers, 227 * 2**10 // (tiling.local_bytes(stages, itemsize) + 2**10)))
    fetched, results = terms * (tiling.bm + tiling.bn), tile * tiling.ks
    busy = terms * tile, terms * tile / tiling.tm, fetched, fetched * (not problem.pointwise), tile, results
    steps = terms / tiling.bk
    waiting = steps, steps / (stages - 1), terms * own / tiling.ks, own / tiling.ks, 1
    return *(rounds * each for each in busy), *(math.ceil(rounds / resident) * each for each in waiting)


def matrix_cycles(work: Sequence[float], factors: Sequence[float]) -> float:
    """Other warps' work hides much of the waiting."""
    cycles = list(map(operator.mul, work, factors))
    return math.hypot(sum(cycles[:6]), sum(cycles[6:]))


def _plain_cycles(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    terms, tile, rounds = tiling.chunk(problem.k), tiling.bm * tiling.bn, _rounds(problem, tiling, limits)
    loads, edges = 1 / tiling.tm + 1 / tiling.tn, tiling.bm + tiling.bn
    if tiling.kernel == "direct":  # its lanes share a tap's channels
        per_term, latency = tile * (0.15 + 3.1 * loads) / 128, 510 * terms / min(4 * tiling.ks, max(4, problem.c))
    else:
        per_term, latency = tile * (1 + 1.1 * loads) / 128 + edges * 0.12, 250 * terms / tiling.bk
        per_term *= 1 if limits.fast_local_memory else 4
    stores = tile * (0.23 + 0.043 * tiling.ks * (tiling.ks > 1))
    registers = tiling.group_size * (tiling.tm * tiling.tn + 32)  # they bound how many groups wait at once
    return rounds * (terms * per_term + stores + 160) + latency * max(1, rounds * registers / 34000)


def _rounds(problem: Problem, tiling: Tiling, limits: Limits) -> int:
    groups = ceil_div(problem.m, tiling.bm) * ceil_div(problem.n, tiling.bn) * problem.batches * tiling.splits
    return ceil_div(groups, limits.compute_units)


def memory_accesses(problem: Problem, tiling: Tiling) -> float:
    """Of `direct` and Winograd's transforms. By Mesa's estimates, these and not the arithmetic set a Mali's pace."""
    product = problem.transformed(tiling.winograd) if tiling.winograd else problem
    items = ceil_div(product.m, tiling.tm) * ceil_div(product.n, tiling.tn)
    transforms = product.m * (2 * product.c + product.n / 2) if tiling.winograd else 0
    return product.batches * (items * product.k * (tiling.tm + tiling.tn) / 4 + transforms)


def separable_cost(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    """Roughly in cycles, fitted to MobileNetV2's layers at batches 1 to 32 on an H200."""
    rounds = ceil_div(ceil_div(problem.m, tiling.bm) * ceil_div(problem.n, tiling.bn), limits.compute_units)
    quads, tile = tiling.channels_at_a_time(problem.c) // 4, tiling.bm * tiling.bn
    per_channel = 0.75 + 0.2 * tiling.bm + tile * (0.011 + 0.016 / tiling.tm)
    latency = 350 + 740 * ceil_div(tiling.bm, tiling.group_size // quads) + 100 * ceil_div(quads, tiling.ks)
    waits = ceil_div(problem.c, 4 * quads) * max(1, rounds * tiling.group_size / 768)
    return rounds * (problem.c * per_channel + 0.045 * tiling.ks * tile) + waits * latency
