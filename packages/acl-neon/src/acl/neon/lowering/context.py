"""What the lowering of each operator is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from acl.core import CompileOptions, Value
from acl.core.types import Array

from ..kernels.chain import Stage
from ..runtime.allocation import Slabs
from ..runtime.image import Image
from ..runtime.kernel import Kernel
from ..ukernels.table import InstructionSet
from .location import element_bytes, spread_strides
from .storage import Storage

T = TypeVar("T")

# Below this a tile is not worth moving its data to another core.
_LEAST_TILE_CYCLES = 5_000
_TILES_PER_THREAD = 10


@dataclass(frozen=True)
class Staged:
    """A node as a stage, which the schedule cuts into tiles or joins to its neighbours."""

    name: str
    stage: Stage
    cycles: float  # a rough estimate, which only decides how finely the work is shared
    granule: int = 1  # rows that belong together
    least_band: int = 1  # rows below which the stage would rather be split by channels


@dataclass(frozen=True)
class Finished:
    """A node as kernels. There are none where its result is already in place."""

    name: str
    kernels: list[Kernel]


@dataclass(frozen=True, eq=False)
class Context:
    isa: InstructionSet
    threads: int
    options: CompileOptions
    storage: Storage
    slabs: Slabs = field(default_factory=Slabs)
    rings: dict[Value, Image] = field(default_factory=dict)  # those of the chain that is being lowered
    kept: list[object] = field(default_factory=list)  # cache entries that the plan must keep alive

    def image(self, value: Value) -> Image:
        return self.rings.get(value) or self.storage.location(value).image()

    def add_ring(self, value: Value) -> None:
        size = element_bytes(value.info)
        self.rings[value] = Image(None, 0, value.shape, spread_strides(value.shape, size), size)

    def packed(self, weights: Value, form: Hashable, pack: Callable[[Array], T]) -> T:
        assert weights.constant is not None
        entry = self.options.weights.get(weights.constant, (self.isa.name, weights.info, form), pack)
        self.kept.append(entry)
        return entry

    def sized(self, kernel: Kernel, cycles: float) -> Kernel:
        """`kernel`, marked to stay on one thread if it is tiny."""
        kernel.shared = kernel.tiles > 1 and self.tiles_for(cycles) > 1
        return kernel

    def tiles_for(self, cycles: float) -> int:
        """How many tiles work of this size should have: one, or the same number for each thread."""
        tiles = int(min(cycles / _LEAST_TILE_CYCLES, self.threads * _TILES_PER_THREAD))
        return 1 if self.threads == 1 or tiles < 2 else tiles - tiles % self.threads or tiles
