"""A planner that starts with a compiled file's plans, and imports the model only for a run that none of them suits."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from acl.core import Backend, CompileOptions, Program, StateError
from acl.core.ir.constant import Constant, WeightCache
from acl.core.lazy import restorer
from acl.core.sizes import Numbers
from acl.core.types import Array, Shape

from ..graph import Graph, TensorSpec
from ..options import Options
from ..planning.plan import Data, Execute, Part
from ..planning.planner import Planner
from ..planning.remainder import Remainder
from ..planning.stage import Binding, Stage
from .stored import StoredPlans


class _NotStored(Exception):
    def __init__(self, depth: int) -> None:
        self.depth = depth


class StoredPlanner(Planner):
    """Its graph has only inputs, outputs and metadata, and its programs have nodes only where NumPy runs them."""

    def __init__(self, plans: StoredPlans, options: Options, import_graph: Callable[[], Graph]) -> None:
        compile_options = replace(options.for_compiling(), weights=WeightCache(plans.root["weights"]))
        plans.given.setdefault("options", compile_options)
        graph, whole, self._initial_state, stages = plans.root["model"]()
        self._start(graph, options, plans.given["options"], whole)
        self._unread: dict[int, list[Callable[[], Stage]]] = {
            depth: list(each) for depth, each in stages.items() if plans.suit_threads
        }
        self._import_graph: Callable[[], Graph] | None = import_graph
        self._complete: Planner | None = None
        self._records = plans.records
        self._read_next(0)  # so that damage to most weights shows in `load`

    def prepare(self, shapes: Sequence[Shape]) -> Stage | None:
        try:
            return super().prepare(shapes)
        except _NotStored:
            is_waiting = any(stage.deciding_inputs for stage in self._stages.get(0, ()))
            return None if is_waiting else self.complete().prepare(shapes)

    def run(self, inputs: list[Data], execute: Execute = Part.run) -> tuple[list[Data], list[Binding]]:
        try:
            return super().run(inputs, execute)
        except _NotStored as missing:
            if missing.depth:  # or each such run would do its first stages twice
                with self._lock:
                    self._unread = {}
                    self._close_when_unused()
                    self._stages = {}
        return self.complete().run(inputs, execute)

    def initial_state(self) -> list[Data]:
        return list(self._initial_state)

    def complete(self) -> Planner:
        if self._complete is None:
            with self._lock:
                if self._import_graph is None:
                    raise StateError("this model is closed")
                if self._complete is None:
                    self._complete = Planner(self._import_graph(), self.options, compile_options=self.compile_options)
        return self._complete

    def stages(self) -> dict[int, list[Stage]]:
        with self._lock:
            while self._read_next(0):
                pass
            return super().stages()

    def variant(self, key: Hashable, change: Callable[[Graph], Graph]) -> Planner:
        return self.complete().variant(key, change)

    def close(self) -> None:
        with self._lock:
            self._import_graph, self._unread = None, {}
        super().close()
        if self._complete is not None:
            self._complete.close()
        self._records.close()

    def _find_or_plan(
        self, depth: int, remainder: Remainder, numbers: Numbers, inputs: Sequence[Data] | None
    ) -> tuple[Stage, Binding]:
        if found := self._find(depth, remainder, numbers, inputs):
            return found
        with self._lock:
            while not (found := self._find(depth, remainder, numbers, inputs)):
                if not self._read_next(depth):
                    raise _NotStored(depth)
            return found

    def _read_next(self, depth: int) -> bool:
        if not (unread := self._unread.get(depth)):
            return False
        self._stages[depth] = *self._stages.get(depth, ()), unread[0]()
        del unread[0]
        return True


@restorer
def outer_graph(
    name: str,
    inputs: tuple[TensorSpec, ...],
    outputs: tuple[TensorSpec, ...],
    labels: tuple[str, ...] | None,
    metadata: Mapping[str, Any],
    variable_count: int,
) -> Graph:
    state = Graph(name, (), outputs[-variable_count:], {}, ()) if variable_count else None
    return Graph(name, inputs, outputs, {}, (), lambda: labels, metadata, state)


@restorer
def outer_remainder(fields: dict[str, Any]) -> Remainder:
    return Remainder(forms=lambda _: ((), ()), constants={}, operations=(), **fields)


@restorer
def outer_program(inputs: Any, outputs: Any) -> Program:
    return Program(inputs, outputs, ())


@restorer
def constant(array: Array, key: bytes) -> Constant:
    return Constant(array, key)


@restorer
def host_backend() -> Backend:
    from ..placement import HostBackend

    return HostBackend()


@restorer
def host_part(backend: Backend, program: Program, options: CompileOptions) -> Part:
    return Part(backend, program, options, backend.compile(program, options))
