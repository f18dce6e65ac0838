"""Looks inside a model, for the `acl` command and the tests. Nothing here is a promise to other code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from acl.core import Backend, Program, Step, Value
from acl.core.ir.program import with_numbers
from acl.core.types import Array

from .compiled.planner import StoredPlanner
from .graph import Graph, is_tensor
from .model import Model
from .placement import HostBackend
from .planning.plan import Data, Part
from .planning.stage import Binding

_WITH_NUMBERS: WeakKeyDictionary[Binding, tuple[Program, list[Part]]] = WeakKeyDictionary()


def graph_of(model: Model) -> Graph:
    return model._open_planner().complete().graph


def plan_for(model: Model, inputs: Any) -> None:
    """Makes the latest plan the one for `inputs`. The model runs only if later shapes depend on the data."""
    planner, given = model._open_planner().complete(), model._with_variables(inputs)
    stage = planner.prepare([data.shape for data in given]) if all(is_tensor(spec) for spec in model.inputs) else None
    if stage is None or stage.handover is not None:
        model._remember(planner.run(given)[1])
    else:
        model._remember([stage.latest])


def stored_plans(model: Model) -> int:
    """How many of a compiled file's plans serve this process."""
    planner = model._open_planner()
    return len(planner.stages().get(0, ())) if isinstance(planner, StoredPlanner) else 0


def programs(model: Model) -> list[Program]:
    """The optimized program of each stage of the latest plan. Most models have one. No size in it is free."""
    return [_with_numbers(stage)[0] for stage in model._stages]


def parts(model: Model) -> list[Part]:
    """The latest plan, as it is split between back ends. Each has `backend`, `program` and `executable`."""
    return [part for stage in model._stages for part in _with_numbers(stage)[1]]


def backends(model: Model) -> list[Backend]:
    """Those that the latest plan uses, apart from the host."""
    return list(dict.fromkeys(part.backend for part in parts(model) if not isinstance(part.backend, HostBackend)))


def describe(model: Model) -> str:
    """The back ends of the latest plan, each with its instruction set or device."""
    return ", ".join(f"{backend.name} ({backend.description})" for backend in backends(model)) or HostBackend.name


def arena_bytes(model: Model) -> int:
    return sum(part.executable.arena_bytes for stage in model._stages for part in stage.parts)


def profile(model: Model, inputs: Any) -> list[tuple[Step, float]]:
    """Each of the steps that `inputs` need, with its seconds in one run, over all the trips of a loop."""
    seconds: dict[int, Any] = {}

    def execute(part: Part, data: list[Data]) -> Sequence[Data]:
        arrays = part.on_host(data)
        results = part.executable.run(arrays)
        seconds[id(part.program)] = seconds.get(id(part.program), 0) + np.array(part.executable.profile(arrays))
        return results

    model._remember(model._open_planner().run(model._with_variables(inputs), execute)[1])
    listed = [float(each) for stage in model._stages for part in stage.parts for each in seconds[id(part.program)]]
    return list(zip(model.steps, listed, strict=True))


def tensors(model: Model, inputs: Any) -> dict[str, tuple[Value, Array]]:
    """What every node of the optimized program writes, in the order of the run. A repeated name gets "#2" and so on.

    The names do not depend on the target, so two models of one file can be compared tensor by tensor.
    """
    found: dict[Value, Array] = {}

    def execute(part: Part, data: list[Data]) -> Sequence[Data]:
        written = [value for node in part.program.nodes for value in node.outputs]
        exposed = replace(part.program, outputs=tuple(dict.fromkeys([*written, *part.program.outputs])))
        executable = part.backend.compile(with_numbers(exposed, part.numbers), part.options)
        try:
            found.update(zip(exposed.outputs, executable.run(part.on_host(data))))
        finally:
            executable.close()
        return [found[value] for value in part.program.outputs]

    _, stages = model._open_planner().complete().run(model._with_variables(inputs), execute)
    model._remember(stages)
    named, counts = {}, Counter[str]()
    for stage in stages:
        fixed = _with_numbers(stage)[0].writers()
        for free, value in zip(stage.plan.program.writers(), fixed):
            counts[value.name] += 1
            suffix = f"#{counts[value.name]}" if counts[value.name] > 1 else ""
            named[value.name + suffix] = value, np.asarray(found[free])
    return named


def _with_numbers(stage: Binding) -> tuple[Program, list[Part]]:
    """The stage's program and its parts, which share their nodes, with no size left free."""
    if stage not in _WITH_NUMBERS:
        free = stage.plan.program
        fixed = with_numbers(free, stage.numbers)
        old, new = ((*program.inputs, *program.writers(), *program.nodes) for program in (free, fixed))
        twins: dict[Any, Any] = dict(zip(old, new))

        def twin(program: Program) -> Program:
            return Program(*(tuple(twins.get(each, each) for each in field) for field in vars(program).values()))

        _WITH_NUMBERS[stage] = fixed, [part._replace(program=twin(part.program)) for part in stage.parts]
    return _WITH_NUMBERS[stage]
