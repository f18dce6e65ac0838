"""What can be said of a file that may not load."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from acl.core import TensorInfo
from acl.core.types import Shape

from .graph import Graph


class Port(NamedTuple):
    """As a `TensorSpec`, but of any type."""

    name: str
    shape: tuple[int | None, ...] | None
    type_name: str
    size_names: tuple[str | None, ...] = ()


class Outline(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    operators: Mapping[str, int]  # how many there are of each kind
    unsupported: Mapping[str, tuple[str, ...]]  # by each thing that acl lacks, the nodes or tensors that need it
    graph: Graph | None = None  # without the operations and tensors that are listed there
    infer: Callable[[Mapping[str, Shape]], Mapping[str, TensorInfo]] = (
        lambda shapes: {}
    )  # what the file says of tensors
