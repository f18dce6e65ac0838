"""Looks inside a model, for the `acl` command and the tests. Nothing here is a promise to other code."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acl.core import Backend, Program, Step, Value
from acl.core.types import Array

from .graph import Graph, Operation
from .model import Model
from .placement import HostBackend
from .planning.inputs import checked_inputs
from .planning.plan import Data, Part
from .planning.staging import evaluate


def graph_of(model: Model) -> Graph:
    return model._open_planner().graph


def plan_for(model: Model, inputs: Any) -> None:
    """Makes the latest plan the one for `inputs`. The model runs only if later shapes depend on the data."""
    stage = model._open_planner().prepare([data.shape for data in checked_inputs(inputs, model.inputs)])
    if stage is None or stage.remainder is not None:
        model.run(inputs)
    else:
        model._remember([stage])


def programs(model: Model) -> list[Program]:
    """The optimized program of each stage of the latest plan. Most models have one."""
    return [stage.plan.program for stage in model._stages]


def parts(model: Model) -> list[Part]:
    """The latest plan, as it is split between back ends. Each has `backend`, `program` and `executable`."""
    return [part for stage in model._stages for part in stage.plan.parts]


def backends(model: Model) -> list[Backend]:
    """Those that the latest plan uses, apart from the host."""
    return list(dict.fromkeys(part.backend for part in parts(model) if not isinstance(part.backend, HostBackend)))


def describe(model: Model) -> str:
    """The back ends of the latest plan, each with its instruction set or device."""
    return ", ".join(f"{backend.name} ({backend.description})" for backend in backends(model)) or HostBackend.name


def arena_bytes(model: Model) -> int:
    return sum(stage.plan.arena_bytes for stage in model._stages)


def profile(model: Model, inputs: Any) -> list[tuple[Step, float]]:
    """Each of the steps that `inputs` need, with its seconds in one run."""
    seconds: list[float] = []

    def execute(part: Part, data: list[Data]) -> Sequence[Data]:
        arrays = part.on_host(data)
        results = part.executable.run(arrays)
        seconds.extend(part.executable.profile(arrays))
        return results

    def evaluate_timed(operation: Operation, values: Sequence[Value | None]) -> Sequence[Value]:
        start = time.perf_counter()
        results = evaluate(operation, values)
        seconds.append(time.perf_counter() - start)
        return results

    _, stages = model._open_planner().run(checked_inputs(inputs, model.inputs), execute, evaluate_timed)
    model._remember(stages)
    return list(zip(model.steps, seconds, strict=True))


def tensors(model: Model, inputs: Any) -> dict[str, tuple[Value, Array]]:
    """What every node of the optimized program writes, in the order of the run. A repeated name gets "#2" and so on.

    The names do not depend on the target, so two models of one file can be compared tensor by tensor.
    """
    found: dict[Value, Array] = {}

    def execute(part: Part, data: list[Data]) -> Sequence[Data]:
        written = [value for node in part.program.nodes for value in node.outputs]
        exposed = replace(part.program, outputs=tuple(dict.fromkeys([*written, *part.program.outputs])))
        executable = part.backend.compile(exposed, part.options)
        try:
            found.update(zip(exposed.outputs, executable.run(part.on_host(data))))
        finally:
            executable.close()
        return [found[value] for value in part.program.outputs]

    _, stages = model._open_planner().run(checked_inputs(inputs, model.inputs), execute)
    model._remember(stages)
    named, counts = {}, Counter[str]()
    for value in (value for program in programs(model) for node in program.nodes for value in node.outputs):
        counts[value.name] += 1
        suffix = f"#{counts[value.name]}" if counts[value.name] > 1 else ""
        named[value.name + suffix] = value, np.asarray(found[value])
    return named
