"""What the lowering of each operator is given, and what it returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from acl.core import CompileOptions, Value
from acl.core.types import Array, Shape

from ..kernels.copy import Copy
from ..kernels.link import Link
from ..machine import Budget
from ..runtime.allocation import Slabs
from ..runtime.image import Operands
from ..runtime.kernel import Kernel
from ..ukernels.table import InstructionSet
from .location import Location, View
from .memory_map import MemoryMap

T = TypeVar("T")
Axis = tuple[int, int, int, int, int]  # of a sliding window: kernel, stride, padding before and after, dilation


@dataclass(frozen=True)
class Linked:
    """A node as a link, which runs alone or in a chain with its neighbours."""

    name: str
    link: Link


@dataclass(frozen=True)
class Finished:
    """A node as kernels. There are none where its result is already in place."""

    name: str
    kernels: list[Kernel]


@dataclass(frozen=True, eq=False)
class Context:
    isa: InstructionSet
    budget: Budget
    options: CompileOptions
    memory: MemoryMap
    slabs: Slabs = field(default_factory=Slabs)
    rings: dict[Value, Location] = field(default_factory=dict)  # those of the chain that is being lowered
    preparations: list[Kernel] = field(default_factory=list)  # what must run before it, in the same step

    def place(self, value: Value) -> Location:
        return self.rings.get(value) or self.memory.location(value)

    def view(self, value: Value, shape: Shape | None = None) -> View:
        """`value` as kernels take it, broadcast to `shape` if there is one."""
        return self.memory.view(self.place(value) if shape is None else self.place(value).broadcast(shape))

    def repeated(self, number: Value, shape: Shape) -> View:
        """The one element of `number` at each place of `shape`."""
        return self.memory.view(self.place(number).reshaped(()).broadcast(shape))

    def lines(self, value: Value, axes: Sequence[int]) -> Location:
        """`value` as (all before the adjacent `axes`, all after them, all along them)."""
        shape, first, end = value.shape, min(axes), max(axes) + 1
        merged = math.prod(shape[:first]), math.prod(shape[first:end]), math.prod(shape[end:])
        return self.place(value).reshaped(merged).transposed((0, 2, 1))

    def copy(self, source: Location, target: Location) -> Kernel:
        return Copy(self.isa, self.memory.view(source), self.memory.view(target))

    def operands(self, places: Sequence[Location], window: Sequence[Axis] = ()) -> Operands:
        """`places` are the source, the target and, if there is one, the second source."""
        source, target, *second = map(self.memory.view, places)
        slot = self.memory.add_sizes(size for axis in window for size in axis) if window else -1
        return Operands(self.isa, source, target, second[0] if second else None, slot)

    def packed(self, weights: Value, form: Hashable, pack: Callable[[Array], T]) -> T:
        """`form` must tell apart all else that `pack` depends on. Thread counts too: a compiled file keeps entries."""
        assert weights.constant is not None
        entry = self.options.weights.get(weights.constant, (self.isa.name, weights.info, form), pack)
        self.memory.kept.append(entry)
        return entry
