"""The ways to tile a problem on a device: all that the tuner tries, best guess first."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

from ...geometry import ceil_div
from ...ops import ConvolutionMethod
from ...types import DataType
from ..driver.device import Limits
from ..driver.families import Family
from ..lowering.problem import Problem
from ..lowering.tiling import APART, LOOPS_PER_MULTIPLY_ADD, Tiling
from . import shader_paces
from .costs import memory_accesses, product_cost, separable_cost

_SHORT_MULTIPLY_ADDS = 7e5  # for each compute unit


_GEMMS = [
    Tiling("gemm", *sizes)
    for sizes in (
        (128, 128, 8, 8, 16),
        (128, 128, 8, 8, 8),
        (128, 64, 8, 8, 16),
        (128, 64, 8, 8, 8),
        (64, 128, 8, 8, 16),
        (64, 128, 8, 8, 8),
        (64, 64, 8, 8, 8),
        (64, 64, 8, 4, 16),
        (64, 64, 4, 4, 16),
        (128, 32, 8, 4, 16),
        (128, 32, 8, 4, 8),
        (64, 32, 4, 4, 16),
        (32, 64, 4, 4, 16),
        (128, 16, 4, 4, 16),
        (32, 32, 4, 4, 16),
        (64, 64, 8, 4, 32, 2),
        (64, 32, 4, 4, 32, 2),
        (32, 64, 4, 4, 32, 2),
        (32, 32, 4, 4, 32, 2),
        (32, 32, 4, 4, 64, 4),
        (16, 64, 4, 4, 64, 4),
        (16, 32, 4, 4, 64, 8),
        (16, 16, 4, 4, 64, 8),
    )
]
_DIRECTS = [
    Tiling("direct", *sizes)
    for sizes in (
        (64, 32, 4, 4),
        (128, 32, 4, 8),
        (128, 16, 4, 4),
        (32, 32, 2, 4),
        (16, 32, 1, 4),
        (256, 4, 4, 4),
        (32, 32, 4, 8),
        (16, 32, 4, 4, 16, 4),
        (8, 32, 2, 4, 16, 8),
        (4, 32, 4, 4, 16, 16),
        (4, 16, 4, 4, 16, 32),
        (2, 16, 2, 4, 16, 32),
        (1, 32, 1, 4, 16, 16),
        (1, 16, 1, 4, 16, 32),
    )
]
# A warp computes 8 * tm rows x 4 * tn columns, and ks warps share the terms.
_MATRIX_SIZES = {
    DataType.F16: (
        (128, 128, 8, 16, 32),
        (128, 128, 8, 8, 32),
        (128, 128, 4, 16, 32),
        (256, 64, 8, 16, 32),
        (96, 128, 6, 16, 32),
        (192, 64, 6, 16, 32),
        (96, 64, 6, 8, 32),
        (96, 64, 6, 8, 64),
        (128, 64, 8, 8, 32),
        (128, 64, 4, 16, 32),
        (128, 64, 4, 8, 32),
        (64, 128, 4, 16, 32),
        (64, 128, 4, 8, 32),
        (64, 64, 4, 8, 32),
        (64, 64, 4, 8, 64),
        (128, 32, 4, 8, 32),
        (64, 32, 4, 8, 64),
        (32, 64, 4, 8, 64),
        (64, 64, 4, 8, 64, 2),
        (64, 32, 4, 8, 64, 2),
        (32, 64, 4, 8, 64, 2),
        (32, 32, 4, 8, 64, 4),
        (32, 32, 4, 8, 128, 4),
        (16, 32, 2, 8, 128, 4),
        (16, 32, 2, 8, 64, 4),
        (32, 64, 2, 8, 64, 2),
    ),
    DataType.F32: (
        (128, 128, 8, 16, 16),
        (128, 128, 4, 16, 16),
        (96, 128, 6, 16, 16),
        (96, 64, 6, 8, 16),
        (96, 64, 6, 8, 32),
        (128, 64, 8, 8, 16),
        (128, 64, 4, 16, 16),
        (64, 128, 4, 16, 16),
        (64, 64, 4, 8, 16),
        (64, 64, 4, 8, 32),
        (128, 32, 4, 8, 16),
        (64, 64, 4, 8, 32, 2),
        (64, 32, 4, 8, 32, 2),
        (32, 64, 4, 8, 32, 2),
        (32, 32, 4, 8, 64, 4),
        (16, 32, 2, 8, 64, 4),
        (32, 64, 2, 8, 32, 2),
        (32, 32, 2, 8, 64, 4),
        (128, 64, 4, 8, 16),
    ),
}
MATRIX_TILES = {kind: [Tiling("gemm_mma", *sizes) for sizes in rows] for kind, rows in _MATRIX_SIZES.items()}
MATRIX_TILES[DataType.S32] = MATRIX_TILES[DataType.F32]  # words of four bytes lie as floats do
SEPARABLES = [
    Tiling("separable", *sizes)
    for sizes in (
        (128, 16, 4, 4, 32),
        (128, 32, 4, 4, 64),
        (64, 16, 2, 4, 64),
        (64, 32, 2, 4, 96),
        (32, 96, 4, 4, 192),
        (32, 16, 1, 4, 64),
        (32, 32, 2, 4, 192, 2),
        (32, 64, 4, 4, 192, 2),
        (16, 32, 2, 4, 192, 4),
        (16, 32, 4, 4, 192, 8),
        (16, 64, 4, 4, 384, 4),
        (8, 32, 2, 4, 256, 8),
        (8, 32, 4, 4, 512, 16),
        (8, 64, 4, 4, 512, 8),
        (4, 32, 4, 4, 512, 16),
        (4, 32, 4, 4, 1024, 32),
        (4, 16, 4, 4, 1024, 64),
        (2, 32, 2, 4, 1024, 32),
    )
]
_SINGLE = Tiling("direct", 1, 4, 1, 4)  # fits any device
_ON_CPU = Tiling("direct", 64, 32, 4, 8)
_ROW_ON_CPU = Tiling("direct", 1, 512, 1, 8)


@functools.lru_cache(maxsize=1024)
def tilings(problem: Problem, limits: Limits) -> tuple[Tiling, ...]:
    """The tilings that the device can run, sorted by a guess of their time. There may be none."""
    if problem.depthwise:
        return tuple(_depthwise(problem, limits))
    if problem.separable:
        return _separable(problem, limits)
    costs, problem = {}, problem.in_words(limits) or problem
    is_timed = limits.timed_shaders and ConvolutionMethod.GEMM in problem.methods
    cost = shader_paces.nanoseconds if is_timed else product_cost if limits.is_gpu else _cpu_cost
    for tile in (0, 4, 2) if ConvolutionMethod.WINOGRAD in problem.methods else (0,):
        product = problem.transformed(tile) if tile else problem
        if tile and 4 * product.batches * max(product.m, product.c) * max(product.c, product.n) > limits.buffer_bytes:
            continue
        for sizes, splits in _products(product, limits, is_timed):
            tiling = _variant(sizes, splits, tile)
            if tiling.method in problem.methods:
                costs[tiling] = cost(product, tiling, limits)
    ranked = sorted(costs, key=costs.__getitem__)
    if limits.family:  # the others are still the tuner's, since another compiler may find room for them
        fitting = {tiling.winograd for tiling in ranked} | {0}
        own = [each for each in _of_family(problem, limits.family) if each.winograd in fitting and each.fits(limits)]
        ranked = [*sorted(own, key=lambda tiling: memory_accesses(problem, tiling)), *ranked]
    return tuple(dict.fromkeys(ranked))


def _of_family(problem: Problem, family: Family) -> Iterator[Tiling]:
    """Groups of 64 items: four across, or one row."""
    for winograd in (0, family.winograd):
        for tm, tn in family.pointwise if winograd or problem.pointwise else family.windowed:
            down, across = (16, 4) if tm > 1 else (1, 64)
            tiling = Tiling("direct", down * tm, across * tn, tm, tn, winograd=winograd)
            if tiling.method in problem.methods:
                yield tiling


@functools.lru_cache(maxsize=4096)
def _variant(sizes: Tiling, splits: int, winograd: int) -> Tiling:
    return replace(sizes, splits=splits, winograd=winograd)


def _depthwise(problem: Problem, limits: Limits) -> Iterator[Tiling]:
    taps = math.prod(problem.kernel)
    if limits.loop_iterations is not None and taps * LOOPS_PER_MULTIPLY_ADD > limits.loop_iterations:
        return
    tiles = [(1, 1)]
    if not problem.general and problem.dilation == (1, 1) and taps <= 49 and max(problem.stride) <= 3:
        tiles = [(2, 4), (2, 2), (1, 4), (1, 2), (1, 1)] if taps <= 9 else [(1, 4), (2, 2), (1, 2), (1, 1)]
        if taps > 9 and limits.is_discrete:  # they have the registers
            tiles = [(1, 7), (2, 7), *tiles] if limits.timed_shaders and taps > 25 else [(2, 7), (1, 7), *tiles]
    # A tile pays where neighbours share inputs and enough items are left. On a CPU, a large one compiles slowly.
    if limits.family:
        area: float = limits.family.depthwise if taps <= 9 and problem.stride == (1, 1) else 1
    elif limits.is_gpu:
        area = problem.m * problem.n / (768 * 4 * limits.compute_units)
        area = area if taps <= 9 else max(4, 6 * area)
        area = min(area, 2) if max(problem.stride) > 1 else area
    else:
        area = 2 if problem.kernel == (3, 3) else 1
    for rows, columns in sorted(tiles, key=lambda tile: math.prod(tile) > max(1, area)):
        yield Tiling("depthwise", tm=rows, tn=columns)


def _separable(problem: Problem, limits: Limits) -> tuple[Tiling, ...]:
    if not limits.is_gpu or 64 * problem.c > (limits.loop_iterations or math.inf):
        return (APART,)
    fitting = (tiling for tiling in SEPARABLES if tiling.fits(limits))
    together = sorted(fitting, key=lambda tiling: separable_cost(problem, tiling, limits))
    # Saving a launch counts while the layers are short. Longer ones gain more from their own kernels' larger tiles.
    is_short = problem.m * problem.c * (problem.n + 9) <= _SHORT_MULTIPLY_ADDS * limits.compute_units
    return (*together[:1], APART, *together[1:]) if is_short and limits.fast_local_memory else (APART, *together)


def _products(problem: Problem, limits: Limits, is_timed: bool) -> Iterator[tuple[Tiling, int]]:
    """Tile sizes, each with the numbers of splits that the loop limit needs or that fill an idle device."""
    suits_matrix_units = limits.matrix_units and problem.suits_matrix_units
    on_matrix_units = MATRIX_TILES.get(problem.data_type, ()) if suits_matrix_units else ()
    m, n, k = problem.m, problem.n, problem.k
    on_cpu = [] if limits.is_gpu else [_ON_CPU, _ROW_ON_CPU]
    for tiling in shader_paces.PACES if is_timed else (*on_cpu, *_GEMMS, *_DIRECTS, *on_matrix_units, _SINGLE):
        if not tiling.fits(limits, problem.data_type.dtype.itemsize):
            continue
        least = 1 if limits.loop_iterations is None else ceil_div(k, max(1, tiling.most_terms(limits.loop_iterations)))
        groups = ceil_div(m, tiling.bm) * ceil_div(n, tiling.bn) * problem.batches
        for splits in {max(least, splits) for splits in ((1, 2, 3, 4, 6, 8) if is_timed else (1, 2, 4, 8, 16))}:
            crowd, steps = (8, 2) if is_timed else (4, 4)
            idle = groups * splits <= crowd * limits.compute_units and k >= steps * tiling.bk * splits
            fits = splits == 1 or 4 * splits * m * n * problem.batches <= min(limits.buffer_bytes, 2**32)
            if fits and (splits == least or idle) and splits <= (limits.loop_iterations or 2**16) // 2:
                yield tiling, splits


def _cpu_cost(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    """Few distinct kernels, since compiling one takes as long as running a network."""
    plain = _variant(tiling, 1, 0)
    preferred = _ROW_ON_CPU if problem.m == 1 else _ON_CPU, Tiling("gemm", 32, 32, 4, 4)
    rank = preferred.index(plain) if plain in preferred else len(preferred)
    return 100 * rank + {0: 0, 4: 10, 2: 20}[tiling.winograd] + math.log2(tiling.splits)
