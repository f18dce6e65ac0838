"""Makes and keeps a model's plans. Most models run in one stage; `staging` says why some need several."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from acl.core import DataType, QuantizationInfo, ShapeError, StateError, Step, TensorInfo, Value
from acl.core.ir.builder import constant_value
from acl.core.types import Shape

from ..graph import Graph, Operation
from ..options import Options
from ..passes import optimize
from ..placement import HostBackend, Placer
from .plan import Data, Execute, Part, Plan
from .staging import DataNeeded, Remainder, evaluate, lower

MAX_PLANS = 16  # for each stage of a run
MAX_KEPT_ARENA_BYTES = 2**30  # beyond this, only the two latest plans are kept

ElementType = tuple[DataType, QuantizationInfo | None]
Evaluate = Callable[[Operation, Sequence[Value | None]], Sequence[Value]]

# Planning is Python, so one lock for all models costs little. A fork waits for it, and so never copies half a plan.
_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)


@dataclass(eq=False)
class Stage:
    plan: Plan
    outputs: tuple[str, ...]
    host_operations: Sequence[Operation]
    remainder: Remainder | None
    last_used: int = 0

    @property
    def steps(self) -> list[Step]:
        return [*self.plan.steps, *(Step(op.name, op.kind, HostBackend.name, "numpy") for op in self.host_operations)]

    def hand_over(self, results: list[Data], evaluate: Evaluate) -> tuple[list[Data], tuple[ElementType, ...]]:
        """Run the host operations, and return the next stage's inputs with their types."""
        assert self.remainder is not None
        constants = self.remainder.constants
        held = dict(zip(self.outputs, results))
        infos = {name: value.info for name, value in zip(self.outputs, self.plan.program.outputs)}

        def fetch(name: str) -> Value:
            return constants.get(name) or constant_value(np.asarray(held[name]), infos[name].quantization, name)

        for operation in self.host_operations:
            values = evaluate(operation, [fetch(name) if name else None for name in operation.inputs])
            for name, value in zip(operation.outputs, values):
                held[name], infos[name] = np.array(value.read(), order="C"), value.info
        names = self.remainder.inputs
        return [held[name] for name in names], tuple((infos[n].data_type, infos[n].quantization) for n in names)


class Planner:
    """Any thread may call it. A run whose plans exist takes no lock here."""

    def __init__(self, graph: Graph, options: Options) -> None:
        self.graph = graph
        self._options = options
        self._compile_options = options.for_compiling()
        self._placer = Placer(options)
        self._whole = Remainder.of(graph)
        self._input_types = tuple(
            (DataType.of(spec.dtype, spec.quantization is not None), spec.quantization) for spec in graph.inputs
        )
        self._caches: dict[int, dict[Hashable, Stage]] = {}
        self._clock = itertools.count(1)
        self._closed = False

    @property
    def depends_only_on_shapes(self) -> bool:
        return not self._whole.keyed

    def prepare(self, shapes: Sequence[Shape]) -> Stage | None:
        """The first stage for inputs of `shapes`, unless it depends on their data."""
        try:
            return self._plan(0, self._whole, tuple(shapes), self._input_types, None)
        except DataNeeded:
            return None

    def run(
        self, inputs: list[Data], execute: Execute = Part.run, evaluate: Evaluate = evaluate
    ) -> tuple[list[Data], list[Stage]]:
        """The graph's outputs, and the stages that gave them."""
        remainder, types = self._whole, self._input_types
        stages: list[Stage] = []
        while True:
            depth, shapes = len(stages), tuple([data.shape for data in inputs])
            stage = self._caches.get(depth, {}).get(_key(depth, remainder, shapes, types, inputs))
            if stage is None:
                stage = self._plan(depth, remainder, shapes, types, inputs)
            stage.last_used = next(self._clock)
            stages.append(stage)
            results = stage.plan.run(inputs, execute)
            if stage.remainder is None:
                return results, stages
            remainder = stage.remainder
            inputs, types = stage.hand_over(results, evaluate)

    def close(self) -> None:
        with _LOCK:
            self._closed, caches, self._caches = True, self._caches, {}
        for cache in caches.values():
            for stage in cache.values():
                stage.plan.close()

    def _plan(
        self,
        depth: int,
        remainder: Remainder,
        shapes: tuple[Shape, ...],
        types: tuple[ElementType, ...],
        inputs: Sequence[Data] | None,
    ) -> Stage:
        with _LOCK:
            if self._closed:
                raise StateError("this model is closed")
            cache = self._caches.setdefault(depth, {})
            stage = cache.get(_key(depth, remainder, shapes, types, inputs or ()))
            if stage is not None:  # another thread was first
                return stage
            infos = [TensorInfo(shape, kind, quantization=scales) for shape, (kind, scales) in zip(shapes, types)]
            try:
                lowered = lower(remainder, infos, inputs)
            except ShapeError as error:
                if depth or inputs is None:
                    raise
                raise ShapeError(
                    f"the model cannot take input of shape {', '.join(map(str, shapes))}: {error}"
                ) from None
            program = optimize(lowered.program, fuse=self._options.fuse, precision=self._options.precision)
            program = self._placer.decompose(program)
            plan = Plan(program, self._placer.split(program), self._compile_options)
            stage = Stage(plan, lowered.outputs, lowered.host_operations, lowered.remainder, next(self._clock))
            remainder.keyed = tuple(sorted(lowered.keyed.union(remainder.keyed)))
            cache[_key(depth, remainder, shapes, types, inputs or ())] = stage
            _trim(cache)
            return stage


def _key(
    depth: int, remainder: Remainder, shapes: tuple[Shape, ...], types: tuple[ElementType, ...], inputs: Sequence[Data]
) -> Hashable:
    if not depth and not remainder.keyed:
        return shapes
    digests = tuple((index, sha256(np.asarray(inputs[index]).tobytes()).digest()) for index in remainder.keyed)
    return remainder.identity, shapes, types, digests


def _trim(cache: dict[Hashable, Stage]) -> None:
    while len(cache) > MAX_PLANS or (
        len(cache) > 2 and sum(stage.plan.arena_bytes for stage in cache.values()) > MAX_KEPT_ARENA_BYTES
    ):
        cache.pop(min(cache, key=lambda key: cache[key].last_used)).plan.close_when_unused()
