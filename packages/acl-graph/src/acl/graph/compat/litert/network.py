"""One subgraph of a TFLite file as acl runs it: its `Model`, its variables, and a second model for inner tensors."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acl.core import QuantizationInfo
from acl.core.sizes import Template
from acl.core.types import Array, Shape

from ...importers.tflite.importer import OPTION_TABLES
from ...importers.tflite.reader import read_file
from ...importers.tflite.records import FileRecord
from ...importers.tflite.variables import own_name
from ...loading import load
from ...model import Model
from ...planning.inputs import fits

_FEW_INNER_TENSORS = 4  # a caller who asks for more is taken to want them all


class Network:
    """`signature` leads to the subgraph, and is None for the first. Tensors are named by their indices.

    `model` is that subgraph, if it is loaded already.
    """

    def __init__(
        self, source: bytes, signature: str | None, options: Mapping[str, Any], model: Model | None = None
    ) -> None:
        self._source, self._signature, self._options = source, signature, options
        self._patterns: dict[str, list[int | None]] | None = None  # where sizes that the file fixes have been freed
        self._inner: tuple[list[int], Model] | None = None
        self.model = model or self._load()

    @functools.cached_property
    def file(self) -> FileRecord:
        return read_file(self._source, OPTION_TABLES, self._signature)

    @functools.cached_property
    def computed(self) -> list[int]:
        """The tensors that operators write."""
        main = self.file.main
        written = {tensor.name for operator in main.operators for tensor in operator.outputs if not tensor.is_handle}
        return [index for index, tensor in enumerate(main.tensors) if tensor.name in written]

    @functools.cached_property
    def variable_tensors(self) -> dict[int, int]:
        """For each tensor in which a recurrent layer keeps its state, its place in `state`."""
        specs = self.model._variables.specs if self.model._variables else ()
        places = {own_name(spec.name): place for place, spec in enumerate(specs)}
        tensors = enumerate(self.file.main.tensors) if places else ()
        return {index: places[each.name] for index, each in tensors if each.is_variable and each.name in places}

    @property
    def state(self) -> list[Array]:
        """The arrays are never written, so this stays as it is through later runs."""
        return self.model._variables.current if self.model._variables else []

    def variable_tensor(self, index: int) -> Array:
        """As the file types it. acl holds a scaled int16 tensor as the real values."""
        held, scaling = self.state[self.variable_tensors[index]], self._int16_scaling(index)
        return held if scaling is None else scaling.quantize(held, np.int16)

    def set_variable_tensor(self, index: int, array: Array) -> None:
        scaling = self._int16_scaling(index)
        self._change_state({self.variable_tensors[index]: array if scaling is None else scaling.dequantize(array)})

    def reset_variable_tensors(self) -> None:
        if variables := self.model._variables:
            self._change_state({place: variables.initial[place] for place in self.variable_tensors.values()})

    def resource_variables(self) -> set[tuple[bytes, bytes]]:
        operators = (operator for subgraph in self.file.subgraphs.values() for operator in subgraph.operators)
        return {(op.options["Container"], op.options["SharedName"]) for op in operators if op.kind == "VAR_HANDLE"}

    def resize(self, shapes: Sequence[Shape]) -> None:
        """Plans for inputs of `shapes`. A size that the file fixes is freed, so that it costs one load at most."""
        specs = self.model.inputs
        if not all(fits(shape, spec.shape or ()) for shape, spec in zip(shapes, specs)):
            patterns = {spec.name: _loosened(spec.shape or (), shape) for spec, shape in zip(specs, shapes)}
            model = load(self._source, signature=self._signature, shapes=patterns, **self._options)
            _set_state(model, self.state)
            self.model, self._patterns, self._inner = model, patterns, None
        self._planned(self.model, shapes)

    def output_shapes(self, shapes: Sequence[Shape]) -> list[Shape] | None:
        """None if they depend on data."""
        return self._output_shapes(self.model, shapes)

    def inner_shapes(self, shapes: Sequence[Shape]) -> dict[int, Shape]:
        indices, model = self._model_for(self.computed)
        return dict(zip(indices, self._output_shapes(model, shapes) or ()))

    def inner_tensors(self, index: int, inputs: list[Array], state: list[Array]) -> dict[int, Array]:
        """Repeats a run, for this tensor and those that were asked for before it."""
        indices, model = self._model_for([index])
        _set_state(model, state)
        return dict(zip(indices, model.run(inputs)))

    def constant(self, index: int) -> Array | None:
        """None for any other tensor, and for one that is stored sparse or in less than a byte for each element."""
        tensor = self.file.main.tensors[index]
        dtype = getattr(np, tensor.type_name.lower().replace("bool", "bool_"), None)
        if tensor.data is None or tensor.sparsity or dtype is None:
            return None
        return np.frombuffer(tensor.data, dtype, int(np.prod(tensor.shape))).reshape(tensor.shape)

    def _int16_scaling(self, index: int) -> QuantizationInfo | None:
        tensor = self.file.main.tensors[index]
        return tensor.wide_quantization if tensor.is_scaled_int16 else None

    def _change_state(self, by_place: Mapping[int, Array]) -> None:
        _set_state(self.model, [by_place.get(place, array) for place, array in enumerate(self.state)])

    def _model_for(self, wanted: Sequence[int]) -> tuple[list[int], Model]:
        known = self._inner[0] if self._inner else []
        if self._inner is None or not set(wanted).issubset(known):
            indices = sorted({*known, *wanted})
            indices = self.computed if len(indices) > _FEW_INNER_TENSORS else indices
            self._inner = indices, self._load([self.file.main.tensors[index].name for index in indices])
        return self._inner

    def _load(self, outputs: Sequence[str] | None = None) -> Model:
        return load(self._source, signature=self._signature, shapes=self._patterns, outputs=outputs, **self._options)

    def _planned(self, model: Model, shapes: Sequence[Shape]) -> Any:
        return model._open_planner().prepare([*shapes, *(array.shape for array in self.state)])

    def _output_shapes(self, model: Model, shapes: Sequence[Shape]) -> list[Shape] | None:
        stage = self._planned(model, shapes)
        if stage is None or not stage.latest.is_last:
            return None
        planned: list[Shape] = Template([value.shape for value in stage.plan.program.outputs]).at(stage.latest.numbers)
        return planned[: len(model.outputs)]


def _loosened(pattern: Sequence[int | None], shape: Shape) -> list[int | None]:
    if len(pattern) != len(shape):
        return list(shape)  # which `load` refuses
    return [size if size == stated else None for stated, size in zip(pattern, shape)]


def _set_state(model: Model, state: Sequence[Array]) -> None:
    if model._variables:
        model._variables.reset(state)
