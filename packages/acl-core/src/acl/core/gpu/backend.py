"""The part of a GPU back end that does not depend on its interface to the driver."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from .. import ops
from ..backend.protocol import Backend, CompileOptions, Step
from ..errors import LimitError
from ..ir.builder import ProgramBuilder
from ..ir.program import Node, Program, with_numbers
from ..ops import ConvolutionMethod
from ..ops.elementwise import COMMON_FORMULAS
from ..sizes import Template, estimate, is_free
from ..types import TensorInfo
from .driver.cache import cache_path
from .driver.device import Device, GroupSizeError
from .driver.timing import race
from .executable import GpuExecutable
from .kernels.formulas import ACTIVATIONS, BINARIES
from .lowering import leading, refusals, runs, units
from .lowering.problem import Problem, problem_of
from .lowering.recorder import Recorder
from .lowering.tiling import Tiling
from .tuning import spaces, tuner
from .tuning.tuner import TunedLayer
from .tuning.winners import add_winners, read_winners

_MULTIPLY_ADDS_PER_LAUNCH = 2e6  # what a CPU gets through while a kernel is being launched, several times over
_LEAST_MULTIPLY_ADDS = 5e7
_LEAST_BAKED_NODES = 16


class GpuBackend(Backend):
    """A subclass sets `device` in its constructor."""

    lowerings = units.LOWERINGS
    formulas = COMMON_FORMULAS.union(ACTIVATIONS, BINARIES, runs.INTEGER_BINARIES)
    decomposes = True
    device: Device
    tuned_candidates = 20  # how many of a problem's tilings the tuner tries

    @property
    def description(self) -> str:
        return self.device.name

    @property
    def tuning_path(self) -> Path:
        return cache_path("tuning", self.device.identity)

    def refusal(self, node: Node) -> str | None:
        reason = refusals.refusal(node, self.device.limits)
        problem = None if reason or node.output.info.size == 0 else problem_of(node)
        if problem is not None and not self.tilings(problem.planned):
            return f"no kernel for shape {node.operands[0].shape} stays within the limits of {self.device.name}"
        return reason

    def tilings(self, problem: Problem) -> Sequence[Tiling]:
        """The ways to run `problem`, the default first."""
        return spaces.tilings(problem, self.device.limits)

    def convolution_method(self, node: Node, options: CompileOptions) -> ConvolutionMethod:
        problem = problem_of(node, winograd=options.winograd)
        assert problem is not None
        return self._tiling(problem, read_winners(self.tuning_path)).method

    def outpaces_cpu(self, program: Program) -> bool:
        """As `record_race` stored it. Without that, only a discrete GPU is known to win, given enough work."""
        if verdict := read_winners(self.tuning_path).get(_race_key(program)):
            return verdict == self.name
        work = sum(estimate(node.multiply_adds) for node in program.nodes)
        enough = max(_LEAST_MULTIPLY_ADDS, _MULTIPLY_ADDS_PER_LAUNCH * len(program.nodes))
        return self.device.limits.is_discrete and work >= enough

    def record_race(self, program: Program, *, won: bool) -> None:
        """Store whether this device was measured to run `program` faster than the CPU."""
        add_winners(self.tuning_path, {_race_key(program): self.name if won else "cpu"})

    def compile(self, program: Program, options: CompileOptions) -> GpuExecutable:
        self.require_support(program)
        program = units.legalize(program, fuse=options.fuse)
        while True:
            try:
                return self.load(program, options, {})
            except GroupSizeError as error:
                if not 0 < error.allowed < self.device.limits.group_size:
                    raise
                self.device.limits = replace(self.device.limits, group_size=error.allowed)

    def load(self, program: Program, options: CompileOptions, chosen: Mapping[Problem, Tiling]) -> GpuExecutable:
        """With the `chosen` tilings, and stored or default ones for the other problems."""
        winners, steps, ends, lowered = read_winners(self.tuning_path), [], [], []
        whole = units.units_of(program, options, self.device.limits)
        with self.device.active():
            recorder = Recorder(self.device, options, bakes=self._bakes(program))
            for unit, tiling in units.tiled(
                whole, lambda each: chosen.get(each.planned) or self._tiling(each, winners)
            ):
                steps.append(Step.of(unit.nodes, self.name, unit.lower(recorder, tiling)))
                lowered.append(unit)
                ends.append(len(recorder.launches))
            leading.mark(recorder, program, lowered, ends)
            return GpuExecutable(program, recorder, steps, ends)

    def tune(
        self, program: Program, *, retune: bool = False, progress: Callable[[int, int, str], object] | None = None
    ) -> list[TunedLayer]:
        """Find and store the fastest tiling of each distinct layer that has none yet, for later calls of `compile`.

        Free sizes count as the planned ones. `progress(done, total, name)` is called before each layer and at the end.
        """
        numbers = Template(([value.info for value in program.inputs], [node.op for node in program.nodes])).planned
        planned = units.legalize(with_numbers(program, numbers))
        return tuner.tune(self, planned, retune, progress or (lambda done, total, name: None))

    def measure_peaks(self) -> tuple[float, float]:
        """The rates of our own matrix product and of our own copy."""
        limits = self.device.limits
        side, elements = (512, 2**22) if limits.family else (2048, 2**24) if limits.is_gpu else (256, 2**22)
        product, copy = ProgramBuilder(), ProgramBuilder()
        matrix = np.random.default_rng(0).random((side, side), np.float32)
        dense = product.add(ops.Dense(), product.input("x", TensorInfo.of(matrix)), product.constant(matrix))
        source = copy.input("x", TensorInfo((elements,)))

        def seconds(program: Program) -> float:
            executable = self.compile(program, CompileOptions())
            executable.profile([np.resize(matrix, program.inputs[0].shape)])
            repeats = 10 if limits.is_gpu else 1
            return race(self.device, [executable.dispatches * repeats], rounds=3)[0] / repeats

        return 2 * side**3 / seconds(product.finish([dense])), 8 * elements / seconds(copy.finish([source]))

    def _bakes(self, program: Program) -> bool:
        """A network of fixed sizes is compiled once. Single layers meet many shapes, and share their shaders."""
        is_network = len(program.nodes) >= _LEAST_BAKED_NODES
        return self.device.limits.timed_shaders and is_network and not is_free([each.shape for each in program.inputs])

    def _tiling(self, problem: Problem, winners: Mapping[str, str]) -> Tiling:
        """A stored name only selects among today's candidates, so no file can ask for a kernel that is wrong."""

        def usable(fixed: Problem) -> Sequence[Tiling]:
            """A convolution's channels are never free, so Winograd's products stay as aligned as they are."""
            is_aligned = problem.suits_matrix_units
            return [each for each in self.tilings(fixed) if is_aligned or each.winograd or each.kernel != "gemm_mma"]

        planned = problem.planned
        candidates, name = usable(planned), winners.get(planned.key)
        if not candidates:
            raise LimitError(f"no kernel for {planned.key} stays within the limits of {self.device.name}")
        for tiling in candidates if name else ():
            if name in (str(tiling), f"{tiling}_baked"):
                return replace(tiling, baked=name != str(tiling))
        return (usable(problem.typical) or candidates)[0]


def _race_key(program: Program) -> str:
    """The same for programs whose products have the same shapes and types."""
    products = [(node.op.kind_name, node.input_infos[:2]) for node in program.nodes if node.op.sums_products]
    return f"race {sha256(repr(products).encode()).hexdigest()}"
