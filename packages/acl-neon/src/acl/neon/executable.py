"""A program that is ready to run on the CPU."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from acl.core import Executable, Program, Tensor
from acl.core.sizes import Numbers
from acl.core.types import Array, Shape

from .runtime.routine import PreparedRun

if TYPE_CHECKING:
    from .lowering.schedule import Schedule


class NeonExecutable(Executable):
    def __init__(self, program: Program, scheduled: Schedule, prefixes: dict[int, int]) -> None:
        super().__init__(program)
        self.routine, self.kept, self._kernel_counts = scheduled.routine, scheduled.kept, scheduled.kernel_counts
        self._output_infos = [value.info for value in program.outputs]
        self._prefixes = prefixes
        self._numbers: Numbers | None = None
        self.steps = scheduled.steps

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "kept": []}  # a compiled file lists its packed weights apart

    @property
    def arena_bytes(self) -> int:  # type: ignore[override]
        return self.routine.arena_bytes(self._numbers)

    def at(self, numbers: Numbers) -> Executable:
        bound = object.__new__(NeonExecutable)
        vars(bound).update(vars(self), _numbers=numbers)
        return bound

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        return self.routine.run(inputs, self._numbers)

    def run_appending(self, inputs: Sequence[Array], grow: Callable[[int, Shape], Array | None]) -> list[Array]:
        def provide(position: int, shape: Shape, dtype: np.dtype[Any]) -> Array:
            grown = grow(self._prefixes[position], shape) if position in self._prefixes else None
            return np.empty(shape, dtype) if grown is None else grown

        return self.routine.run(inputs, self._numbers, None, provide)

    def profile(self, inputs: Sequence[Array]) -> list[float]:
        cuts = [0, *itertools.accumulate(self._kernel_counts)]
        timings = np.zeros(cuts[-1] + 1)
        self.routine.run(inputs, self._numbers, timings)
        return [float(timings[start:end].sum()) for start, end in itertools.pairwise(cuts)]

    def bind(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[[], object]:
        tensors = (*inputs, *outputs)
        if any(tensor.storage is not None for tensor in tensors):
            return super().bind(inputs, outputs)
        arrays = [tensor.numpy() for tensor in tensors]
        usable = all(
            array.dtype == info.dtype and array.flags.c_contiguous and array.flags.aligned
            for array, info in zip(arrays, (*self.input_infos, *self._output_infos))
        )
        apart = all(
            array.flags.writeable and not any(np.may_share_memory(array, other) for other in arrays[:position])
            for position, array in enumerate(arrays)
            if position >= len(inputs)
        )
        return PreparedRun(self.routine, tuple(arrays)) if usable and apart else super().bind(inputs, outputs)

    def close(self) -> None:
        self.routine.close()
