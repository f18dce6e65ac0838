"""Writes a compiled file."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from acl.core import AclError, ArgumentError, CompileOptions, Program
from acl.core.backend.draws import is_draw_count
from acl.core.errors import printable
from acl.core.ir.constant import Constant
from acl.core.types import Array, Shape

from ..files import writing
from ..graph import HostStep, TensorSpec, is_tensor
from ..placement import HostBackend
from ..planning.free_axes import shapes_of
from ..planning.plan import Part
from ..planning.planner import MAX_PLANS, Planner
from ..planning.remainder import Remainder
from ..planning.stage import Stage
from . import builds
from . import planner as restoring
from .container import Writer
from .description import SAVED_OPTIONS, describe
from .recording import Blocks, Call, Given, Later, Recorder, dumps
from .stored import cpu_storage, release_mark

# An extent of 1 has plans of its own, and some methods change with the size.
_USUAL_BATCHES = (1, 3)
_USUAL_SIDES = (224, 640, 128, 64)  # of an image
_USUAL_LENGTHS = (128, 512, 64, 32, 8, 1)


class Saved(NamedTuple):
    """What a model has beside its planner."""

    name: str
    outputs: tuple[TensorSpec, ...]
    labels: tuple[str, ...] | None
    metadata: dict[str, Any]
    initial_state: Sequence[Array]
    source: tuple[str, Any]  # its kind and content
    paths: Sequence[str]  # of the files that it was read from


def save(path: str | os.PathLike[str], model: Saved, opened: Planner) -> None:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"a model is saved to a path, not to {type(path).__name__}")
    path = os.fsdecode(path)
    if os.path.exists(path) and any(os.path.exists(each) and os.path.samefile(path, each) for each in model.paths):
        raise ArgumentError(f"the model was read from '{printable(path)}'; save it to another file")
    planner = opened.complete()
    stages = _planned(planner, opened.stages().get(0, []))
    with writing(path) as file:
        writer = Writer(file)
        blocks = Blocks(writer)
        description = describe(*model.source, vars(planner.options), blocks.add_source)
        writer.finish(description, _plans(model, planner, stages, blocks, writer))


def _planned(planner: Planner, earlier: Sequence[Stage]) -> dict[int, list[Stage]]:
    """By their place in a run: the planner's stages, and others for the shapes of `earlier` ones and for usual ones."""
    specs, firsts = planner.graph.inputs, dict.fromkeys(planner.stages().get(0, ()))
    wanted = itertools.chain((shapes_of(specs, stage.planned) for stage in earlier), _usual_shapes(specs))
    for shapes in wanted if all(map(is_tensor, specs)) else ():
        with contextlib.suppress(AclError):  # the model need not take them
            if len(firsts) < MAX_PLANS and _is_on_cpu(planner) and (stage := planner.prepare(shapes)):
                firsts[stage] = None
                if _awaits_data(stage, planner):
                    planner.run([np.zeros(shape, spec.dtype) for shape, spec in zip(shapes, specs)])
    stages = planner.stages() | {0: list(firsts)}
    # A loop or a branch on the host calls back into the graph.
    return {
        depth: [stage for stage in each if not (stage.handover and stage.handover.steps)]
        for depth, each in stages.items()
    }


def _is_on_cpu(planner: Planner) -> bool:
    return all(type(backend).__module__ == "acl.neon.backend" for backend in planner.backends())


def _awaits_data(stage: Stage, planner: Planner) -> bool:
    """Whether only a run can plan what follows `stage`. One on zeros might not leave a loop."""
    is_followed = any(each.source is stage.remainder for each in planner.stages().get(1, ()))
    has_loops = any(isinstance(operation.lower, HostStep) for operation in planner.graph.all_operations())
    return stage.remainder is not None and not is_followed and not has_loops


def _usual_shapes(specs: Sequence[TensorSpec]) -> Iterator[list[Shape]]:
    patterns = [spec.shape for spec in specs if spec.shape is not None]
    if len(patterns) < len(specs):
        return
    has_image = any(len(pattern) == 4 and pattern[1:].count(None) > 1 for pattern in patterns)
    for batch, size in itertools.product(_USUAL_BATCHES, _USUAL_SIDES if has_image else _USUAL_LENGTHS):
        yield [
            tuple((size if axis else batch) if extent is None else extent for axis, extent in enumerate(pattern))
            for pattern in patterns
        ]


def _plans(model: Saved, planner: Planner, stages: dict[int, list[Stage]], blocks: Blocks, writer: Writer) -> bytes:
    """Nothing, unless the CPU alone runs the model: a GPU's programs and memory belong to its driver."""
    if not _is_on_cpu(planner) or not (cpu := cpu_storage()):
        return b""
    weights = planner.compile_options.weights.entries()
    for key, entry in weights.items():
        if is_draw_count(key):
            blocks.add_counter(entry)
    graph = planner.graph
    count = graph.variable_count
    outputs = *model.outputs, *graph.outputs[len(model.outputs) :]
    outer = _Made(restoring.outer_graph, (model.name, graph.inputs, outputs, model.labels, model.metadata, count))
    stored = {depth: list(map(Later, each)) for depth, each in stages.items()}
    root = {
        "name": model.name,
        "shortcut": _shortcut(planner, stages.get(0, ())),
        "model": Later((outer, planner.whole, model.initial_state, stored)),
        "weights": Later({key: Later(entry) for key, entry in weights.items()}),
    }
    on_host = {
        id(part.program)
        for stage in itertools.chain(*stages.values())
        for part in stage.plan.parts
        if type(part.backend) is HostBackend
    }
    device = next((backend.description for backend in planner.backends()), None)
    recorder = Recorder(blocks, lambda thing: _substitute(thing, on_host) or cpu.substitute(thing, device, Given))
    number, chunks = recorder.record(root)
    header = {
        "kernel build": builds.identity(builds.kernel_folders()),
        "planning build": builds.identity(builds.planning_folders()),
        "processor": cpu.processor(device),
        "threads": cpu.budget_for(planner.options.threads).threads,
        "options": {name: getattr(planner.options, name) for name in SAVED_OPTIONS},
        "chunks": list(map(writer.add, chunks)),
        "root": number,
    }
    return release_mark() + dumps(header)


class _Made:
    """Is read as the result of a restorer."""

    def __init__(self, function: Any, arguments: Sequence[Any]) -> None:
        self.call: Call = function, arguments, None


def _shortcut(planner: Planner, stages: Sequence[Stage]) -> Later | None:
    """As `Model` has one for its latest plan."""
    specs = planner.graph.inputs
    if not stages or len(specs) != 1 or planner.graph.variable_count:
        return None
    stage = stages[0]
    routine = getattr(stage.plan.parts[0].executable, "routine", None) if stage.latest.is_one_call else None
    if routine is None or stage.latest.size_arrays:
        return None
    return Later((specs[0].name, shapes_of(specs, stage.planned)[0], specs[0].dtype, routine))


def _substitute(thing: Any, on_host: set[int]) -> Call | Given | None:
    match thing:
        case _Made():
            return thing.call
        case CompileOptions():
            return Given("options")
        case Remainder():
            left_out = "forms", "constants", "operations"
            fields = {name: value for name, value in vars(thing).items() if name not in left_out}
            return restoring.outer_remainder, (fields,), None
        case Program() if id(thing) not in on_host:
            return restoring.outer_program, (thing.inputs, thing.outputs), None
        case Constant():
            return restoring.constant, (thing.read(), thing.key), None
        case HostBackend():
            return restoring.host_backend, (), None
        case Part(backend=HostBackend()):
            return restoring.host_part, (thing.backend, thing.program, thing.options), None
    return None
