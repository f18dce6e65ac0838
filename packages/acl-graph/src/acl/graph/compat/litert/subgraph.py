"""A subgraph's tensors by index, with LiteRT's life cycle: resize, allocate, set, invoke, get."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acl.core import AclError
from acl.core.types import Array, Shape

from ...importers.tflite.fields import View
from ...planning.inputs import fits
from .details import tensor_details
from .network import Network


class Subgraph:
    """As in LiteRT, a wrong tensor or value is a ValueError, and a model that cannot run a RuntimeError."""

    def __init__(self, table: View, open_network: Callable[[], Network]) -> None:
        self._table, self._open_network = table, open_network
        self.tensor_count = table.length("Tensors")
        self.inputs: list[int] = table["Inputs"].tolist()
        self.outputs: list[int] = table["Outputs"].tolist()
        self._stated: dict[int, Shape] = {index: self._stated_shape(index) for index in self.inputs}
        self._shapes: dict[int, Shape] = dict(self._stated)  # of the inputs
        self._patterns = {index: self._pattern(index) for index in self.inputs}
        self._network: Network | None = None  # None until the tensors are allocated for those shapes
        self._arrays: dict[int, Array] = {}  # the inputs, and the outputs once they exist
        self._lent: set[int] = set()  # those that the caller may hold a view of, and which so must stay where they are
        self._last_run: tuple[list[Array], list[Array]] | None = None  # its inputs, and the state before it
        self._inner: dict[int, Array] = {}

    def details(self, index: int) -> dict[str, Any]:
        return tensor_details(self._table, index, self._shape_of(index))

    def all_details(self) -> list[dict[str, Any]]:
        is_resized = self._shapes != self._stated
        inner = self._network.inner_shapes(self._input_shapes()) if self._network and is_resized else {}
        return [tensor_details(self._table, at, inner.get(at) or self._shape_of(at)) for at in range(self.tensor_count)]

    def resize(self, index: int, sizes: Sequence[int] | Array, strict: bool) -> None:
        index, shape = self._valid(index), tuple(map(int, sizes))
        # Programs resize outputs too, whose shapes follow from the inputs anyway.
        if self._shapes.get(index, shape) == shape:
            return
        if any(size < 0 for size in shape):
            raise ValueError(f"tensor {index} cannot take the shape {shape}, which has a negative size")
        if strict and not fits(shape, self._patterns[index]):
            raise RuntimeError(f"a strict resize to {shape} changes a fixed size of {self._patterns[index]}")
        self._shapes[index], self._network = shape, None

    def allocate(self) -> None:
        if self._network:
            return
        try:
            network = self._open_network()
            network.resize(self._input_shapes())
            network.reset_variable_tensors()
        except AclError as error:
            raise RuntimeError(str(error)) from error
        specs = zip(self.inputs, network.model.inputs)
        self._arrays = {index: np.zeros(self._shapes[index], spec.dtype) for index, spec in specs}
        self._network, self._lent, self._last_run, self._inner = network, set(), None, {}

    def set(self, index: int, value: Any) -> None:
        held, array = self._arrays.get(index) if self._network else None, np.asarray(value)
        if held is None:
            held = self._changeable(index)
        if array.shape != held.shape or (array.dtype != held.dtype and array.dtype.name != held.dtype.name):
            name = tensor_details(self._table, index)["name"]
            raise ValueError(
                f"Cannot set tensor: tensor {index} ({name}) takes {held.dtype} of shape {held.shape}, "
                f"but got {array.dtype} of shape {array.shape}"
            )
        if index in self._lent:
            np.copyto(held, array)
        elif index in self._arrays:
            self._arrays[index] = np.array(array, held.dtype, order="C")  # the last run keeps the old one
        else:
            self._allocated().set_variable_tensor(index, np.array(array, held.dtype, order="C"))

    def get(self, index: int) -> Array:
        held = self._arrays.get(index) if self._network else None
        return (self._find(index) if held is None else held).copy()

    def view(self, index: int) -> Array:
        """Writing to it changes an input or an output. That of any other tensor is read-only."""
        if index not in self._lent or not self._network:
            array = self._find(index)
            if index not in self._arrays:
                array = array.view()
                array.flags.writeable = False
                return array
            self._arrays[index] = array.copy()
            self._lent.add(index)
        return self._arrays[index].view()

    def invoke(self) -> None:
        network, arrays, lent = self._network, self._arrays, self._lent
        if network is None:
            raise RuntimeError("Invoke called on model that is not ready: call allocate_tensors() first")
        inputs = [arrays[index].copy() if index in lent else arrays[index] for index in self.inputs]
        before = inputs, network.state
        try:
            results = network.model.run(inputs[0] if len(inputs) == 1 else inputs)
        except AclError as error:
            raise RuntimeError(str(error)) from error
        self._last_run, self._inner = before, {}
        for index, result in zip(self.outputs, results):
            if index in lent and arrays[index].shape == result.shape:
                np.copyto(arrays[index], result)
            else:
                arrays[index] = result

    def reset_variables(self) -> None:
        if self._network:
            self._network.reset_variable_tensors()

    def _find(self, index: int) -> Array:
        index = self._valid(index)
        if index not in self._shapes and index not in self.outputs:
            try:
                if (constant := self._open_network().constant(index)) is not None:
                    return constant
                return self._inner_tensor(index)
            except AclError as error:
                raise ValueError(f"tensor {index} cannot be read: {error}") from error
        network = self._allocated()
        if index not in self._arrays:
            dtype = network.model.outputs[self.outputs.index(index)].dtype
            self._arrays[index] = np.zeros(self.details(index)["shape"], dtype)
        return self._arrays[index]

    def _inner_tensor(self, index: int) -> Array:
        network = self._allocated()
        if index in network.variable_tensors:
            return network.variable_tensor(index)
        if index not in network.computed:
            raise ValueError(f"tensor {index} is unused, a handle, or a packed or sparse constant, and cannot be read")
        if self._last_run is None:
            raise ValueError(f"tensor {index} has no value yet: call invoke() first")
        if index not in self._inner:
            self._inner = network.inner_tensors(index, *self._last_run)
        return self._inner[index]

    def _changeable(self, index: int) -> Array:
        index = self._valid(index)
        if index not in self._allocated().variable_tensors and index not in self.outputs:
            raise ValueError(f"Cannot set tensor: tensor {index} is no input, output or variable")
        return self._find(index)

    def _shape_of(self, index: int) -> Shape | None:
        """None where only the file tells."""
        if index in self._shapes:
            return self._shapes[index]
        if not self._network or index not in self.outputs:
            return None
        if index in self._arrays:
            return self._arrays[index].shape
        shapes = self._network.output_shapes(self._input_shapes())
        return None if shapes is None else shapes[self.outputs.index(index)]

    def _input_shapes(self) -> list[Shape]:
        return [self._shapes[index] for index in self.inputs]

    def _stated_shape(self, index: int) -> Shape:
        return tuple(self._table.item("Tensors", self._valid(index))["Shape"].tolist())

    def _pattern(self, index: int) -> list[int | None]:
        sizes = tensor_details(self._table, index)["shape_signature"].tolist()
        return [None if size == -1 else size for size in sizes]

    def _allocated(self) -> Network:
        if self._network is None:
            raise ValueError("the tensors are unallocated: call allocate_tensors() first")
        return self._network

    def _valid(self, index: int) -> int:
        if not 0 <= operator.index(index) < self.tensor_count:
            raise ValueError(f"Invalid tensor index {index}: the subgraph has {self.tensor_count} tensors")
        return operator.index(index)
