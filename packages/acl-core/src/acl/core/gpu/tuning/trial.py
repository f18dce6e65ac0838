"""One layer on the device, on which tilings are checked and timed."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from ... import ops
from ...activation import ActivationInfo
from ...backend.protocol import CompileOptions
from ...errors import DeviceError, LimitError, Status
from ...ir.builder import ProgramBuilder
from ...ir.program import Node, Program, Value
from ...numerics.evaluate import evaluate
from ...tensor import Tensor
from ...types import Array, DataType, TensorInfo
from ..driver.device import Device, Dispatch
from ..driver.storage import GpuStorage
from ..driver.timing import race, wall_seconds
from ..executable import GpuExecutable
from ..lowering.problem import Problem, has_fed_weights
from ..lowering.tiling import Tiling
from ..lowering.units import Unit

_TOLERANCES = {DataType.F32: 1e-4, DataType.F16: 4e-3}  # of the largest result; 8-bit results must be equal
_ROUNDS = 8
_TIMED_SECONDS = 2e-3
_DISTINCT_IMAGES = 3
_HEAT_BYTES = 2**28  # the scratch memory after which the candidates so far are timed and dropped
# Read and written, it exceeds a compute unit's share of the last cache, and outlasts the queueing of a layer.
_FILLER_BYTES_PER_UNIT = 2**19


class Tunable(Protocol):
    """What tuning needs of a back end."""

    device: Device
    tuned_candidates: int

    @property
    def tuning_path(self) -> Path: ...
    def validate(self, node: Node) -> Status: ...
    def tilings(self, problem: Problem) -> Sequence[Tiling]: ...
    def load(self, program: Program, options: CompileOptions, chosen: Mapping[Problem, Tiling]) -> GpuExecutable: ...


class Timing(NamedTuple):
    """What a layer adds to a queue that never runs dry, barriers and gaps included."""

    seconds: float = math.inf
    launches: int = 0

    @property
    def passed(self) -> bool:
        return self.seconds < math.inf


class Trial:
    """A unit with seeded inputs on the device, and the reference's result beside them."""

    def __init__(self, backend: Tunable, unit: Unit) -> None:
        assert unit.problem is not None
        self._backend, self._device, self._problem = backend, backend.device, unit.problem
        self._options = CompileOptions()
        written = [node.output for node in unit.nodes]
        operands = dict.fromkeys(value for node in unit.nodes for value in node.operands if value not in written)
        inputs = tuple(value for value in operands if value.constant is None)
        self._program = Program(inputs, (written[-1],), unit.nodes)

        arrays, info = _sample(unit, inputs), written[-1].info
        expected = arrays[written[-1]]
        largest = float(np.abs(expected).max()) if info.data_type.is_float else 0
        self.is_checkable = math.isfinite(largest)
        self._allowed = _TOLERANCES.get(unit.node.output.data_type, 0) * largest
        self._inputs = [self._tensor(value.info, arrays[value]) for value in inputs]
        self._expected = self._tensor(info, expected)
        self._result = self._tensor(info, expected)
        poison = np.full_like(expected, np.nan) if info.data_type.is_float else ~expected
        self._spoil = self._load(_identity(info)).bind([self._tensor(info, poison)], [self._result])
        self._distance = self._load(_largest_difference(info))

        # In a network, a layer finds its inputs in the cache and not its weights. Copies before it see to that.
        limits = self._device.limits
        filler = TensorInfo((min(limits.compute_units * _FILLER_BYTES_PER_UNIT, limits.buffer_bytes) // 4,))
        refills = [(self._tensor(value.info, arrays[value]), tensor) for value, tensor in zip(inputs, self._inputs)]
        self._copies: list[Dispatch] = []
        for source, target in ((Tensor(filler), Tensor(filler)), *refills):
            copy = self._load(_identity(source.info))
            copy.bind([source], [target])()
            self._copies += copy.dispatches

    def times(self, candidates: Sequence[Tiling]) -> dict[Tiling, Timing]:
        """One that does not build, does not run or is wrong has not `passed`."""
        timings = dict.fromkeys(candidates, Timing())
        heat: dict[Tiling, list[Dispatch]] = {}
        scratch, ports = 0, sum(tensor.info.nbytes for tensor in (*self._inputs, self._result))
        for tiling in candidates:
            with contextlib.suppress(DeviceError, LimitError):
                executable = self._backend.load(self._program, self._options, {self._problem: tiling})
                if self._is_right(executable):
                    heat[tiling] = executable.dispatches
                    scratch += executable.arena_bytes - ports
            if heat and (scratch > _HEAT_BYTES or tiling is candidates[-1]):
                timings |= self._race(heat)
                heat, scratch = {}, 0
        return timings

    def _is_right(self, executable: GpuExecutable) -> bool:
        self._spoil()
        executable.bind(self._inputs, [self._result])()
        [distance] = self._distance.run_tensors([self._result, self._expected])
        return bool(distance.numpy() <= self._allowed)

    def _race(self, heat: Mapping[Tiling, list[Dispatch]]) -> dict[Tiling, Timing]:
        layers = [[], *heat.values()]
        repeats = math.ceil(_TIMED_SECONDS / wall_seconds(self._device, self._copies + layers[1]))
        copying, *totals = race(self._device, [(self._copies + layer) * repeats for layer in layers], _ROUNDS)
        copying = min(copying, *totals)
        return {tiling: Timing((total - copying) / repeats, len(heat[tiling])) for tiling, total in zip(heat, totals)}

    def _load(self, program: Program) -> GpuExecutable:
        return self._backend.load(program, self._options, {})

    def _tensor(self, info: TensorInfo, array: Array) -> Tensor:
        return Tensor.on_device(info, GpuStorage.holding(self._device, info, np.resize(array, info.shape)))


def _sample(unit: Unit, inputs: Sequence[Value]) -> dict[Value, Array]:
    """Random inputs and the reference's results, for the first few of a batch; the rest repeat them."""
    generator, layer = np.random.default_rng(0), unit.node
    is_batched = isinstance(layer.op, ops.Weighted) and layer.output.info.rank > 1 and not has_fed_weights(layer)
    is_batched &= not unit.reorders_rows
    is_batched &= all(value is None or value.constant is None for value in (layer.inputs[0], *layer.inputs[3:]))
    arrays = {}
    for value in inputs:
        shape = (min(value.shape[0], _DISTINCT_IMAGES), *value.shape[1:]) if is_batched else value.shape
        arrays[value] = random_array(generator, value.info.with_shape(shape))
    for node in unit.nodes:
        arrays |= {value: value.read() for value in node.operands if value.constant is not None}
        operands = [None if value is None else arrays[value] for value in node.inputs]
        infos = [None if value is None else value.info.with_shape(arrays[value].shape) for value in node.inputs]
        [arrays[node.output]] = evaluate(node.op, operands, infos)
    return arrays


def random_array(generator: np.random.Generator, info: TensorInfo) -> Array:
    if info.data_type.is_float:
        return (generator.random(info.shape, np.float32) * 2 - 1).astype(info.dtype)
    if info.dtype.itemsize > 1 or info.data_type is DataType.BOOL:
        return np.zeros(info.shape, info.dtype)
    return generator.integers(0, 256, info.shape, np.uint8).view(info.dtype)


def _identity(info: TensorInfo) -> Program:
    builder = ProgramBuilder()
    return builder.finish([builder.input("x", info)])


def _largest_difference(info: TensorInfo) -> Program:
    """It runs on the device, since copying each candidate's result back would take longer than timing it."""
    builder = ProgramBuilder()
    left, right = (builder.add(ops.Convert(DataType.F32), builder.input(name, info)) for name in ("result", "expected"))
    distances = builder.add(ops.Binary(ops.BinaryKind.SUB, ActivationInfo("abs")), left, right)
    return builder.finish([builder.add(ops.Reduce(ops.ReduceKind.MAX, tuple(range(info.rank)), False), distances)])
