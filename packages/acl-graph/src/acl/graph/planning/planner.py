"""Makes and keeps a model's plans. Most models run in one stage; `staging` says why some need several."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence

from acl.core import CompileOptions, ShapeError, StateError
from acl.core.locks import ForkSafeLock
from acl.core.sizes import Numbers
from acl.core.types import Shape

from ..graph import Graph
from ..options import Options
from ..passes import optimize
from ..placement import NumbersNeeded, Placer
from .free_axes import FreeAxes
from .plan import Data, Execute, Part, Plan
from .stage import Binding, Stage
from .staging import DataNeeded, Remainder, lower

MAX_PLANS = 16  # for each stage of a run
MAX_KEPT_ARENA_BYTES = 2**30  # beyond this, only the two latest plans are kept


class Planner:
    """Any thread may call it. A run whose plans exist takes no lock here."""

    def __init__(self, graph: Graph, options: Options, original: Planner | None = None) -> None:
        self.graph, self.options = graph, options
        self._compile_options: CompileOptions = original._compile_options if original else options.for_compiling()
        self._placer: Placer = original._placer if original else Placer(options)
        self._lock: ForkSafeLock = original._lock if original else ForkSafeLock()
        self._variants: dict[Hashable, Planner] = {}
        self._whole = Remainder.of(graph)
        self._free_axes = FreeAxes(graph.inputs)
        self._stages: dict[int, tuple[Stage, ...]] = {}  # by their place in a run, the newest first
        self._clock = itertools.count(1)
        self._closed = False

    def prepare(self, shapes: Sequence[Shape]) -> Stage | None:
        """The first stage, bound to inputs of `shapes`, unless it depends on their data."""
        try:
            return self._find_or_plan(0, self._whole, self._free_axes.numbers(shapes), None)[0]
        except DataNeeded:
            return None

    def run(self, inputs: list[Data], execute: Execute = Part.run) -> tuple[list[Data], list[Binding]]:
        """The graph's outputs, and the stages that gave them."""
        shapes = [data.shape for data in inputs]
        remainder, numbers = self._whole, self._free_axes.numbers(shapes)
        bindings: list[Binding] = []
        while True:
            try:
                stage, binding = self._find_or_plan(len(bindings), remainder, numbers, inputs)
            except ShapeError as error:
                if bindings or not numbers:
                    raise
                listed, sizes = ", ".join(map(str, shapes)), self._free_axes.describe(shapes)
                raise ShapeError(f"the model cannot take input of shape {listed}: {error} ({sizes})") from None
            stage.last_used = next(self._clock)
            bindings.append(binding)
            results = binding.run(inputs, execute)
            if stage.remainder is None:
                return results, bindings
            held = inputs + results
            remainder, numbers, inputs = stage.remainder, binding.numbers, [held[place] for place in stage.handed_on]

    def variant(self, key: Hashable, change: Callable[[Graph], Graph]) -> Planner:
        """The one planner for `key`, of a changed graph. It shares the devices and packed weights, and closes too."""
        with self._lock:
            if self._closed:
                raise StateError("this model is closed")
            if key not in self._variants:
                self._variants[key] = Planner(change(self.graph), self.options, self)
            return self._variants[key]

    def close(self) -> None:
        with self._lock:
            self._closed, stages, self._stages = True, self._stages, {}
        for stage in itertools.chain(*stages.values()):
            stage.plan.close()
        for variant in self._variants.values():
            variant.close()

    def _find_or_plan(
        self, depth: int, remainder: Remainder, numbers: Numbers, inputs: Sequence[Data] | None
    ) -> tuple[Stage, Binding]:
        if found := self._find(depth, remainder, numbers, inputs):
            return found
        with self._lock:
            if self._closed:
                raise StateError("this model is closed")
            if found := self._find(depth, remainder, numbers, inputs):  # another thread was first
                return found
            try:
                stage = self._plan(remainder, numbers, inputs)
            except NumbersNeeded:
                stage = self._plan(remainder, numbers, inputs)
            binding, stage.last_used = stage.latest, next(self._clock)
            self._stages[depth] = _trimmed([stage, *self._stages.get(depth, ())])
            return stage, binding

    def _find(
        self, depth: int, remainder: Remainder, numbers: Numbers, inputs: Sequence[Data] | None
    ) -> tuple[Stage, Binding] | None:
        for stage in self._stages.get(depth, ()):
            may_hold = stage.source is remainder and (inputs is not None or not stage.reads_data)
            if may_hold and (binding := stage.bind(numbers, inputs or ())):
                return stage, binding
        return None

    def _plan(self, remainder: Remainder, numbers: Numbers, inputs: Sequence[Data] | None) -> Stage:
        lowered = lower(remainder, numbers, inputs, self._placer.plans_ahead)
        program = optimize(lowered.program, fuse=self.options.fuse, precision=self.options.precision)
        program = self._placer.decompose(program)
        return Stage(remainder, lowered, Plan(program, self._placer.split(program), self._compile_options))


def _trimmed(stages: list[Stage]) -> tuple[Stage, ...]:
    while len(stages) > MAX_PLANS or (
        len(stages) > 2 and sum(stage.plan.arena_bytes for stage in stages) > MAX_KEPT_ARENA_BYTES
    ):
        stages.remove(oldest := min(stages, key=lambda stage: stage.last_used))
        oldest.plan.close_when_unused()
    return tuple(stages)
