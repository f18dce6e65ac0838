"""Makes and keeps a model's plans. Most models run in one stage; `staging` says why some need several."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from acl.core import AclError, Backend, CompileOptions, ShapeError, StateError
from acl.core.locks import ForkSafeLock
from acl.core.sizes import Numbers
from acl.core.types import Shape

from ..graph import Graph, NumbersNeeded
from ..options import Options
from .descriptions import describe
from .free_axes import FreeAxes
from .host import detached
from .plan import Data, Execute, Part, Plan
from .remainder import DataNeeded, Remainder
from .stage import Binding, Stage
from .trips import Run, Trips

MAX_PLANS = 16  # for each stage of a run
MAX_KEPT_ARENA_BYTES = 2**30  # beyond this, only the two latest plans are kept
_SHORT_REMAINDER = 32  # operations


class Planner:
    """Any thread may call it. A run whose plans exist takes no lock here."""

    def __init__(
        self,
        graph: Graph,
        options: Options,
        original: Planner | None = None,
        is_body: bool = False,
        compile_options: CompileOptions | None = None,
    ) -> None:
        from ..placement import Placer  # a `StoredPlanner` needs neither it nor the passes

        self._placer: Placer = original._placer if original else Placer(options)
        compile_options = original.compile_options if original else compile_options or options.for_compiling()
        self._start(graph, options, compile_options, Remainder.of(graph, is_body))
        if original:
            self._lock: ForkSafeLock = original._lock

    def _start(self, graph: Graph, options: Options, compile_options: CompileOptions, whole: Remainder) -> None:
        self.graph, self.options, self.compile_options, self.whole = graph, options, compile_options, whole
        self._lock = ForkSafeLock()
        self._variants: dict[Hashable, Planner] = {}
        self._free_axes = FreeAxes(graph.inputs)
        self._stages: dict[int, tuple[Stage, ...]] = {}  # by their place in a run, the newest first
        self._trips = Trips()  # if the graph is a body
        self._clock = itertools.count(1)
        self._closed = False

    def prepare(self, shapes: Sequence[Shape]) -> Stage | None:
        """The first stage, bound to inputs of `shapes`, unless it depends on their data."""
        if self.whole.described:
            return None
        try:
            return self._find_or_plan(0, self.whole, self._free_axes.numbers(shapes), None)[0]
        except DataNeeded:
            return None

    def run(self, inputs: list[Data], execute: Execute = Part.run) -> tuple[list[Data], list[Binding]]:
        """The graph's outputs, and the stages that gave them."""
        shapes = [] if self.whole.described else [data.shape for data in inputs]
        run, numbers = Run(execute), self._free_axes.numbers(shapes)
        try:
            return self._run_stages(inputs, run, numbers, detach=True)[0], list(run.bindings.values())
        except ShapeError as error:
            if run.bindings or not numbers:
                raise
            listed, sizes = ", ".join(map(str, shapes)), self._free_axes.describe(shapes)
            raise ShapeError(f"the model cannot take input of shape {listed}: {error} ({sizes})") from None

    def initial_state(self) -> list[Data]:
        """The first value of each variable."""
        assert self.graph.initial_state is not None
        starter = Planner(self.graph.initial_state, self.options, self)
        try:
            return starter.run([])[0]
        finally:
            starter.close()

    def complete(self) -> Planner:
        """The planner whose graph has its operations, and whose programs have their nodes."""
        return self

    def backends(self) -> list[Backend]:
        """Those that any plan has used, of a body or a variant too, apart from the host."""
        return list(self._placer.used)

    def stages(self) -> dict[int, list[Stage]]:
        """By their place in a run, the last used first."""
        with self._lock:
            return {depth: sorted(each, key=lambda stage: -stage.last_used) for depth, each in self._stages.items()}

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
        self._trips.forget()
        for stage in itertools.chain(*stages.values()):
            stage.plan.close()
            for body in itertools.chain(*stage.bodies):
                body.close()
        for variant in self._variants.values():
            variant.close()

    def _run_stages(
        self, inputs: list[Any], run: Run, numbers: Numbers = (), detach: bool = False
    ) -> tuple[list[Any], Binding]:
        """The outputs, and the last stage. Unless it is to `detach` them, they may share memory with the inputs."""
        remainder, depth = self.whole, 0
        while True:
            if remainder.described:
                numbers += describe(inputs[len(remainder.inputs) :])
            stage, binding = self._find_or_plan(depth, remainder, numbers, inputs)
            stage.last_used, run.bindings[stage.plan] = next(self._clock), binding
            results = binding.run(inputs, run.execute)
            if stage.handover is None:
                return results, binding
            held = inputs + results
            for step, bodies in zip(stage.handover.steps, stage.bodies):
                shared = [held[place] for place in step.shared]
                runners = [functools.partial(body._trips.run, body._run_stages, shared, run) for body in bodies]
                try:
                    held += step.run([None if place is None else held[place] for place in step.own], runners)
                except AclError as error:
                    raise (error if error.node else error.in_node(step.name, step.kind)) from None
            inputs = [held[place] for place in stage.handover.places]
            if stage.remainder is None:
                return list(map(detached, inputs)) if detach else inputs, binding
            remainder, numbers, depth = stage.remainder, binding.numbers, depth + 1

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
            self._trips.forget()
            if depth and inputs and self._placer.plans_ahead and len(remainder.operations) <= _SHORT_REMAINDER:
                self._plan_small_counts(depth, stage, numbers, list(inputs))
            return stage, binding

    def _plan_small_counts(self, depth: int, stage: Stage, numbers: Numbers, inputs: list[Any]) -> None:
        """Extents of 0 and 1 need plans of their own, so a detector would stall at its first frame with few objects."""
        if len(stage.deciding_inputs) != 1:
            return
        [position] = stage.deciding_inputs
        found = np.asarray(inputs[position])
        for count in range(3) if found.size == 1 and found.dtype.kind == "i" else ():
            inputs[position] = np.full_like(found, count)
            if not self._find(depth, stage.source, numbers, inputs):
                with contextlib.suppress(AclError, NumbersNeeded):  # they come back in the run that meets them
                    self._stages[depth] = _trimmed([*self._stages[depth], self._plan(stage.source, numbers, inputs)])

    def _find(
        self, depth: int, remainder: Remainder, numbers: Numbers, inputs: Sequence[Data] | None
    ) -> tuple[Stage, Binding] | None:
        for stage in self._stages.get(depth, ()):
            may_hold = stage.source is remainder and (inputs is not None or not stage.deciding_inputs)
            if may_hold and (binding := stage.bind(numbers, inputs or ())):
                return stage, binding
        return None

    def _plan(self, remainder: Remainder, numbers: Numbers, inputs: Sequence[Data] | None) -> Stage:
        from ..passes import optimize
        from .staging import lower

        lowered = lower(remainder, numbers, inputs, self._placer.plans_ahead)
        program = optimize(lowered.program, fuse=self.options.fuse, precision=self.options.precision)
        program = self._placer.decompose(program)
        plan = Plan(program, self._placer.split(program), self.compile_options)
        steps = lowered.handover.steps if lowered.handover else ()
        bodies = [[Planner(body, self.options, self, is_body=True) for body in step.bodies] for step in steps]
        return Stage(remainder, lowered, plan, bodies)

    def _close_when_unused(self) -> None:
        for stage in itertools.chain(*self._stages.values()):
            _retire(stage)


def _trimmed(stages: list[Stage]) -> tuple[Stage, ...]:
    while len(stages) > MAX_PLANS or (
        len(stages) > 2 and sum(stage.plan.arena_bytes for stage in stages) > MAX_KEPT_ARENA_BYTES
    ):
        stages.remove(oldest := min(stages, key=lambda stage: stage.last_used))
        _retire(oldest)
    return tuple(stages)


def _retire(stage: Stage) -> None:
    stage.plan.close_when_unused()
    for body in itertools.chain(*stage.bodies):
        body._close_when_unused()
