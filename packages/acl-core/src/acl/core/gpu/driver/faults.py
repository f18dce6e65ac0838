"""How a kernel tells the host of an index that lies outside its axis."""

from __future__ import annotations

import functools

import numpy as np

from ...errors import ArgumentError
from .device import Device
from .launch import Slot


class Faults:
    """Four words on the device: an index's two, the extent of its axis, and whether there is one."""

    def __init__(self, device: Device) -> None:
        self._device, self._may_be_set = device, False
        self.words = np.zeros(4, np.int32)  # where the host reads them to

    @functools.cached_property
    def slot(self) -> Slot:
        return Slot(0, self._device.upload(self.words))

    @property
    def are_possible(self) -> bool:
        return "slot" in vars(self)

    def start_run(self) -> None:
        if self._may_be_set:
            self._device.write(self.slot.buffer, np.zeros_like(self.words))
        self._may_be_set = self.are_possible

    def end_run(self) -> None:
        """After `words` were read."""
        if self.words[3]:
            index = self.words.view(np.int64)[0]
            raise ArgumentError(f"index {index} lies outside an axis of {self.words[2]} elements")
        self._may_be_set = False
