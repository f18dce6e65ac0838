"""`IOBinding`: inputs and outputs that stay named from run to run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from acl.core import AclError
from acl.core.types import Array

from .options import RunOptions
from .runner import Runner
from .values import OrtValue, at_address, require_cpu


class IOBinding:
    """A bound input is read when a run starts. A result is copied into the buffer that is bound to it, if one is."""

    def __init__(self, session: Any) -> None:
        self._input_names = [each.name for each in session.get_inputs()]
        self._inputs: dict[str, OrtValue] = {}
        self._buffers: dict[str, OrtValue | None] = {}
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        require_cpu(device_type)
        self.bind_ortvalue_input(name, at_address(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        if name not in self._input_names:
            raise RuntimeError(f"the model has no input {name!r}; it takes {self._input_names}")
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise ValueError("an output that is bound to a buffer needs its element_type and shape")
        else:
            self.bind_ortvalue_output(name, at_address(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = self._results[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were bound."""
        return [self._results.get(name, OrtValue(None)) for name in self._buffers]

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """There is nothing to wait for, since all values are in the CPU's memory."""

    def synchronize_outputs(self) -> None:
        """A run has finished when it returns."""

    def _run(self, runner: Runner, options: RunOptions | None) -> None:
        """ONNX Runtime reports each failure of a bound run as a RuntimeError."""
        if not self._buffers:
            raise RuntimeError("no output is bound")
        try:
            results = dict(zip(self._buffers, runner.run(list(self._buffers), self._inputs, options)))
        except (AclError, ValueError) as error:
            raise RuntimeError(str(error)) from error
        for name, buffer in self._buffers.items():
            if buffer is None:
                self._results[name] = OrtValue(results[name])
                continue
            bound, result = buffer.numpy(), results[name]
            if (bound.shape, bound.dtype) != (result.shape, result.dtype):
                raise RuntimeError(
                    f"output {name!r} is {result.dtype} {result.shape}, but its buffer is {bound.dtype} {bound.shape}"
                )
            np.copyto(bound, result)
