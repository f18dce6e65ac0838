"""Runs a loaded program on arrays and on device tensors."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backend.protocol import CompileOptions, Executable, Step
from ..errors import DeviceError
from ..ir.program import Program
from ..sizes import Numbers, as_planned
from ..tensor import Tensor, conform
from ..types import Array, TensorInfo
from .driver.device import Device, Dispatch
from .driver.launch import Slot
from .driver.storage import GpuStorage, storage_on
from .loaded import LoadedProgram
from .lowering.movement import copy
from .lowering.recorder import Recorder

_LEAST_BORROWED_BYTES = 2**17  # less is copied sooner than a buffer is made for it


class GpuExecutable(Executable):
    """`ends` has, for each of `steps`, how many of the recorder's launches exist after it."""

    def __init__(self, program: Program, recorder: Recorder, steps: Sequence[Step], ends: Sequence[int]) -> None:
        self.steps, self._ends, self._device = steps, ends, recorder.device
        self._faults = recorder.faults
        ports = [recorder.slot(value) for value in program.inputs]
        for value in program.outputs:
            slot = recorder.slot(value)
            ports.append(copy(recorder, slot, value.info) if slot.buffer is not None or slot in ports else slot)
        works = [(first, step.multiply_adds + step.bytes_moved) for step, first in zip(steps, (0, *ends))]
        self._planned_infos = as_planned([value.info for value in (*program.inputs, *program.outputs)])
        self._loaded = LoadedProgram(
            recorder, ports, [value.shape for value in (*program.inputs, *program.outputs)], works
        )
        self._input_count, self._sizes = len(program.inputs), self._loaded.sizing.planned
        self._output_dtypes = [value.info.dtype for value in program.outputs]

    @functools.cached_property
    def input_infos(self) -> list[TensorInfo]:  # type: ignore[override]
        return self._infos(slice(self._input_count))

    @functools.cached_property
    def _output_infos(self) -> list[TensorInfo]:
        return self._infos(slice(self._input_count, None))

    @property
    def arena_bytes(self) -> int:  # type: ignore[override]
        return self._loaded.arena_bytes

    def at(self, numbers: Numbers) -> GpuExecutable:
        """It shares the loaded program, which each run first sets to its own sizes."""
        resized = object.__new__(type(self))
        state = vars(resized)
        state.update(vars(self), _sizes=self._loaded.sizing.at(numbers))
        for cached in ("input_infos", "_output_infos"):
            state.pop(cached, None)
        return resized

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        outputs = list(map(np.empty, self._sizes.shapes[self._input_count :], self._output_dtypes))
        with self._device.active():
            own = self._resized_ports()
            borrowed = self._borrowed(inputs, outputs)
            buffers = [borrowed.get(port, buffer) for port, buffer in enumerate(own)] if borrowed else own
            try:
                self._launch(buffers, [None if port in borrowed else array for port, array in enumerate(inputs)])
                self._read(buffers[len(inputs) :], outputs)
            finally:
                if borrowed:
                    self._loaded.load(own, ())  # so that the arrays are not kept alive
        return outputs

    def profile(self, inputs: Sequence[Array]) -> list[float]:
        with self._device.active():
            self._loaded.load(self._resized_ports(), inputs)
            self._faults.start_run()
            seconds = self._device.time(self.dispatches)
            self._read([], [])
        return [sum(seconds[first:end]) for first, end in zip((0, *self._ends), self._ends)]

    @property
    def dispatches(self) -> list[Dispatch]:
        """Submitting these repeats the last run where its data lie."""
        return self._loaded.dispatches

    def run_tensors(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        device, loaded, ports = self._device, self._loaded, list(enumerate(self._output_infos, len(inputs)))
        with device.active():
            buffers, arrays = self._sources(inputs)
            results = [loaded.new_output(port, info.nbytes) for port, info in ports]
            self._launch(buffers + [buffer for _, buffer in results], arrays)
            # The wrapping is done while the device works.
            tensors = []
            for (port, info), result in zip(ports, results):
                storage = GpuStorage(device, info, result[1])
                storage.recycling = weakref.finalize(storage, _keep, weakref.ref(loaded), port, result)
                tensors.append(Tensor.on_device(info, storage))
            self._read([], [])
        return tensors

    def bind(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[[], object]:
        """The call does not wait where all outputs are on the device, unless it has indices to check."""
        device = self._device
        for tensor in (*inputs, *outputs):
            if not tensor.has_data:
                tensor.attach(GpuStorage(device, tensor.info))
        read = [storage.buffer for tensor in inputs if (storage := storage_on(device, tensor))]
        storages = [storage_on(device, tensor) for tensor in outputs]
        copies: list[Dispatch] = []
        on_host: list[tuple[Tensor, TensorInfo, Any]] = []
        with device.active():
            own_outputs, targets = self._resized_ports()[len(inputs) :], []
            for tensor, storage, info, own in zip(outputs, storages, self._output_infos, own_outputs):
                direct = storage is not None and storage.buffer not in read
                targets.append(storage if storage and direct else GpuStorage(device, info, own))
                if storage is None:
                    on_host.append((tensor, info, own))
                elif not direct:  # a kernel must not write what it reads
                    copies += _copying(device, own, storage.buffer, info)

        def run() -> None:
            results = [np.empty(info.shape, info.dtype) for _, info, _ in on_host]
            with device.active():
                buffers, arrays = self._sources(inputs)
                self._launch(buffers + [target.buffer for target in targets], arrays)
                if copies:
                    device.submit(copies)
                if on_host or self._faults.are_possible:
                    self._read([own for _, _, own in on_host], results)
            for (tensor, _, _), result in zip(on_host, results):
                tensor.write(result.reshape(tensor.shape))

        return run

    def close(self) -> None:
        try:
            with self._device.active():
                self._loaded.release()
        except DeviceError:
            self._loaded.mark_closed()  # in a forked child, the memory is the parent's

    def _infos(self, ports: slice) -> list[TensorInfo]:
        return [info.with_shape(shape) for info, shape in zip(self._planned_infos[ports], self._sizes.shapes[ports])]

    def _resized_ports(self) -> list[Any]:
        """Set the program to this executable's sizes, and return the buffers of its inputs and outputs."""
        self._loaded.resize(self._sizes)
        return self._loaded.own

    def _borrowed(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> dict[int, Any]:
        """By port, buffers in the arrays' own memory. Two such buffers must not overlap."""
        arrays, borrowed = (*inputs, *outputs), dict[int, Any]()
        for port, array in enumerate(arrays):
            if array.nbytes < _LEAST_BORROWED_BYTES or any(np.may_share_memory(array, arrays[at]) for at in borrowed):
                continue
            if (buffer := self._device.borrow(array, is_output=port >= len(inputs))) is not None:
                borrowed[port] = buffer
        return borrowed

    def _sources(self, inputs: Sequence[Tensor]) -> tuple[list[Any], list[Array | None]]:
        """The buffer that each input is read from, and the array that must first be copied there, if any."""
        buffers: list[Any] = []
        arrays: list[Array | None] = []
        for tensor, info, own in zip(inputs, self.input_infos, self._resized_ports()):
            storage = storage_on(self._device, tensor)
            if storage is not None and (storage.info.shape, storage.info.dtype) != (info.shape, info.dtype):
                storage = None
            buffers.append(own if storage is None else storage.buffer)
            arrays.append(conform(tensor.numpy(), info, "an input") if storage is None else None)
        return buffers, arrays

    def _launch(self, buffers: Sequence[Any], arrays: Sequence[Array | None]) -> None:
        self._faults.start_run()
        self._loaded.launch(buffers, arrays)

    def _read(self, buffers: Sequence[Any], arrays: Sequence[Array]) -> None:
        """Wait for the run, and raise what its kernels found wrong."""
        wanted = [(buffer, array) for buffer, array in zip(buffers, arrays) if array.size]
        if self._faults.are_possible:
            wanted.append((self._faults.slot.buffer, self._faults.words))
        if wanted:
            self._device.read(*zip(*wanted))
        else:
            self._device.finish()
        self._faults.end_run()


def _copying(device: Device, source: Any, target: Any, info: TensorInfo) -> Sequence[Dispatch]:
    recorder = Recorder(device, CompileOptions())
    copy(recorder, Slot(0, source), info).buffer = target
    dispatches = device.prepare(recorder.launches)
    for launch, dispatch in zip(recorder.launches, dispatches):
        dispatch.bind([slot.buffer for slot in launch.slots.values() if slot.buffer is not None])
    return dispatches


def _keep(owner: weakref.ref[LoadedProgram], port: int, spare: tuple[int, Any]) -> None:
    if (loaded := owner()) is not None:
        loaded.keep_spare(port, spare)
