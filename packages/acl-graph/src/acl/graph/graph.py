"""A network as its author wrote it, before its input shapes are known."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acl.core import ProgramBuilder, QuantizationInfo, Value
from acl.core.types import Array


@dataclass(frozen=True)
class TensorSpec:
    """A model's input or output. A free dimension is None, and so is the whole shape where the file gives no rank."""

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]
    quantization: QuantizationInfo | None = None


class ValueNeeded(Exception):
    """Lowering cannot go on without the data of `value`, which only a run can give."""

    def __init__(self, value: Value) -> None:
        self.value = value


def known(value: Value) -> Array:
    """The data of a tensor that decides a shape or an attribute. Planning fetches it if it is not constant."""
    if value.constant is None:
        raise ValueNeeded(value)
    return value.read()


@dataclass(frozen=True)
class Operation:
    """One node of a file or layer of a stream. Tensors are named, and have the author's own layout.

    `lower(builder, inputs)` adds core operators for concrete input shapes and returns a value for each output. An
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
