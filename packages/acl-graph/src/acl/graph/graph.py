"""A network as its author wrote it, before its input shapes are known."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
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
    `is_sequence` means a list of such tensors, and `is_optional` that None may take its place.
    """

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]
    quantization: QuantizationInfo | None = None
    size_names: tuple[str | None, ...] = field(default=(), compare=False)
    is_sequence: bool = field(default=False, repr=False)
    is_optional: bool = field(default=False, repr=False)


def is_tensor(spec: TensorSpec) -> bool:
    return not (spec.is_sequence or spec.is_optional)


def held_quantization(spec: TensorSpec) -> QuantizationInfo | None:
    """Only an 8-bit tensor carries one. A 16-bit tensor is plain integers, and its spec informs the user."""
    return spec.quantization if spec.dtype.itemsize == 1 else None


@dataclass(frozen=True, eq=False)
class Container(Value):
    """Stands for a sequence, or for an optional value that is empty. Only the host holds one; `info` means nothing."""

    is_empty_optional: bool = False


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


class NumbersNeeded(Exception):
    """A back end that does not plan ahead has just been opened, so the program must be made again."""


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


Lower = Callable[[ProgramBuilder, Sequence[Value | None]], Sequence[Value]]
RunBody = Callable[[list[Any]], list[Any]]


@dataclass(frozen=True)
class Call:
    """Planning puts the body's operations in its place. A function may make the body from the inputs' types."""

    body: Graph | Callable[[Sequence[Value | None]], Graph]


@dataclass(frozen=True)
class HostStep:
    """What Python does between compiled programs: a loop, a choice, or the keeping of a sequence.

    `run(inputs, bodies)` gives the outputs, and changes no input. Each is a contiguous array, a `Tensor`, a list of
    arrays or None. The operation's last `shared` inputs do not reach it: they are the last inputs of each body, and
    stay constants there if they are constants.
    """

    run: Callable[[list[Any], Sequence[RunBody]], Sequence[Any]]
    bodies: tuple[Graph, ...] = ()
    shared: int = 0
    quantizations: tuple[QuantizationInfo | None, ...] = ()  # of the first outputs


class Choice(HostStep):
    """Runs the first body if its first input is true, and else the second. It is a call where planning knows which."""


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
    lower: Lower | Call | HostStep
    target: str | None = None
    takes_containers: bool = False

    @property
    def bodies(self) -> tuple[Graph, ...]:
        if isinstance(self.lower, Call) and isinstance(self.lower.body, Graph):
            return (self.lower.body,)
        return self.lower.bodies if isinstance(self.lower, HostStep) else ()


@dataclass(frozen=True)
class Graph:
    """What an importer or a stream produces. Every operation comes after those that write its inputs.

    A body of an operation is a graph too. It has its own names, and takes inputs of any type and shape.

    A model with variables has an `initial_state`: a graph without inputs, which gives each one's first value. As many
    of the last inputs and of the last outputs are the variables before and after a run.
    """

    name: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    constants: Mapping[str, Value]
    operations: tuple[Operation, ...]
    read_labels: Callable[[], tuple[str, ...] | None] = lambda: None  # class names that came with the file
    metadata: Mapping[str, Any] = field(default_factory=dict)
    initial_state: Graph | None = None

    @property
    def variable_count(self) -> int:
        return len(self.initial_state.outputs) if self.initial_state else 0

    @functools.cached_property
    def nesting(self) -> int:
        return max((1 + body.nesting for operation in self.operations for body in operation.bodies), default=0)

    @functools.cached_property
    def operation_count(self) -> int:
        """With those of a body, for each use of it."""
        return sum(1 + sum(body.operation_count for body in operation.bodies) for operation in self.operations)

    def all_operations(self) -> Iterator[Operation]:
        for operation in self.operations:
            yield operation
            for body in operation.bodies:
                yield from body.all_operations()
