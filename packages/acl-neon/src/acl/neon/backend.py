"""The CPU back end."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from acl.core import ActivationFunction, Backend, CompileOptions, ConvolutionMethod, Executable, Node, Program
from acl.core.ir.constant import WeightCache
from acl.core.ops import BinaryKind

from . import lowering
from .executable import NeonExecutable
from .lowering.location import ELEMENTS
from .machine import built_instruction_sets, instruction_set

# The programs of one model share a cache of weights, and so their working memory too.
_WORKSPACES: WeakKeyDictionary[WeightCache, list[object]] = WeakKeyDictionary()


class _Lowerings:
    """Imports them at the first look, since a stored plan needs the back end and none of them."""

    def __get__(self, instance: object, owner: type) -> lowering.schedule.Lowerings:
        return lowering.schedule.LOWERINGS


class NeonBackend(Backend):
    """SIMD kernels on a pool of threads. `device` names an instruction set; the default is the fastest."""

    name = "neon"
    lowerings = _Lowerings()
    data_types = frozenset(ELEMENTS)
    formulas = frozenset([*ActivationFunction, *BinaryKind])
    decomposes = plans_ahead = True

    def __init__(self, device: Any = None) -> None:
        self._isa = instruction_set(device)

    @classmethod
    def devices(cls) -> list[str]:
        return built_instruction_sets()

    @property
    def description(self) -> str:
        return self._isa.name

    def measure_peaks(self) -> tuple[float, float]:
        from .peak import measure_bandwidth, measure_fma_peak

        return measure_fma_peak(self._isa), measure_bandwidth()

    def convolution_method(self, node: Node[Any], options: CompileOptions) -> ConvolutionMethod:
        if lowering.exact_winograd.takes_exact_winograd(node, self._isa, options):
            return ConvolutionMethod.WINOGRAD
        return lowering.methods.convolution_method(node, lowering.methods.feasible(options, self._isa))

    def refusal(self, node: Node) -> str | None:
        return lowering.refusals.refusal(node)

    def compile(self, program: Program, options: CompileOptions) -> Executable:
        self.require_support(program)
        scheduled = lowering.schedule.schedule(program, self._isa, options)
        scheduled.routine.workspaces = _WORKSPACES.setdefault(options.weights, [])
        return NeonExecutable(program, scheduled, lowering.prefixes.prefixes(program))
