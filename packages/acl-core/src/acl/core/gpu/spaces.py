"""The ways to tile a problem on a device: all that the tuner tries, best guess first."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..geometry import round_up
from ..ops import ConvolutionMethod
from ..types import DataType
from .device import Limits
from .problem import Problem

_LOOPS_PER_MULTIPLY_ADD = 4  # where a compiler unrolls nothing


@dataclass(frozen=True)
class Tiling:
    """A group computes `bm` pixels x `bn` channels and an item `tm` x `tn`, with `bk` terms fetched at a time.

    A reduction is split over `ks` items of a group, and over `splits` groups. A depthwise item computes `tm` rows x
    `tn` columns.
    """

    kernel: str
    bm: int = 0
    bn: int = 0
    tm: int = 1
    tn: int = 1
    bk: int = 16
    ks: int = 1
    splits: int = 1
    winograd: int = 0  # the side of an output tile
    baked: bool = False  # whether the kernel is compiled for this one shape

    @property
    def method(self) -> ConvolutionMethod:
        if self.winograd:
            return ConvolutionMethod.WINOGRAD
        return ConvolutionMethod.GEMM if self.kernel.startswith("gemm") else ConvolutionMethod.DIRECT

    @property
    def group_size(self) -> int:
        return (self.bm // self.tm) * (self.bn // self.tn) * self.ks

    def local_bytes(self, stages: int = 1) -> int:
        if self.kernel == "gemm_mma":
            return max(2 * stages * (self.bm * (self.bk + 8) + self.bk * (self.bn + 8)), 80 * self.group_size)
        staged = stages * self.bk * (self.bm + 4 + self.bn) if self.kernel == "gemm" else 0
        return 4 * max(staged, self.ks * self.bm * self.bn if self.ks > 1 else 0)

    def chunk(self, k: int) -> int:
        """The terms in each split."""
        return round_up(-(-k // self.splits), self.bk)

    def __str__(self) -> str:
        if self.kernel == "depthwise":
            return f"depthwise_{self.tm}x{self.tn}" + "_baked" * self.baked
        return (
            f"winograd_f{self.winograd}3_" * bool(self.winograd)
            + f"{self.kernel}_{self.bm}x{self.bn}x{self.bk}_{self.tm}x{self.tn}"
            + f"_lanes{self.ks}" * (self.ks > 1)
            + f"_split{self.splits}" * (self.splits > 1)
            + "_baked" * self.baked
        )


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
# A warp computes 32 x 32 or 64 x 32 results, which its items share as tm x tn.
_MMAS = [
    Tiling("gemm_mma", *sizes)
    for sizes in (
        (128, 128, 8, 8, 32),
        (128, 64, 8, 8, 32),
        (128, 64, 4, 8, 32),
        (64, 128, 4, 8, 32),
        (64, 64, 4, 8, 32),
        (64, 64, 4, 8, 64),
        (128, 32, 4, 8, 32),
        (64, 32, 4, 8, 64),
        (32, 64, 4, 8, 64),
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
    costs = {}
    for tile in (0, 4, 2) if ConvolutionMethod.WINOGRAD in problem.methods else (0,):
        product = problem.transformed(tile) if tile else problem
        if tile and 4 * product.batches * max(product.m, product.c) * max(product.c, product.n) > limits.buffer_bytes:
            continue
        for sizes, splits in _products(product, limits):
            tiling = _variant(sizes, splits, tile)
            if tiling.method in problem.methods:
                costs[tiling] = (_gpu_cost if limits.is_gpu else _cpu_cost)(product, tiling, limits)
    return tuple(sorted(costs, key=costs.__getitem__))


@functools.lru_cache(maxsize=4096)
def _variant(sizes: Tiling, splits: int, winograd: int) -> Tiling:
    return replace(sizes, splits=splits, winograd=winograd)


def _depthwise(problem: Problem, limits: Limits) -> Iterator[Tiling]:
    taps = math.prod(problem.kernel)
    if limits.loop_iterations is not None and taps * _LOOPS_PER_MULTIPLY_ADD > limits.loop_iterations:
        return
    tiles = [(1, 1)]
    if not problem.general and problem.dilation == (1, 1) and taps <= 49 and max(problem.stride) <= 3:
        tiles = [(2, 4), (2, 2), (1, 4), (1, 2), (1, 1)] if taps <= 9 else [(1, 4), (2, 2), (1, 2), (1, 1)]
    # A tile pays where neighbours share inputs and enough items are left. On a CPU, a large one compiles slowly.
    if limits.is_gpu:
        area = problem.m * problem.n / (768 * 4 * limits.compute_units) if taps <= 9 else 4
        area = min(area, 2) if max(problem.stride) > 1 else area
    else:
        area = 2 if problem.kernel == (3, 3) else 1
    for rows, columns in sorted(tiles, key=lambda tile: math.prod(tile) > max(1, area)):
        yield Tiling("depthwise", tm=rows, tn=columns)


def _products(problem: Problem, limits: Limits) -> Iterator[tuple[Tiling, int]]:
    """Tile sizes, each with the numbers of splits that the loop limit needs or that fill an idle device."""
    matrix_units = limits.matrix_units and problem.data_type is DataType.F16 and problem.n % 8 == problem.c % 8 == 0
    m, n, k = problem.m, problem.n, problem.k
    on_cpu = [] if limits.is_gpu else [_ON_CPU, _ROW_ON_CPU]
    for tiling in (*on_cpu, *_GEMMS, *_DIRECTS, *(_MMAS if matrix_units else ()), _SINGLE):
        if tiling.group_size > limits.group_size or tiling.local_bytes() > limits.local_bytes:
            continue
        least = 1
        if limits.loop_iterations is not None:
            loops_per_term = tiling.tm * (tiling.tn // 4) * _LOOPS_PER_MULTIPLY_ADD / tiling.ks
            least = math.ceil(k * loops_per_term / limits.loop_iterations)
        groups = -(-m // tiling.bm) * -(-n // tiling.bn) * problem.batches
        for splits in {max(least, splits) for splits in (1, 2, 4, 8, 16)}:
            idle = groups * splits <= 4 * limits.compute_units and k >= 4 * tiling.bk * splits
            fits = splits == 1 or 4 * splits * m * n * problem.batches <= min(limits.buffer_bytes, 2**32)
            if fits and (splits == least or idle) and splits <= (limits.loop_iterations or 2**16) // 2:
                yield tiling, splits


def _cpu_cost(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    """Few distinct kernels, since compiling one takes as long as running a network."""
    plain = _variant(tiling, 1, 0)
    preferred = _ROW_ON_CPU if problem.m == 1 else _ON_CPU, Tiling("gemm", 32, 32, 4, 4)
    rank = preferred.index(plain) if plain in preferred else len(preferred)
    return 100 * rank + {0: 0, 4: 10, 2: 20}[tiling.winograd] + math.log2(tiling.splits)


def _gpu_cost(problem: Problem, tiling: Tiling, limits: Limits) -> float:
    """Roughly in cycles. The factors are fitted to the times of 11,000 tilings of classifiers' layers on an H100."""
    units, terms, tile = limits.compute_units, tiling.chunk(problem.k), tiling.bm * tiling.bn
    groups = -(-problem.m // tiling.bm) * -(-problem.n // tiling.bn) * problem.batches * tiling.splits
    rounds = -(-groups // units)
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
