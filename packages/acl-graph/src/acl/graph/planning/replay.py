"""A way past the checks and the search for a plan, for inputs like those of the run before."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from acl.core.types import Array

from ..graph import TensorSpec
from .stage import Binding


class Replay:
    """`binding` is a whole run's one program, and `arrays` are the caller's inputs for which it has just held.

    `places` are theirs among the graph's inputs. The others are state, which must keep its shapes and decide nothing.
    """

    def __init__(
        self, binding: Binding, specs: Sequence[TensorSpec], arrays: Sequence[Any], places: Sequence[int]
    ) -> None:
        self._binding = binding  # keeps the plan open for as long as a run holds this
        self._names = [spec.name for spec in specs]
        self._forms = [(array.shape, array.dtype) for array in arrays]
        self._deciding = [(index, arrays[index].tobytes()) for index in map(places.index, binding.deciding_inputs)]
        self._run, self._size_arrays = binding.parts[0].executable.run, binding.size_arrays

    def accepted(self, inputs: Any) -> list[Array] | None:
        """The arrays in order, if the binding holds for them and kernels can read them as they are."""
        kind = type(inputs)
        arrays = list(map(inputs.get, self._names)) if kind is dict else list(inputs) if kind is list else [inputs]
        if len(arrays) != len(self._forms) or (kind is dict and len(inputs) != len(arrays)):
            return None
        for array, (shape, dtype) in zip(arrays, self._forms):
            if type(array) is not np.ndarray or array.shape != shape or array.dtype != dtype:
                return None
            flags = array.flags
            if not (flags.c_contiguous and flags.aligned):
                return None
        for position, data in self._deciding:
            if arrays[position].tobytes() != data:
                return None
        return arrays

    def run(self, arrays: list[Any]) -> list[Array]:
        """On all the graph's inputs."""
        return self._run(arrays + self._size_arrays)
