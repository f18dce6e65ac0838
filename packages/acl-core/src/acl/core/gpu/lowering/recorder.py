"""The launches of a program while they are being listed, and the reuse of buffers between them."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

import numpy as np

from ...activation import ActivationInfo
from ...geometry import ceil_div
from ...ir.constant import Constant, WeightCache
from ...ir.program import Node, Value
from ...numerics.quantized import Requantization
from ...types import Array, TensorInfo
from ..driver.device import Device
from ..driver.launch import Constants, Element, Launch, Numbers, Slot
from ..kernels.formulas import ACTIVATIONS, CLAMP

Slots = Mapping[str, Slot | None]  # by the kernel's names; None for a buffer that this launch does without

_DEFAULT_TYPES = {"SRC_T": Element.F32, "DST_T": Element.F32, "V": 1}


class Recorder:
    """Lowerings add launches to it. Constants are uploaded at once, so the device must be active."""

    def __init__(self, device: Device, weights: WeightCache) -> None:
        self.device, self.limits = device, device.limits
        self.launches: list[Launch] = []
        self.group_size = min(128 if self.limits.is_gpu else 64, 1 << self.limits.group_size.bit_length() - 1)
        self._weights = weights
        self._slots: dict[Value, Slot] = {}
        self._tables: dict[bytes, Slot] = {}

    def slot(self, value: Value) -> Slot:
        if value not in self._slots:
            if value.constant is None:
                self._slots[value] = self.scratch(value.info.nbytes)
            else:
                self.device.require_fit(value.info.nbytes)
                self._slots[value] = self.packed(value.constant, "dense", np.ascontiguousarray)
        return self._slots[value]

    def alias(self, value: Value, source: Value) -> None:
        self._slots[value] = self.slot(source)

    def scratch(self, nbytes: int) -> Slot:
        self.device.require_fit(nbytes)
        return Slot(nbytes)

    def packed(self, constant: Constant, form: Hashable, pack: Callable[[Array], Array]) -> Slot:
        """`pack(data)` on the device, shared with the model's other programs."""
        return Slot(0, self._weights.get(constant, (self.device, form), lambda data: self.device.upload(pack(data))))

    def table(self, *parts: Array) -> Slot:
        """The bytes of `parts`, one after the other."""
        data = b"".join(part.tobytes() for part in parts)
        if data not in self._tables:
            self._tables[data] = Slot(0, self.device.upload(np.frombuffer(data, np.uint8)))
        return self._tables[data]

    def add(
        self,
        kernel: str,
        constants: Constants,
        arguments: Numbers,
        slots: Slots,
        groups: tuple[int, int, int],
        baked: Collection[str] = (),
    ) -> None:
        """Add a launch, which writes the slot "dst". The arguments named in `baked` become constants."""
        constants = {**_DEFAULT_TYPES, **constants, **{name: arguments[name] for name in baked}}
        constants["SUM_T"] = Element(int(constants["SRC_T"])).summed_as
        passed = {name: _plain(number) for name, number in arguments.items() if name not in constants}
        if math.prod(groups):
            compiled = {name: each if isinstance(each, str) else _plain(each) for name, each in constants.items()}
            reads = {name: slot for name, slot in slots.items() if slot is not None}
            writes = {"dst": reads.pop("dst")}
            self.launches.append(Launch(kernel, compiled, passed, reads, writes, groups))

    def add_flat(
        self,
        kernel: str,
        constants: Constants,
        arguments: Numbers,
        slots: Slots,
        items: int,
        baked: Collection[str] = (),
    ) -> None:
        """Add a launch of `items` independent work-items, or of rows where `constants` has LANES."""
        groups = ceil_div(items, self.group_size // int(constants.get("LANES", 1))), 1, 1
        self.add(kernel, {**constants, "WG": self.group_size}, {**arguments, "ITEMS": items}, slots, groups, baked)

    def ends(self, node: Node) -> Slots:
        return {"src": self.slot(node.source), "dst": self.slot(node.output)}

    def buffers(self, kept: Collection[Slot]) -> tuple[dict[Slot, object], int]:
        """A buffer for each slot, and the bytes allocated. Slots never alive together share one, except `kept`."""
        sizes, owners = _share(self.launches, kept)
        self.device.require_memory(sum(sizes))
        allocated = [self.device.allocate(size) for size in sizes]
        buffers = {
            slot: slot.buffer for launch in self.launches for slot in launch.slots.values() if slot.buffer is not None
        }
        return buffers | {slot: allocated[index] for slot, index in owners.items()}, sum(sizes)


def _share(launches: Sequence[Launch], kept: Collection[Slot]) -> tuple[list[int], dict[Slot, int]]:
    """Each new slot takes the smallest free buffer that fits, or else grows the largest."""
    owners = {slot: index for index, slot in enumerate(kept)}
    sizes = [slot.nbytes for slot in kept]
    last_use = {slot: launch for launch in launches for slot in launch.slots.values() if slot not in owners}
    free: list[int] = []
    for launch in launches:
        slots = [slot for slot in dict.fromkeys(launch.slots.values()) if slot.buffer is None]
        for slot in slots:
            if slot not in owners:
                if not free:
                    free.append(len(sizes))
                    sizes.append(0)
                index = min(free, key=lambda index: (sizes[index] < slot.nbytes, abs(sizes[index] - slot.nbytes)))
                free.remove(index)
                owners[slot], sizes[index] = index, max(sizes[index], slot.nbytes)
        free += [owners[slot] for slot in slots if last_use.get(slot) is launch]
    return sizes, owners


def _plain(number: float) -> int | float:
    if isinstance(number, float | np.floating):
        with np.errstate(over="ignore"):
            return float(np.float32(number))
    return (int(number) + 2**31) % 2**32 - 2**31  # offsets wrap around, as they do in the kernels


def types(source: TensorInfo, output: TensorInfo, run: int = 1) -> dict[str, int]:
    """The constants of a kernel that works along runs of `run` neighbouring elements."""
    return {"SRC_T": Element.of(source.dtype), "DST_T": Element.of(output.dtype), "V": vector_width(run)}


def vector_width(run: int) -> int:
    return 1 if run % 4 else 4


def activation_numbers(activation: ActivationInfo) -> tuple[dict[str, str], dict[str, float]]:
    """The constants and the arguments of `activate`."""
    if activation.bounds is not None:
        return {"ACTIVATION": CLAMP}, {"ACT_A": activation.bounds[1], "ACT_B": activation.bounds[0]}
    return {"ACTIVATION": ACTIVATIONS[activation.function]}, {"ACT_A": activation.a, "ACT_B": activation.b}


def rounding_numbers(rule: Requantization) -> dict[str, int | float]:
    """The arguments of SCALED, with the first of the scales."""
    scale = float(rule.scales.flat[0])
    return {"SCALE": scale, "DST_ZERO": rule.zero_point, "LOWEST": rule.lowest, "HIGHEST": rule.highest}


def zero_point(info: TensorInfo) -> int:
    return 0 if info.quantization is None else info.quantization.zero_point
