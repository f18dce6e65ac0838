"""The CPU back end."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from acl.core import (
    ActivationFunction,
    Backend,
    CompileOptions,
    ConvolutionMethod,
    Executable,
    Node,
    Program,
    Tensor,
)
from acl.core.ir.constant import WeightCache
from acl.core.ops import BinaryKind
from acl.core.sizes import Numbers
from acl.core.types import Array, Shape

from .lowering.location import ELEMENTS
from .lowering.methods import convolution_method
from .lowering.prefixes import prefixes
from .lowering.refusals import refusal
from .lowering.schedule import LOWERINGS, Schedule, schedule
from .machine import instruction_set
from .runtime.cpu import supported_instruction_sets
from .runtime.routine import PreparedRun
from .ukernels.table import Element

# The programs of one model share a cache of weights, and so their working memory too.
_WORKSPACES: WeakKeyDictionary[WeightCache, list[object]] = WeakKeyDictionary()


class NeonBackend(Backend):
    """SIMD kernels on a pool of threads. `device` names an instruction set; the default is the fastest."""

    name = "neon"
    lowerings = LOWERINGS
    data_types = frozenset(ELEMENTS)
    formulas = frozenset([*ActivationFunction, *BinaryKind])
    decomposes = plans_ahead = True

    def __init__(self, device: Any = None) -> None:
        self._isa = instruction_set(device)

    @classmethod
    def devices(cls) -> list[str]:
        return supported_instruction_sets()

    @property
    def description(self) -> str:
        return self._isa.name

    def measure_peaks(self) -> tuple[float, float]:
        from .peak import measure_bandwidth, measure_fma_peak

        return measure_fma_peak(self._isa), measure_bandwidth()

    def convolution_method(self, node: Node[Any], options: CompileOptions) -> ConvolutionMethod:
        return convolution_method(node, self._feasible(options))

    def refusal(self, node: Node) -> str | None:
        return refusal(node)

    def compile(self, program: Program, options: CompileOptions) -> Executable:
        self.require_support(program)
        scheduled = schedule(program, self._isa, self._feasible(options))
        scheduled.routine.workspaces = _WORKSPACES.setdefault(options.weights, [])
        return _NeonExecutable(program, scheduled)

    def _feasible(self, options: CompileOptions) -> CompileOptions:
        """Fast math changes no choice where there is no faster arithmetic."""
        if options.fast_math and not any(kernel.left == Element.BFLOAT16 for kernel in self._isa.gemm_kernels):
            return replace(options, fast_math=False)
        return options


class _NeonExecutable(Executable):
    def __init__(self, program: Program, scheduled: Schedule) -> None:
        super().__init__(program)
        self._schedule, self._routine = scheduled, scheduled.routine
        self._output_infos = [value.info for value in program.outputs]
        self._prefixes = prefixes(program)
        self._numbers: Numbers | None = None
        self.steps = scheduled.steps

    @property
    def arena_bytes(self) -> int:  # type: ignore[override]
        return self._routine.arena_bytes(self._numbers)

    def at(self, numbers: Numbers) -> Executable:
        bound = object.__new__(_NeonExecutable)
        vars(bound).update(vars(self), _numbers=numbers)
        return bound

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        return self._routine.run(inputs, self._numbers)

    def run_appending(self, inputs: Sequence[Array], grow: Callable[[int, Shape], Array | None]) -> list[Array]:
        def provide(position: int, shape: Shape, dtype: np.dtype[Any]) -> Array:
            grown = grow(self._prefixes[position], shape) if position in self._prefixes else None
            return np.empty(shape, dtype) if grown is None else grown

        return self._routine.run(inputs, self._numbers, None, provide)

    def profile(self, inputs: Sequence[Array]) -> list[float]:
        cuts = [0, *itertools.accumulate(self._schedule.kernel_counts)]
        timings = np.zeros(cuts[-1] + 1)
        self._routine.run(inputs, self._numbers, timings)
        return [float(timings[start:end].sum()) for start, end in itertools.pairwise(cuts)]

    def bind(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[[], object]:
        tensors = (*inputs, *outputs)
        if any(tensor.storage is not None for tensor in tensors):
            return super().bind(inputs, outputs)
        arrays = [tensor.numpy() for tensor in tensors]
        usable = all(
            array.dtype == info.dtype and array.flags.c_contiguous and array.flags.aligned
            for array, info in zip(arrays, (*self.input_infos, *self._output_infos))
        )
        apart = all(
            array.flags.writeable and not any(np.may_share_memory(array, other) for other in arrays[:position])
            for position, array in enumerate(arrays)
            if position >= len(inputs)
        )
        return PreparedRun(self._routine, tuple(arrays)) if usable and apart else super().bind(inputs, outputs)

    def close(self) -> None:
        self._routine.close()
