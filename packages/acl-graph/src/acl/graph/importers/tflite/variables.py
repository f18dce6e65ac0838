"""State that lasts between runs: resource variables, and the variable tensors of recurrent layers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl.core import ProgramBuilder, Value

from ...graph import Operation, TensorSpec
from ..emitter import Emitter, translating
from .records import TensorRecord


def numbered_name(name: str, number: int) -> str:
    """Two variables may have one name in the file."""
    return f"{name} (variable {number})"


def own_name(numbered: str) -> str:
    return numbered.rpartition(" (variable ")[0]


class Variable:
    """`name` is that of its value where a graph starts. The file tells its type only through the tensors it holds."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.first_value: Value | None = None  # None for zeros
        self._tensors: list[TensorRecord] = []

    def holds(self, tensor: TensorRecord) -> TensorRecord:
        """Notes one of its values, and returns the one that sets its type."""
        self._tensors.append(tensor)
        return self._tensors[0]

    @property
    def spec(self) -> TensorSpec:
        first = self._tensors[0]
        assert first.data_type is not None
        # Converters leave a shape empty where they do not know it.
        shapes = {tensor.free_shape for tensor in self._tensors if tensor.signature or tensor.data} or {()}
        shape = (*shapes.pop(), *[2] * first.is_complex) if len(shapes) == 1 else None
        return TensorSpec(self.name, shape, first.data_type.dtype, first.quantization)

    def started(self) -> Operation:
        return Operation(self.name, "FILL", (), (self.name,), self._fill)

    def _fill(self, builder: ProgramBuilder, _: Sequence[Value | None]) -> list[Value]:
        emit, first = Emitter(builder, ()), self._tensors[0]
        assert first.data_type is not None
        shape = [1 if size is None else size for size in self.spec.shape or ()]
        with translating():
            value = self.first_value or builder.constant(np.float32(0))
            return [emit.broadcast(emit.cast(value, first.data_type, first.quantization), shape)]
