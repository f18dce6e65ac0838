"""A program loaded on a device: buffers allocated, kernels compiled and arguments set."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backend.protocol import Executable, Step
from ..errors import DeviceError, StateError
from ..ir.constant import WeightCache
from ..ir.program import Program
from ..tensor import Tensor, conform
from ..types import Array, TensorInfo
from .driver.device import Device, Dispatch
from .driver.launch import Slot
from .driver.storage import GpuStorage, storage_on
from .lowering.movement import copy
from .lowering.recorder import Recorder

# The multiply-adds and bytes that a compute unit gets through in some tenths of a second. A run that has more work
# waits in between, which is when Ctrl-C takes effect.
_WORK_BETWEEN_WAITS = {True: 4e9, False: 2e8}
_SPARE_OUTPUTS = 2


class GpuExecutable(Executable):
    """`ends` has, for each of `steps`, how many of the recorder's launches exist after it."""

    def __init__(self, program: Program, recorder: Recorder, steps: Sequence[Step], ends: Sequence[int]) -> None:
        super().__init__(program)
        self.steps, self._ends, self._device = steps, ends, recorder.device
        self._output_infos = [value.info for value in program.outputs]
        ports = [recorder.slot(value) for value in program.inputs]
        for value in program.outputs:
            slot = recorder.slot(value)
            ports.append(copy(recorder, slot, value.info) if slot.buffer is not None or slot in ports else slot)
        buffers, self.arena_bytes = recorder.buffers(ports)
        dispatches = self._device.prepare(recorder.launches)
        for launch, dispatch in zip(recorder.launches, dispatches):
            dispatch.bind([buffers[slot] for slot in launch.slots.values()])
        self._buffers, self._ports = buffers, ports
        self._own = [buffers[slot] for slot in ports]
        self._at_ports: list[tuple[Dispatch, tuple[Slot, ...]]] = [
            (dispatch, tuple(launch.slots.values()))
            for launch, dispatch in zip(recorder.launches, dispatches)
            if not set(ports).isdisjoint(launch.slots.values())
        ]
        self._stretches: list[Sequence[Dispatch]] | None = self._cut(dispatches)
        self._spares: list[list[Any]] = [[] for _ in program.outputs]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        outputs = [np.empty(info.shape, info.dtype) for info in self._output_infos]
        with self._device.active():
            self._launch(self._own, inputs)
            self._read(self._own[len(inputs) :], outputs)
        return outputs

    def profile(self, inputs: Sequence[Array]) -> list[float]:
        with self._device.active():
            seconds = self._device.time(list(itertools.chain(*self._load(self._own, inputs))))
        return [sum(seconds[first:end]) for first, end in zip((0, *self._ends), self._ends)]

    @property
    def dispatches(self) -> list[Dispatch]:
        """Submitting these repeats the last run where its data lie."""
        return list(itertools.chain(*self._require_open()))

    def run_tensors(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        device = self._device
        with device.active():
            self._require_open()
            buffers, arrays = self._sources(inputs)
            results = [
                spares.pop() if spares else device.allocate(info.nbytes)
                for spares, info in zip(self._spares, self._output_infos)
            ]
            self._launch(buffers + results, arrays)
            # The wrapping is done while the device works.
            storages = [GpuStorage(device, info, buffer) for info, buffer in zip(self._output_infos, results)]
            for storage, spares in zip(storages, self._spares):
                storage.recycling = weakref.finalize(storage, _keep, weakref.ref(self), spares, storage.buffer)
            tensors = [Tensor.on_device(storage.info, storage) for storage in storages]
            device.finish()
        return tensors

    def bind(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[[], object]:
        """The call does not wait where all outputs are on the device."""
        device = self._device
        for tensor in (*inputs, *outputs):
            if not tensor.has_data:
                tensor.attach(GpuStorage(device, tensor.info))
        read = [storage.buffer for tensor in inputs if (storage := storage_on(device, tensor))]
        storages = [storage_on(device, tensor) for tensor in outputs]
        copies: list[Dispatch] = []
        on_host: list[tuple[Tensor, TensorInfo, Any]] = []
        with device.active():
            self._require_open()
            targets = []
            for tensor, storage, info, own in zip(outputs, storages, self._output_infos, self._own[len(inputs) :]):
                direct = storage is not None and storage.buffer not in read
                targets.append(storage if storage and direct else GpuStorage(device, info, own))
                if storage is None:
                    on_host.append((tensor, info, own))
                elif not direct:  # a kernel must not write what it reads
                    copies += _copying(device, own, storage.buffer, info)

        def run() -> None:
            results = [np.empty(info.shape, info.dtype) for _, info, _ in on_host]
            with device.active():
                self._require_open()
                buffers, arrays = self._sources(inputs)
                self._launch(buffers + [target.buffer for target in targets], arrays)
                if copies:
                    device.submit(copies)
                if on_host:
                    self._read([own for _, _, own in on_host], results)
            for (tensor, _, _), result in zip(on_host, results):
                tensor.write(result.reshape(tensor.shape))

        return run

    def close(self) -> None:
        try:
            with self._device.active():
                self._stretches = None
                self._buffers, self._own, self._at_ports = {}, [], []
                for spares in self._spares:
                    spares.clear()
        except DeviceError:
            self._stretches = None  # in a forked child, the memory is the parent's

    def _require_open(self) -> list[Sequence[Dispatch]]:
        if self._stretches is None:
            raise StateError("this executable is closed")
        return self._stretches

    def _sources(self, inputs: Sequence[Tensor]) -> tuple[list[Any], list[Array | None]]:
        """The buffer that each input is read from, and the array that must first be copied there, if any."""
        buffers: list[Any] = []
        arrays: list[Array | None] = []
        for tensor, info, own in zip(inputs, self.input_infos, self._own):
            storage = storage_on(self._device, tensor)
            if storage is not None and (storage.info.shape, storage.info.dtype) != (info.shape, info.dtype):
                storage = None
            buffers.append(own if storage is None else storage.buffer)
            arrays.append(conform(tensor.numpy(), info, "an input") if storage is None else None)
        return buffers, arrays

    def _load(self, buffers: Sequence[Any], arrays: Sequence[Array | None]) -> list[Sequence[Dispatch]]:
        """Point the inputs and outputs at `buffers`, and copy `arrays` to the first of them."""
        stretches = self._require_open()
        changed = {slot: buffer for slot, buffer in zip(self._ports, buffers) if self._buffers[slot] is not buffer}
        if changed:
            self._buffers.update(dict.fromkeys(changed))  # an interrupt in between must not look like the old state
            bound = self._buffers | changed
            for dispatch, slots in self._at_ports:
                if not changed.keys().isdisjoint(slots):
                    dispatch.bind([bound[slot] for slot in slots])
            self._buffers = bound
        for buffer, array in zip(buffers, arrays):
            if array is not None and array.size:
                self._device.write(buffer, array)
        return stretches

    def _launch(self, buffers: Sequence[Any], arrays: Sequence[Array | None]) -> None:
        for index, dispatches in enumerate(self._load(buffers, arrays)):
            if index:
                self._device.finish()
            self._device.submit(dispatches)

    def _read(self, buffers: Sequence[Any], arrays: Sequence[Array]) -> None:
        wanted = [index for index, array in enumerate(arrays) if array.size]
        self._device.read([buffers[index] for index in wanted], [arrays[index] for index in wanted])

    def _cut(self, dispatches: Sequence[Dispatch]) -> list[Sequence[Dispatch]]:
        limits = self._device.limits
        cuts, work = [0], 0
        for step, first in zip(self.steps, (0, *self._ends)):
            if work > _WORK_BETWEEN_WAITS[limits.is_gpu] * limits.compute_units and cuts[-1] < first < len(dispatches):
                cuts.append(first)
                work = 0
            work += step.multiply_adds + step.bytes_moved
        return [dispatches[first:end] for first, end in zip(cuts, (*cuts[1:], len(dispatches))) if first < end]


def _copying(device: Device, source: Any, target: Any, info: TensorInfo) -> Sequence[Dispatch]:
    recorder = Recorder(device, WeightCache())
    copy(recorder, Slot(0, source), info).buffer = target
    dispatches = device.prepare(recorder.launches)
    for launch, dispatch in zip(recorder.launches, dispatches):
        dispatch.bind([slot.buffer for slot in launch.slots.values() if slot.buffer is not None])
    return dispatches


def _keep(owner: weakref.ref[GpuExecutable], spares: list[Any], buffer: Any) -> None:
    """Allocating takes some drivers longer than a network does, so an output's buffer serves a later run."""
    executable = owner()
    if executable is not None and executable._stretches is not None and len(spares) < _SPARE_OUTPUTS:
        spares.append(buffer)
