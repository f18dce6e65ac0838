from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np

from acl.core.types import Array
from acl.neon.lowering.memory_map import Buffers
from acl.neon.machine import Budget
from acl.neon.runtime.kernel import Kernel, Recorded

@final
class SizeTable(Recorded):
    def __init__(
        self, planned: tuple[int, ...], entries: Array, registers: Array, instructions: Array, free: Array
    ) -> None: ...

@final
class Routine:
    workspaces: list[object]
    def __init__(
        self, kernels: Sequence[Kernel], sizes: Sequence[int] | SizeTable, buffers: Buffers, budget: Budget
    ) -> None: ...
    @property
    def kernels(self) -> tuple[Kernel, ...]: ...
    @property
    def table(self) -> SizeTable: ...
    @property
    def buffers(self) -> Buffers: ...
    def arena_bytes(self, numbers: tuple[int, ...] | None = None) -> int: ...
    def run(
        self,
        inputs: Sequence[Array],
        numbers: tuple[int, ...] | None = None,
        timings: Array | None = None,
        provide: Callable[[int, tuple[int, ...], np.dtype[Any]], Array] | None = None,
    ) -> list[Array]: ...
    def close(self) -> None: ...

@final
class PreparedRun:
    def __new__(cls, routine: Routine, arrays: tuple[Array, ...]) -> PreparedRun: ...
    def __call__(self) -> None: ...
