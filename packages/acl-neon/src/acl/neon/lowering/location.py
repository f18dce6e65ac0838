"""A tensor's place in memory, and its views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from acl.core import TensorInfo
from acl.core.types import Shape

from ..runtime.image import Image, Memory


def element_bytes(info: TensorInfo) -> int:
    return 2 if info.data_type.is_quantized else info.dtype.itemsize


def stored_bytes(info: TensorInfo) -> int:
    return info.size * element_bytes(info)


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def spread_strides(shape: Shape, itemsize: int) -> Shape:
    """An image's strides, with a gap after each pixel if a window's pixels would else crowd into a few cache sets."""
    pixel = itemsize * shape[3]
    pixel += 64 * (pixel % 512 == 0 and shape[2] > 1)
    return shape[1] * shape[2] * pixel, shape[2] * pixel, pixel, itemsize


@dataclass(frozen=True)
class Location:
    memory: Memory
    offset: int
    shape: Shape
    strides: Shape
    itemsize: int

    @classmethod
    def dense(cls, memory: Memory, info: TensorInfo) -> Location:
        return cls(memory, 0, info.shape, dense_strides(info.shape, element_bytes(info)), element_bytes(info))

    @property
    def is_dense(self) -> bool:
        dense = dense_strides(self.shape, self.itemsize)
        return all(size == 1 or stride == wanted for size, stride, wanted in zip(self.shape, self.strides, dense))

    def reshaped(self, shape: Shape) -> Location:
        if shape == self.shape:
            return self
        assert self.is_dense
        return replace(self, shape=shape, strides=dense_strides(shape, self.itemsize))

    def transposed(self, permutation: Sequence[int]) -> Location:
        shape, strides = (tuple(values[axis] for axis in permutation) for values in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def sliced(self, ranges: Sequence[range]) -> Location:
        return replace(
            self,
            offset=self.offset + sum(cut.start * stride for cut, stride in zip(ranges, self.strides)),
            shape=tuple(map(len, ranges)),
            strides=tuple(stride * (cut.step if len(cut) > 1 else 1) for cut, stride in zip(ranges, self.strides)),
        )

    def cut(self, axis: int, start: int, count: int) -> Location:
        ranges = [range(size) for size in self.shape]
        ranges[axis] = range(start, start + count)
        return self.sliced(ranges)

    def broadcast(self, shape: Shape) -> Location:
        own = (stride if size == full else 0 for size, stride, full in zip(self.shape, self.strides, self._tail(shape)))
        return replace(self, shape=shape, strides=(0,) * (len(shape) - len(self.shape)) + tuple(own))

    def image(self) -> Image:
        strides = self.strides if self.shape[3] > 1 else (*self.strides[:3], self.itemsize)
        return Image(self.memory, self.offset, self.shape, strides, self.itemsize)

    def as_rows(self) -> Location:
        """Each vector along the last axis as an image row of one pixel, so that tiles may start at any of them."""
        (size, stride), *others = merge_axes(self.shape[:-1], self.strides[:-1]) or [(1, 0)]
        assert not others
        return replace(self, shape=(1, size, 1, self.shape[-1]), strides=(0, stride, stride, self.strides[-1]))

    def _tail(self, shape: Shape) -> Shape:
        return shape[len(shape) - len(self.shape) :]


def merge_axes(shape: Shape, *strides: Shape) -> list[tuple[int, ...]]:
    """(size, each tensor's stride) for the fewest axes that walk the same elements in the same order."""
    axes: list[tuple[int, ...]] = []
    for size, *steps in zip(shape, *strides):
        if size == 1:
            continue
        if axes and all(outer == size * step for outer, step in zip(axes[-1][1:], steps)):
            size *= axes.pop()[0]
        axes.append((size, *steps))
    return axes
