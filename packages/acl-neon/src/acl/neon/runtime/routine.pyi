from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np

from acl.core.types import Array
from acl.neon.lowering.memory_map import Buffers
from acl.neon.machine import Budget
from acl.neon.runtime.kernel import Kernel

@final
class Routine:
    workspaces: list[object]
    def __init__(self, kernels: Sequence[Kernel], sizes: Sequence[int], buffers: Buffers, budget: Budget) -> None: ...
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
