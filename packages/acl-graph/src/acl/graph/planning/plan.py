"""A program, compiled for the back ends that placement chose."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from acl.core import Backend, CompileOptions, Executable, Program, Tensor, Value
from acl.core.sizes import Numbers
from acl.core.tensor import conform
from acl.core.types import Array

Data = Array | Tensor  # a Tensor is on a device

# Runs one part of a plan. Profiling and comparing pass their own.
Execute = Callable[["Part", list[Data]], Sequence[Data]]


class Part(NamedTuple):
    """What one back end runs without a break. The executable has the sizes that `numbers` give the program."""

    backend: Backend
    program: Program
    options: CompileOptions
    executable: Executable
    numbers: Numbers = ()

    def at(self, numbers: Numbers) -> Part:
        executable = self.executable.at(numbers) if numbers and self.backend.plans_ahead else self.executable
        return Part(self.backend, self.program, self.options, executable, numbers)

    @property
    def has_device_memory(self) -> bool:
        return type(self.executable).run_tensors is not Executable.run_tensors

    def run(self, inputs: list[Any]) -> Sequence[Data]:
        return self.executable.run(inputs)

    def run_on_device(self, inputs: list[Data]) -> Sequence[Data]:
        """Leaves the results on the device, if the back end has one."""
        tensors = [
            data if isinstance(data, Tensor) else Tensor(data, quantization=value.info.quantization)
            for data, value in zip(inputs, self.program.inputs)
        ]
        results = self.executable.run_tensors(tensors)
        return self.executable.run(self.on_host(inputs)) if results is None else results

    def on_host(self, inputs: Sequence[Data]) -> list[Array]:
        infos = (value.info.with_shape(data.shape) for data, value in zip(inputs, self.program.inputs))
        return [conform(np.asarray(data), info, "an input") for data, info in zip(inputs, infos)]


class Plan:
    def __init__(self, program: Program, parts: Sequence[tuple[Backend, Program]], options: CompileOptions) -> None:
        from acl.core.backend.overflow import warn_of_overflow  # a stored plan is not made here

        warn_of_overflow(program)
        self.program = program
        self.parts = [Part(backend, part, options, backend.compile(part, options)) for backend, part in parts]
        self.is_whole = len(parts) == 1 and parts[0][1] is program
        self.arena_bytes = sum(part.executable.arena_bytes for part in self.parts)
        last_readers = {value: index for index, part in enumerate(self.parts) for value in part.program.inputs}
        self._last_readers = {value: index for value, index in last_readers.items() if value not in program.outputs}

    def run(self, parts: Sequence[Part], inputs: list[Data], execute: Execute) -> list[Data]:
        """`parts` are this plan's, at the run's sizes."""
        if self.is_whole:
            return list(execute(parts[0], inputs))
        held: dict[Value, Data] = dict(zip(self.program.inputs, inputs))
        for index, part in enumerate(parts):
            held.update(zip(part.program.outputs, execute(part, [held[value] for value in part.program.inputs])))
            for value in part.program.inputs:
                if self._last_readers.get(value) == index:
                    del held[value]
        # No output may share memory with an input, a constant or another output.
        taken = set(self.program.inputs)
        outputs: list[Data] = []
        for value in self.program.outputs:
            data = held[value] if value in held else value.read()
            outputs.append(data if value in held and value not in taken else np.array(data, order="C"))
            taken.add(value)
        return outputs

    def close(self) -> None:
        _close([part.executable for part in self.parts])

    def close_when_unused(self) -> None:
        """For a plan that another thread may be about to run."""
        weakref.finalize(self, _close, [part.executable for part in self.parts]).atexit = False


def _close(executables: Sequence[Executable]) -> None:
    for executable in executables:
        executable.close()
