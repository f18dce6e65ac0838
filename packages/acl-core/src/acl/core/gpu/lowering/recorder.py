"""The launches of a program while they are being listed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...activation import ActivationInfo
from ...backend.protocol import CompileOptions
from ...geometry import ceil_div
from ...ir.constant import Constant
from ...ir.program import Node, Value
from ...numerics.quantized import Requantization
from ...sizes import as_planned, estimate, is_free
from ...types import Array, TensorInfo
from ..driver.device import Device
from ..driver.faults import Faults
from ..driver.launch import Constants, Derived, Element, Launch, Slot
from ..kernels.formulas import ACTIVATIONS, CLAMP
from .choices import ceiling, sure_divisor
from .strides import Layout

Arguments = Mapping[str, int | float | Derived]  # an int may be free
Slots = Mapping[str, Slot | None]  # by the kernel's names; None for a buffer that this launch does without

_WRITTEN = "dst", "twin", "fault"
_WORTH_BAKING = {"gemm", "direct", "separable", "finish", "depthwise", "winograd_input", "winograd_output", "pool"}
_WORTH_BAKING |= {"attention", "squeeze", "excite", "normalize_held"}
_DEFAULT_TYPES = {"SRC_T": Element.F32, "DST_T": Element.F32, "V": 1}


class Recorder:
    """Lowerings add launches to it. Constants are uploaded at once, so the device must be active.

    With `bakes`, the kernels that gain by it are compiled for each layer's own sizes.
    """

    def __init__(self, device: Device, options: CompileOptions, *, bakes: bool = False) -> None:
        self.device, self.limits = device, device.limits
        self.fuses, self.fast_math = options.fuse, options.fast_math
        self.launches: list[Launch] = []
        self.free_bytes: dict[Slot, int] = {}
        self.free_tables: dict[Slot, Derived] = {}  # the host writes these again when the sizes change
        self.group_size = min(128 if self.limits.is_gpu else 64, 1 << self.limits.group_size.bit_length() - 1)
        self.faults = Faults(device)
        self._weights, self._bakes = options.weights, bakes
        self._strided: dict[Value, tuple[Slot, Layout]] = {}
        self._slots: dict[Value, Slot] = {}
        self._tables: dict[bytes, Slot] = {}

    def slot(self, value: Value) -> Slot:
        """The memory of a dense tensor."""
        assert value not in self._strided, value.name
        if value not in self._slots:
            if value.constant is None:
                self._slots[value] = self.scratch(value.info.nbytes)
            else:
                self.device.require_fit(value.info.nbytes)
                self._slots[value] = self.packed(value.constant, "dense", np.ascontiguousarray)
        return self._slots[value]

    def alias(self, value: Value, source: Value) -> None:
        self._slots[value] = self.slot(source)

    def leave(self, value: Value, slot: Slot, layout: Layout) -> None:
        """`value` is not made. Its readers find it by `beneath` and `layout`."""
        self._strided[value] = slot, layout

    def is_dense(self, value: Value) -> bool:
        return value not in self._strided

    def beneath(self, value: Value) -> Slot:
        return self.slot(value) if self.is_dense(value) else self._strided[value][0]

    def layout(self, value: Value) -> Layout:
        return Layout.dense(value.shape) if self.is_dense(value) else self._strided[value][1]

    def scratch(self, nbytes: int) -> Slot:
        self.device.require_fit(nbytes)
        slot = Slot(estimate(nbytes))
        if is_free(nbytes):
            self.free_bytes[slot] = nbytes
        return slot

    def packed(self, constant: Constant, form: Hashable, pack: Callable[[Array], Array]) -> Slot:
        """`pack(data)` on the device, shared with the model's other programs."""
        return Slot(0, self._weights.get(constant, (self.device, form), lambda data: self.device.upload(pack(data))))

    def table(self, *parts: Array) -> Slot:
        """The bytes of `parts`, one after the other."""
        data = b"".join(part.tobytes() for part in parts)
        if data not in self._tables:
            self._tables[data] = Slot(0, self.device.upload(np.frombuffer(data, np.uint8)))
        return self._tables[data]

    def derived_table(self, compute: Callable[..., Array], *sizes: int) -> Slot:
        """`compute(*sizes)`, a small array whose own size never changes."""
        planned = compute(*as_planned(sizes))
        if not is_free(sizes):
            return self.table(planned)
        slot = Slot(planned.nbytes, self.device.upload(planned))
        self.free_tables[slot] = Derived(compute, sizes)
        return slot

    def add(
        self,
        kernel: str,
        constants: Constants,
        arguments: Arguments,
        slots: Slots,
        groups: tuple[int, int, int],
        baked: Collection[str] = (),
        group_work: Sequence[int] = (),
    ) -> None:
        """Add a launch, which writes the slots in _WRITTEN. The arguments in `baked` become constants, unless free.

        The product of `group_work` is a group's multiply-adds, for a kernel that can take much longer than a copy.
        """
        free = {name: each for name, each in arguments.items() if isinstance(each, Derived) or is_free(each)}
        planned = {name: _planned(each) for name, each in arguments.items()}
        if self._bakes and kernel in _WORTH_BAKING:
            baked = arguments
        if kernel == "gemm" and "K" in baked:
            constants = {**constants, "BAKED_PRODUCT": 1}
        constants = {**_DEFAULT_TYPES, **constants, **{name: planned[name] for name in baked if name not in free}}
        constants["SUM_T"] = Element(int(constants["SRC_T"])).summed_as
        # The free ones come first, so that a driver can set them together.
        passed = {name: _plain(planned[name]) for name in {**free, **planned} if name not in constants}
        grid = as_planned(groups)
        if math.prod(grid):
            compiled = {name: each if isinstance(each, str) else _plain(each) for name, each in constants.items()}
            reads = {name: slot for name, slot in slots.items() if slot is not None}
            writes = {name: reads.pop(name) for name in _WRITTEN if name in reads}
            varying: dict[str, Any] = {name: each for name, each in free.items() if name in passed}
            free_groups = groups if is_free(groups) else None
            most = self._most_groups(group_work)
            self.launches.append(Launch(kernel, compiled, passed, reads, writes, grid, varying, free_groups, most))

    def add_flat(
        self,
        kernel: str,
        constants: Constants,
        arguments: Arguments,
        slots: Slots,
        items: int,
        baked: Collection[str] = (),
        item_work: Sequence[int] = (),
    ) -> None:
        """Add a launch of `items` independent work-items, or of rows where `constants` has LANES."""
        groups = ceil_div(items, self.group_size // int(constants.get("LANES", 1))), 1, 1
        constants, arguments = {**constants, "WG": self.group_size}, {**arguments, "ITEMS": items}
        self.add(kernel, constants, arguments, slots, groups, baked, item_work and (self.group_size, *item_work))

    def ends(self, node: Node) -> Slots:
        return {"src": self.slot(node.source), "dst": self.slot(node.output)}

    def _most_groups(self, group_work: Sequence[int]) -> int | None:
        if self.limits.family is None or not group_work:
            return None
        return max(1, self.limits.family.dispatch_multiply_adds // max(1, math.prod(map(ceiling, group_work))))


def derived(compute: Callable[..., float], *sizes: int) -> float | Derived:
    """A float argument."""
    return Derived(compute, sizes) if is_free(sizes) else compute(*sizes)


def indexed(name: str, numbers: Sequence[int]) -> tuple[dict[str, str], dict[str, int]]:
    """A short table as arguments, and the constant `name`: a formula for its entry `i`."""
    arguments = {f"{name}_{index}": number for index, number in enumerate(numbers)}
    return {name: "".join(f"i == {index} ? {each} : " for index, each in enumerate(arguments)) + "0"}, arguments


def _planned(argument: float | Derived) -> Any:
    return argument.compute(*as_planned(argument.sizes)) if isinstance(argument, Derived) else as_planned(argument)


def _plain(number: float) -> int | float:
    if isinstance(number, float | np.floating):
        with np.errstate(over="ignore"):
            return float(np.float32(number))
    return (int(number) + 2**31) % 2**32 - 2**31  # offsets wrap around, as they do in the kernels


def types(source: TensorInfo, output: TensorInfo, run: int = 1) -> dict[str, int]:
    """The constants of a kernel that works along runs of `run` neighbouring elements."""
    return {"SRC_T": Element.of(source.dtype), "DST_T": Element.of(output.dtype), "V": vector_width(run)}


def vector_width(run: int) -> int:
    return 4 if sure_divisor(4, run) == 4 else 1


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
