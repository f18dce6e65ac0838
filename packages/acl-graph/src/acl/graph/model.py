"""A network that is ready to run."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from acl.core import LimitError, StateError, UnsupportedError

from . import planning

if TYPE_CHECKING:  # a compiled file may give its first result before any of these is imported
    from acl.core import Step
    from acl.core.types import Array, Shape

    from .graph import Graph, TensorSpec
    from .options import Options
    from .planning.plan import Data
    from .planning.planner import Planner
    from .planning.replay import Replay
    from .planning.stage import Binding
    from .sessions.session import Session
    from .sessions.variables import Variables

_ON_HOST = frozenset((np.ndarray, list, type(None)))


class Source:
    """What a graph was made from, in plain data that pickles. `loading.restore` knows each `kind`.

    `paths` are the files that it was read from.
    """

    def __init__(self, kind: str, content: Any, paths: Sequence[str] = ()) -> None:
        self.kind, self.content, self.paths = kind, content, paths

    def read(self) -> tuple[str, Any]:
        return self.kind, self.content

    def format(self) -> str:
        kind, content = self.read()
        return "Stream" if kind == "stream" else "TFLite" if content["bytes"][4:8] == b"TFL3" else "ONNX"


if TYPE_CHECKING:
    # The latest plan, where it is one call on one array: that input's name, shape and type, the call, and what keeps
    # the plan open for as long as a run holds this.
    Shortcut = tuple[str, Shape, np.dtype[Any], Callable[[Sequence[Array]], list[Array]], object]


class Model:
    """What `load` and `Stream.finalize` return. Any number of threads may run one model."""

    def __init__(
        self, graph: Graph, options: Options, source: Source | None = None, planner: Planner | None = None
    ) -> None:
        self.name = graph.name
        self.inputs: tuple[TensorSpec, ...] = graph.inputs[: len(graph.inputs) - graph.variable_count]
        self.outputs: tuple[TensorSpec, ...] = graph.outputs[: len(graph.outputs) - graph.variable_count]
        self._metadata = {key: value for key, value in graph.metadata.items() if key != "external_data"}
        self._read_labels: Callable[[], tuple[str, ...] | None] = functools.cache(graph.read_labels)
        self._options, self._source = options, source
        self._planner: Planner | None = planner or planning.planner.Planner(graph, options)
        self._stages: Sequence[Binding] = ()
        self._shortcut: Shortcut | None = None
        self._replay: Replay | None = None
        self._variables: Variables | None = None
        if graph.initial_state and graph.variable_count:
            from .sessions.variables import Variables

            self._variables = Variables(self._planner)
        shapes: list[Any] = [spec.shape for spec in graph.inputs]
        if all(shape is not None and None not in shape for shape in shapes):
            stage = self._planner.prepare(shapes)
            if stage is not None:
                self._remember([stage.latest])

    @property
    def labels(self) -> tuple[str, ...] | None:
        """The class names that came with the model, if any did."""
        return self._read_labels()

    @property
    def metadata(self) -> dict[str, Any]:
        """What the file says of itself, such as its `format`, `description` and `properties`. It is a new dict."""
        import copy

        return copy.deepcopy(self._metadata)

    @property
    def steps(self) -> list[Step]:
        """The latest plan. It is empty until the first run if the model leaves an input's shape free."""
        return [step for stage in self._stages for step in stage.steps]

    def run(self, inputs: Any = ()) -> list[Any]:
        """The outputs for one array, a dict of arrays by name, or a list of them in the order of `inputs`.

        They are new arrays, or `Tensor`s if any input is a `Tensor` on a device. A model with variables keeps them
        for its next run, so its runs take turns.
        """
        try:
            shortcut = self._shortcut
            if shortcut is not None:
                name, shape, dtype, run, _ = shortcut
                array = inputs.get(name) if type(inputs) is dict and len(inputs) == 1 else inputs
                if type(array) is np.ndarray and array.shape == shape and array.dtype == dtype:
                    flags = array.flags
                    if flags.c_contiguous and flags.aligned:
                        return run([array])
            replay, variables = self._replay, self._variables
            if replay is not None and (arrays := replay.accepted(inputs)) is not None:
                return replay.run(arrays) if variables is None else variables.run(arrays, replay.run, is_proven=True)
            given = planning.inputs.checked_inputs(inputs, self.inputs)
            return self._run(given) if variables is None else variables.run(given, self._run)
        except LimitError:
            raise
        except MemoryError as error:
            raise LimitError(f"there is not enough memory to run the model: {error}") from None

    def reset(self) -> None:
        """Give the model's variables the values that they had before its first run. Most models have none."""
        self._open_planner()
        if variables := self._variables:
            variables.reset()

    def session(self, carry: Mapping[str, str], initial: Mapping[str, Any] | None = None) -> Session:
        """Runs that feed outputs back to inputs, for caches and recurrent state.

        carry: by output name, the input that gets it in the next run.
        initial: by input name, the first run's state. By default it is zeros, with a growing axis empty.

        A session has its own copy of the model's variables.
        """
        from .sessions.session import Session

        variables = self._variables.initial if self._variables else ()
        return Session(self._open_planner, carry, {} if initial is None else initial, variables)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a compiled file, which `load` opens without importing, planning or packing.

        It holds the plans that runs have needed so far and, where sizes are free, those for some usual ones.
        """
        from .compiled.saving import Saved, save

        planner, source, state = self._open_planner(), self._source, self._variables.initial if self._variables else ()
        if source is None:
            raise UnsupportedError("only a model from load() or from a Stream can be saved")
        save(
            path,
            Saved(self.name, self.outputs, self.labels, self.metadata, state, source.read(), source.paths),
            planner,
        )

    def close(self) -> None:
        """Release the plans, with their threads and device memory, and the weights. A second call does nothing."""
        planner, self._planner = self._planner, None
        labels = self.labels
        self._shortcut, self._stages, self._source, self._read_labels = None, (), None, lambda: labels
        self._variables = self._replay = None
        if planner is not None:
            planner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _stored(self) -> tuple[str, Any, dict[str, Any]]:
        """What a pickle holds: the source's kind and content, and the options."""
        self._open_planner()
        if self._source is None:
            raise UnsupportedError("only a model from load() or from a Stream can be pickled")
        if not all(isinstance(device, int | str | None) for device in self._options.device.values()):
            raise UnsupportedError("a model on a caller's own queue or context cannot be pickled; name the device")
        return *self._source.read(), dict(vars(self._options))

    def _with_variables(self, inputs: Any) -> list[Data]:
        """All the inputs of the graph."""
        return planning.inputs.checked_inputs(inputs, self.inputs) + (
            self._variables.current if self._variables else []
        )

    def _state_output_shapes(self) -> None:
        """Takes them from the plan that was made at loading, if that is the only one."""
        is_fixed = all(spec.shape is not None and None not in spec.shape for spec in self.inputs)
        if is_fixed and self._stages and self._stages[0].is_last:
            from dataclasses import replace

            shapes = [value.shape for value in self._stages[0].plan.program.outputs]
            self.outputs = tuple(replace(spec, shape=shape, size_names=()) for spec, shape in zip(self.outputs, shapes))

    def __repr__(self) -> str:
        inputs = ", ".join(f"{spec.name!r}: {spec.dtype} {spec.shape}" for spec in self.inputs)
        return f"<{'closed ' if self._planner is None else ''}Model {self.name!r} of {inputs or 'no inputs'}>"

    def _run(self, inputs: list[Data]) -> list[Any]:
        on_device, part = not _ON_HOST.issuperset(map(type, inputs)), planning.plan.Part
        execute, latest = part.run_on_device if on_device else part.run, self._stages
        if latest and latest[0].is_one_call and not latest[0].numbers:  # the only plan that there can be
            outputs, stages = list(execute(latest[0].parts[0], inputs)), list(latest)
        else:
            outputs, stages = self._open_planner().run(inputs, execute)
        if stages != latest:
            self._remember(stages)
        elif (
            self._replay is None and not on_device and stages[0].is_one_program and self._may_replay(stages[0], outputs)
        ):
            self._replay = planning.replay.Replay(
                stages[0], self.inputs, inputs[: len(self.inputs)], range(len(self.inputs))
            )
            self._stay_closed()
        if not on_device:
            return outputs
        from acl.core import Tensor

        from .graph import held_quantization

        return [
            Tensor(data, quantization=held_quantization(spec)) if type(data) is np.ndarray else data
            for data, spec in zip(outputs, self._open_planner().graph.outputs)
        ]

    def _may_replay(self, binding: Binding, outputs: list[Any]) -> bool:
        """Variables must not decide the plan, and must come back as their file fixes them."""
        count, variables = len(self.inputs), self._variables
        states = zip(variables.specs if variables else (), outputs[len(self.outputs) :])
        return all(position < count for position in binding.deciding_inputs) and all(
            (spec.shape, spec.dtype) == (state.shape, state.dtype) for spec, state in states
        )

    def _remember(self, stages: list[Binding]) -> None:
        first, shortcut = stages[0], None
        if first.is_one_call and len(self.inputs) == 1 and not first.size_arrays and not self._variables:
            [spec], run = self.inputs, first.parts[0].executable.run
            shortcut = spec.name, planning.free_axes.shapes_of(self.inputs, first.numbers)[0], spec.dtype, run, first
        self._stages, self._shortcut, self._replay = stages, shortcut, None
        self._stay_closed()

    def _stay_closed(self) -> None:
        if self._planner is None:  # closed by another thread during this run
            self.close()

    def _open_planner(self) -> Planner:
        planner = self._planner
        if planner is None:
            raise StateError("this model is closed")
        return planner
