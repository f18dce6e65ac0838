"""A network as its author wrote it, before its input shapes are known."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acl.core import DataType, ProgramBuilder, QuantizationInfo, TensorInfo, Value
from acl.core.ir.builder import constant_value
from acl.core.sizes import is_free
from acl.core.types import Array


@dataclass(frozen=True)
class TensorSpec:
    """A model's input or output. A free dimension is None, and so is the whole shape where the file gives no rank.

    `size_names` has the file's name for each free dimension, and None for the others. It is empty if none has one.
    """

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]
    quantization: QuantizationInfo | None = None
    size_names: tuple[str | None, ...] = field(default=(), compare=False)


@dataclass(frozen=True, eq=False)
class SizeValue(Value):
    """A small tensor of free sizes, such as a shape. An F32 element is held as its bits.

    Where a node reads one, it becomes an input of the program.
    """

    elements: tuple[int, ...] = ()


def size_value(name: str, info: TensorInfo, elements: Sequence[int]) -> Value:
    """A constant, unless an element is free."""
    if is_free(elements):
        return SizeValue(name, info, None, tuple(elements))
    return constant_value(as_array(elements, info), name=name)


def as_numbers(array: Array) -> tuple[int, ...]:
    return tuple((array.view(np.int32) if array.dtype == np.float32 else array).ravel().tolist())


def as_array(numbers: Sequence[int], info: TensorInfo) -> Array:
    stored = np.int32 if info.data_type is DataType.F32 else info.dtype
    return np.array(numbers, stored).view(info.dtype).reshape(info.shape)


class ValueNeeded(Exception):
    """Lowering cannot go on without the data of `value`, which only a run can give."""

    def __init__(self, value: Value) -> None:
        self.value = value


def known(value: Value) -> Array:
    """The data of a tensor that decides a shape or an attribute. Planning fetches it if it is not constant."""
    if isinstance(value, SizeValue):
        return as_array(list(map(int, value.elements)), value.info)
    if value.constant is None:
        raise ValueNeeded(value)
    return value.read()


def elements_of(value: Value) -> tuple[int, ...]:
    """As `known`, but free sizes stay free."""
    return value.elements if isinstance(value, SizeValue) else as_numbers(known(value))


@dataclass(frozen=True)
class Operation:
    """One node of a file or layer of a stream. Tensors are named, and have the author's own layout.

    `lower(builder, inputs)` adds core operators and returns a value for each output. Shapes may hold free sizes. An
    empty name stands for an input (None) or output that is left out. It is called again for each new plan.
    """

    name: str
    kind: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    lower: Callable[[ProgramBuilder, Sequence[Value | None]], Sequence[Value]]
    target: str | None = None


@dataclass(frozen=True)
class Graph:
    """What an importer or a stream produces. Every operation comes after those that write its inputs."""

    name: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    constants: Mapping[str, Value]
    operations: tuple[Operation, ...]
    read_labels: Callable[[], tuple[str, ...] | None] = lambda: None  # class names that came with the file
    metadata: Mapping[str, Any] = field(default_factory=dict)
