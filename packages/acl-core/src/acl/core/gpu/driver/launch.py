"""A launch: which kernel runs, with which numbers, on which buffers, over which grid."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Numbers = Mapping[str, int | float]  # int32 and float32; a name keeps its type
Constants = Mapping[str, int | float | str]  # a string is a formula in the kernels' language

_KIND_LETTERS = {"f": "F", "i": "S", "u": "U", "b": "U"}


class Element(enum.IntEnum):
    """The storage types. Kernels know them by these names. The two widest are only moved, as two and four words."""

    F32, F16, U8, S8, S16, S32, S64, S128 = range(8)

    @classmethod
    def of(cls, dtype: np.dtype[np.generic]) -> Element:
        return cls[f"{_KIND_LETTERS[dtype.kind]}{8 * dtype.itemsize}"]

    @property
    def is_float(self) -> bool:
        return self in (Element.F32, Element.F16)

    @property
    def size(self) -> int:
        return int(self.name[1:]) // 8

    @property
    def summed_as(self) -> Element:
        return Element.F32 if self.is_float else Element.S32


class Reduction(enum.IntEnum):
    """Kernels know them by these names."""

    TOTAL, MAXIMUM, MINIMUM = range(3)


@dataclass(eq=False)
class Slot:
    """Memory that a launch needs. A constant has its `buffer`; the others get `nbytes` when the program is loaded."""

    nbytes: int
    buffer: object = None


@dataclass(frozen=True, eq=False)
class Derived:
    """`compute(*sizes)`: what free sizes give by other means than integer arithmetic."""

    compute: Callable[..., Any]
    sizes: tuple[int, ...]


class Seat(NamedTuple):
    """Neighbouring launches with one `convoy` number run as one."""

    convoy: int
    buffers: tuple[int, ...]  # each slot's, among the convoy's


@dataclass(frozen=True, eq=False)
class Launch:
    """`constants` are compiled into the kernel and `arguments` are passed to it; any argument may be made a constant.

    A kernel knows those and its buffers by name. Work-groups have one axis, of `constants["WG"]` items, and `groups`
    counts them along three. All these are of the planned run; `free_arguments` and `free_groups` say which of them
    follow free sizes, and how. Free arguments come first.
    """

    kernel: str
    constants: Constants
    arguments: Numbers
    reads: Mapping[str, Slot]
    writes: Mapping[str, Slot]
    groups: tuple[int, int, int]
    free_arguments: Mapping[str, int | Derived] = field(default_factory=dict)
    free_groups: tuple[int, int, int] | None = None
    most_groups: int | None = None  # in one of the driver's dispatches, where a watchdog ends long ones
    # Where it may run on a part of the batch: the first axis passes the images in order, this many groups at a time.
    abreast: int | None = None
    seat: Seat | None = None

    @property
    def is_free(self) -> bool:
        return bool(self.free_arguments or self.free_groups)

    @property
    def is_cut(self) -> bool:
        """Whether `most_groups` makes several dispatches of it, in any run."""
        return self.most_groups is not None and (self.is_free or math.prod(self.groups) > self.most_groups)

    @property
    def watchdog_share(self) -> float:
        """How much it is of the work that one flush may hand over."""
        return 0 if self.most_groups is None else 1 if self.is_cut else math.prod(self.groups) / self.most_groups

    @property
    def has_offset(self) -> bool:
        """Whether a dispatch may start at another group than the first."""
        return self.is_cut or self.abreast is not None

    @property
    def takes_turns(self) -> bool:
        return "TAKES_TURNS" in self.constants

    @property
    def texel(self) -> Element | None:
        """Where the view `weights` reads the constant buffer `params` as an image: the type of a texel's four lanes."""
        return Element(int(self.constants["WEIGHT_T"])) if "SAMPLES_WEIGHTS" in self.constants else None

    @property
    def slots(self) -> dict[str, Slot]:
        return {**self.reads, **self.writes}

    @property
    def group_size(self) -> int:
        return int(self.constants["WG"])

    @property
    def variant(self) -> tuple[object, ...]:
        """Equal for launches that can share one compiled kernel."""
        names = tuple(self.arguments), len(self.free_arguments), tuple(self.slots)
        return self.kernel, repr(self.constants), *names, self.has_offset
