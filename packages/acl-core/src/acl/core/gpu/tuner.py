"""Times the tilings of a layer, checks what each computes, and remembers the fastest."""

from __future__ import annotations

import contextlib
import json
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import ops
from ..activation import ActivationInfo
from ..builder import ProgramBuilder
from ..errors import DeviceError, FileError, LimitError
from ..program import Program, Value
from ..reference.evaluate import evaluate
from ..tensor import Tensor
from ..types import Array, DataType, TensorInfo
from . import cache
from .device import Device
from .executable import GpuExecutable
from .lowering import Unit
from .spaces import Tiling
from .storage import Storage

_TOLERANCES = {DataType.F32: 1e-4, DataType.F16: 4e-3}  # of the largest result; 8-bit results must be equal
_TIMINGS = 5
_FINALISTS = 3
_DISTINCT_IMAGES = 3
_FILLER_BYTES_PER_UNIT = 2**18  # read and written, it exceeds a compute unit's share of the last cache


@dataclass(frozen=True)
class TunedLayer:
    name: str
    problem: str
    kernel: str
    default_seconds: float
    best_seconds: float
    candidates: int
    rejected: int  # candidates that did not build, did not run or gave a wrong result


def read_winners(path: Path) -> dict[str, str]:
    """The name of the best tiling for each problem."""
    try:
        winners = json.loads(cache.load(path) or b"{}")
    except ValueError:
        return {}
    return {key: str(name) for key, name in winners.items()} if isinstance(winners, dict) else {}


def save_winner(path: Path, problem: str, name: str) -> None:
    try:
        cache.store(path, json.dumps(read_winners(path) | {problem: name}, indent=0).encode())
    except OSError as error:
        raise FileError(f"cannot store the tuning in {path}: {error}; set ACL_CACHE_DIR to a writable folder") from None


class Trial:
    """One layer with seeded inputs on the device, and the reference's result beside them.

    `load(program, tiling)` compiles a program, with `tiling` for its one tunable step.
    """

    def __init__(self, device: Device, unit: Unit, load: Callable[[Program, Tiling | None], GpuExecutable]) -> None:
        self._device, self._unit, self._load = device, unit, load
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
        self._spoil = load(_identity(info), None).bind([self._tensor(info, poison)], [self._result])
        # In a network, a layer finds its inputs in the cache and not its weights. Copies before a timing see to that.
        filler = TensorInfo((device.limits.compute_units * _FILLER_BYTES_PER_UNIT // 4,))
        self._copies = [load(_identity(filler), None).bind([Tensor(filler)], [Tensor(filler)])]
        for value, tensor in zip(inputs, self._inputs):
            self._copies.append(
                load(_identity(value.info), None).bind([self._tensor(value.info, arrays[value])], [tensor])
            )
        self._distance = load(_largest_difference(info), None)

    def best(self, candidates: Sequence[Tiling]) -> TunedLayer:
        """The first candidate is the default. The fastest few are tried again, compiled for this shape alone."""
        seconds = self.times(candidates)
        if self._device.limits.is_gpu:
            finalists = sorted(seconds, key=seconds.__getitem__)[:_FINALISTS]
            seconds |= self.times([replace(tiling, baked=True) for tiling in finalists if seconds[tiling] < math.inf])
        winner, name = min(seconds, key=seconds.__getitem__), self._unit.node.name
        if seconds[winner] == math.inf:
            raise DeviceError(f"no kernel gives the right result for {self._unit.problem} on {self._device.name}")
        rejected = sum(time == math.inf for time in seconds.values())
        problem = repr(self._unit.problem)
        return TunedLayer(name, problem, str(winner), seconds[candidates[0]], seconds[winner], len(seconds), rejected)

    def times(self, candidates: Sequence[Tiling]) -> dict[Tiling, float]:
        """Infinity for a candidate that fails."""
        seconds = dict.fromkeys(candidates, math.inf)
        previous = None  # keeps the packed weights alive for the next candidate
        for tiling in candidates:
            with contextlib.suppress(DeviceError, LimitError):
                previous = self._load(self._program, tiling)
                self._spoil()
                previous.bind(self._inputs, [self._result])()
                [distance] = self._distance.run_tensors([self._result, self._expected])
                if distance.numpy() <= self._allowed:
                    seconds[tiling] = statistics.median(self._time(previous) for _ in range(_TIMINGS))
        return seconds

    def _time(self, executable: GpuExecutable) -> float:
        for copy in self._copies:
            copy()
        return executable.time_again()

    def _tensor(self, info: TensorInfo, array: Array) -> Tensor:
        return Tensor.on_device(info, Storage.holding(self._device, info, np.resize(array, info.shape)))


def _sample(unit: Unit, inputs: Sequence[Value]) -> dict[Value, Array]:
    """Random inputs and the reference's results, for the first few of a batch; the rest repeat them."""
    generator, layer = np.random.default_rng(0), unit.node
    is_batched = isinstance(layer.op, ops.Weighted) and layer.output.info.rank > 1
    is_batched &= all(value is None or value.constant is None for value in (layer.inputs[0], *layer.inputs[3:]))
    arrays = {}
    for value in inputs:
        shape = (min(value.shape[0], _DISTINCT_IMAGES), *value.shape[1:]) if is_batched else value.shape
        arrays[value] = _random(generator, value.info.with_shape(shape))
    for node in unit.nodes:
        arrays |= {value: value.read() for value in node.operands if value.constant is not None}
        operands = [None if value is None else arrays[value] for value in node.inputs]
        infos = [None if value is None else value.info.with_shape(arrays[value].shape) for value in node.inputs]
        [arrays[node.output]] = evaluate(node.op, operands, infos)
    return arrays


def _random(generator: np.random.Generator, info: TensorInfo) -> Array:
    if info.data_type.is_float:
        return (generator.random(info.shape, np.float32) * 2 - 1).astype(info.dtype)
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
