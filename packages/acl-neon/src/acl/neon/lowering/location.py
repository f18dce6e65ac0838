"""A tensor's place in memory, and its views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from acl.core import DataType, TensorInfo
from acl.core.sizes import exact_quotient, index_range, length, surely_equal
from acl.core.types import Shape

from ..ukernels.table import Element

ELEMENTS = {
    DataType.F32: Element.FLOAT32,
    DataType.F16: Element.FLOAT16,
    DataType.U8: Element.UINT8,
    DataType.S8: Element.INT8,
    DataType.QASYMM8: Element.CENTRED,
    DataType.QASYMM8_SIGNED: Element.CENTRED,
    DataType.S16: Element.CENTRED,  # held as a centred 8-bit tensor is
    DataType.S32: Element.INT32,
    DataType.S64: Element.INT64,
    DataType.BOOL: Element.BOOLEAN,
}
NUMPY_TYPES = {element: kind.dtype for kind, element in ELEMENTS.items()}
NUMPY_TYPES |= {Element.CENTRED: np.dtype(np.int16), Element.HALF_PAIR: np.dtype(np.int32)}


class View(NamedTuple):
    """A location as kernels take it. The table of sizes holds its offset, shape and strides from `slot` on."""

    buffer: int
    element: Element
    rank: int
    slot: int


def stored_bytes(info: TensorInfo) -> int:
    return info.size * NUMPY_TYPES[ELEMENTS[info.data_type]].itemsize


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Location:
    buffer: int
    offset: int
    shape: Shape
    strides: Shape
    element: Element

    @classmethod
    def dense(cls, buffer: int, info: TensorInfo, element: Element | None = None) -> Location:
        element = ELEMENTS[info.data_type] if element is None else element
        return cls(buffer, 0, info.shape, dense_strides(info.shape, NUMPY_TYPES[element].itemsize), element)

    @classmethod
    def spread(cls, buffer: int, info: TensorInfo, element: Element) -> Location:
        """With a gap after each pixel or row, if those of a window would else crowd into a few cache sets."""
        itemsize = NUMPY_TYPES[element].itemsize
        pixel = itemsize * info.shape[-1]
        pixel += 64 * (exact_quotient(pixel, 512) is not None and info.shape[-2] != 1)
        return cls(buffer, 0, info.shape, (*dense_strides(info.shape[:-1], pixel), itemsize), element)

    @property
    def itemsize(self) -> int:
        return NUMPY_TYPES[self.element].itemsize

    @property
    def is_dense(self) -> bool:
        dense = dense_strides(self.shape, self.itemsize)
        return all(size == 1 or surely_equal(a, b) for size, a, b in zip(self.shape, self.strides, dense))

    def reshaped(self, shape: Shape) -> Location:
        view = self.viewed_as(shape)
        assert view is not None
        return view

    def viewed_as(self, shape: Shape) -> Location | None:
        """None where an axis of `shape` would step unevenly."""
        if surely_equal(shape, self.shape):
            return self
        if self.is_dense or 0 in shape:
            return replace(self, shape=shape, strides=dense_strides(shape, self.itemsize))
        runs, strides = merge_axes(self.shape, self.strides), [self.itemsize]
        for size in reversed(shape):
            if size == 1:
                strides.append(strides[-1])
                continue
            count, stride = runs.pop()
            if (rest := exact_quotient(count, size)) is None:
                return None
            runs += [] if surely_equal(rest, 1) else [(rest, stride * size)]
            strides.append(stride)
        return replace(self, shape=shape, strides=tuple(strides[:0:-1]))

    @property
    def has_whole_rows(self) -> bool:
        """Whether the elements along the last axis are neighbours."""
        return self.shape[-1] == 1 or surely_equal(self.strides[-1], self.itemsize)

    def transposed(self, permutation: Sequence[int]) -> Location:
        shape, strides = (tuple(values[axis] for axis in permutation) for values in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def sliced(self, ranges: Sequence[range]) -> Location:
        return replace(
            self,
            offset=self.offset + sum(cut.start * stride for cut, stride in zip(ranges, self.strides)),
            shape=tuple(map(length, ranges)),
            strides=tuple(
                stride * (1 if surely_equal(length(cut), 1) else cut.step) for cut, stride in zip(ranges, self.strides)
            ),
        )

    def cut(self, axis: int, start: int, count: int) -> Location:
        ranges = [index_range(0, size) for size in self.shape]
        ranges[axis] = index_range(start, start + count)
        return self.sliced(ranges)

    def broadcast(self, shape: Shape) -> Location:
        axes = zip(self.shape, self.strides, self._tail(shape))
        own = (0 if surely_equal(size, 1) and not surely_equal(full, 1) else stride for size, stride, full in axes)
        return replace(self, shape=shape, strides=(0,) * (len(shape) - len(self.shape)) + tuple(own))

    def as_rows(self) -> Location:
        """Each vector along the last axis as an image row of one pixel, so that tiles may start at any of them."""
        (size, stride), *others = merge_axes(self.shape[:-1], self.strides[:-1]) or [(1, 0)]
        assert not others
        return replace(self, shape=(1, size, 1, self.shape[-1]), strides=(0, stride, stride, self.strides[-1]))

    def as_image(self) -> Location:
        """As the links of a chain see it."""
        return self if len(self.shape) == 4 else self.as_rows()

    def in_words(self) -> Location:
        """As a layer with weights sees it, which takes F16 channels in pairs."""
        if self.element != Element.FLOAT16:
            return self
        shape, strides = (*self.shape[:-1], self.shape[-1] // 2), (*self.strides[:-1], 4)
        return replace(self, shape=shape, strides=strides, element=Element.HALF_PAIR)

    def _tail(self, shape: Shape) -> Shape:
        return shape[len(shape) - len(self.shape) :]


def merge_axes(shape: Shape, *strides: Shape) -> list[tuple[int, ...]]:
    """(size, each tensor's stride) for the fewest axes that walk the same elements in the same order."""
    axes: list[tuple[int, ...]] = []
    for size, *steps in zip(shape, *strides):
        if size == 1:
            continue
        if axes and all(surely_equal(outer, size * step) for outer, step in zip(axes[-1][1:], steps)):
            size *= axes.pop()[0]
        axes.append((size, *steps))
    return axes
