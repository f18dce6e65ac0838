"""What one core can do at best, measured on the spot. Profiles and benchmarks are set against these figures."""

from __future__ import annotations

import timeit
from collections.abc import Callable

import numpy as np

from acl.core import CompileOptions, ProgramBuilder, TensorInfo, ops

from .lowering.schedule import schedule
from .machine import instruction_set
from .runtime.allocation import allocate
from .runtime.routine import PreparedRun
from .ukernels.table import InstructionSet


def measure_fma_peak(isa: InstructionSet | None = None) -> float:
    """FLOP/s of multiply-adds on registers alone."""
    spin, rounds = (isa or instruction_set()).spin_fma, 200_000
    return spin(rounds) / _best_seconds(lambda: spin(rounds), 1)


def measure_gemm_tile(isa: InstructionSet | None = None) -> float:
    """FLOP/s of the widest GEMM tile, through a whole dense layer of one panel."""
    isa = isa or instruction_set()
    rows, depth, columns = 240, 128, isa.lanes * max(isa.gemm_kernels[0].tile_rows)
    random = np.random.default_rng(0)
    builder = ProgramBuilder()
    weights = builder.constant(random.random((columns, depth), np.float32))
    output = builder.add(ops.Dense(), builder.input("x", TensorInfo((rows, depth))), weights)
    source, target = (allocate(4 * rows * size).view(np.float32) for size in (depth, columns))
    source[:] = random.random(len(source))
    scheduled = schedule(builder.finish([output]), isa, CompileOptions(threads=1))
    return 2 * rows * depth * columns / _best_seconds(PreparedRun(scheduled.routine, (source, target)), 50)


def measure_bandwidth() -> float:
    """Bytes read and written each second by a copy that is larger than the caches."""
    source, target = np.ones((2, 64 << 20), np.uint8)
    return 2 * source.nbytes / min(timeit.repeat(lambda: np.copyto(target, source), number=1, repeat=4))


def _best_seconds(call: Callable[[], object], number: int) -> float:
    return min(timeit.repeat(call, number=number, repeat=40)) / number
