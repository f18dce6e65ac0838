"""Guesses of a tiling's time on a GPU, which choose where nothing was tuned."""

from __future__ import annotations

from ...geometry import ceil_div
from ..driver.device import Limits
from ..lowering.problem import Problem
from ..lowering.tiling import Tiling


def product_cost(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    """Roughly in cycles. The factors are fitted to the times of 11,000 tilings of classifiers' layers on an H100."""
    units, terms, tile = limits.compute_units, tiling.chunk(problem.k), tiling.bm * tiling.bn
    groups = ceil_div(problem.m, tiling.bm) * ceil_div(problem.n, tiling.bn) * problem.batches * tiling.splits
    rounds = ceil_div(groups, units)
    loads, edges = 1 / tiling.tm + 1 / tiling.tn, tiling.bm + tiling.bn
    if tiling.kernel == "direct":
        per_term, latency = tile * (0.15 + 3.1 * loads) / 128, 510 * terms / (4 * tiling.ks)
    else:
        arithmetic, staging = (0.16, 0.038) if tiling.kernel == "gemm_mma" else (1 + 1.1 * loads, 0.12)
        per_term, latency = tile * arithmetic / 128 + edges * staging, 250 * terms / tiling.bk
        per_term *= 1 if limits.fast_local_memory else 4
    stores = tile * (0.23 + 0.043 * tiling.ks * (tiling.ks > 1))
    registers = tiling.group_size * (tiling.tm * tiling.tn + 32)  # they bound how many groups wait at once
    cycles = rounds * (terms * per_term + stores + 160) + latency * max(1, rounds * registers / 34000)
    results = problem.m * problem.n * problem.batches
    if tiling.splits > 1:
        cycles += 7400 + 0.28 * results * tiling.splits / units
    if tiling.winograd:
        cycles += 24000 + 0.21 * (results + problem.m * problem.c * problem.batches) / units
    return cycles


def separable_cost(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    """Roughly in cycles, fitted to MobileNetV2's layers at batches 1 to 32 on an H200."""
    rounds = ceil_div(ceil_div(problem.m, tiling.bm) * ceil_div(problem.n, tiling.bn), limits.compute_units)
    quads, tile = tiling.channels_at_a_time(problem.c) // 4, tiling.bm * tiling.bn
    per_channel = 0.75 + 0.2 * tiling.bm + tile * (0.011 + 0.016 / tiling.tm)
    latency = 350 + 740 * ceil_div(tiling.bm, tiling.group_size // quads) + 100 * ceil_div(quads, tiling.ks)
    waits = ceil_div(problem.c, 4 * quads) * max(1, rounds * tiling.group_size / 768)
    return rounds * (problem.c * per_channel + 0.045 * tiling.ks * tile) + waits * latency
