"""A launch: which kernel runs, with which numbers, on which buffers, over which grid."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Numbers = Mapping[str, int | float]  # int32 and float32; a name keeps its type


class Element(enum.IntEnum):
    """The storage types, as the constants SRC_T, WEIGHT_T and DST_T number them."""

    F32 = 0
    F16 = 1
    U8 = 2
    S8 = 3
    S32 = 4
    S64 = 5
    S16 = 6

    @classmethod
    def of(cls, dtype: np.dtype[Any]) -> Element:
        return _ELEMENTS[dtype.str[1:]]


_ELEMENTS = dict(zip(("f4", "f2", "u1", "i1", "i4", "i8", "i2"), Element)) | {"b1": Element.U8}


@dataclass(eq=False)
class Slot:
    """Memory that a launch needs. `buffer` is set for constants; the others get theirs when the program is loaded."""

    nbytes: int
    buffer: Any = None
    is_unused: bool = False  # whether it only fills a place that the kernel does not read


@dataclass(frozen=True, eq=False)
class Launch:
    """`constants` are compiled into the kernel and `arguments` are passed to it; a source reads both by name.

    Any argument may be made a constant. There are at most four slots, and only the last is written. Work-groups have
    one axis, of `constants["WG"]` items, and `groups` counts them along three.
    """

    kernel: str
    constants: Numbers
    arguments: Numbers
    slots: tuple[Slot, ...]
    groups: tuple[int, int, int]

    @property
    def group_size(self) -> int:
        return int(self.constants["WG"])

    @property
    def variant(self) -> tuple[str, str, tuple[str, ...]]:
        """Equal for launches that can share one compiled kernel."""
        return self.kernel, repr(self.constants), tuple(self.arguments)
