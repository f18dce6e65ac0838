"""Decides where each tensor lives, so that views, concatenations and channel slices cost no copy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from acl.core import DataType, Node, Program, Value, ops
from acl.core.backend.arena import Lifetime, plan_arena
from acl.core.ir.constant import WeightCache
from acl.core.numerics.quantized import centred
from acl.core.types import Array

from ..runtime.allocation import allocate
from ..runtime.image import Memory
from .location import Location, spread_strides, stored_bytes

# Operators whose kernels take images with gaps between their pixels.
_TAKE_GAPS = (
    ops.Conv2D,
    ops.DepthwiseConv2D,
    ops.Pool2D,
    ops.Resize,
    ops.Activation,
    ops.Binary,
    ops.Convert,
    ops.Reinterpret,
    ops.Concat,
    ops.Slice,
    ops.Pad,
    ops.Transpose,
)
NCHW_TO_NHWC = (0, 2, 3, 1)


class Storage:
    """`reads_planes(node)` says whether a convolution can take its input in NCHW order."""

    def __init__(self, program: Program, weights: WeightCache, reads_planes: Callable[[Node], bool]) -> None:
        self.readers, self._writers, self._weights = program.readers(), program.writers(), weights
        self._locations: dict[Value, Location] = {}
        self._in_arena: set[Memory] = set()
        self._uses: dict[Memory, tuple[int, int]] = {}
        self.step = 0
        self.ports = [Memory(value.info.nbytes) for value in (*program.inputs, *program.outputs)]
        for value, memory in zip((*program.inputs, *program.outputs), self.ports):
            self._locations[value] = Location.dense(memory, value.info)
        for node in reversed(program.nodes):
            self._write_in_place(node)
        for node in program.nodes:
            if node.output not in self._locations and (view := self._view(node, reads_planes)):
                self._locations[node.output] = view

    def is_free(self, value: Value) -> bool:
        """Whether `value` is computed, and need not be in any particular place."""
        return value in self._writers and value not in self._locations

    def location(self, value: Value) -> Location:
        """Where `value` is. That memory is now in use during `self.step`."""
        location = self.locate(value)
        if location.memory in self._in_arena:
            self._uses[location.memory] = self._uses.get(location.memory, (self.step,))[0], self.step
        return location

    def locate(self, value: Value) -> Location:
        if value not in self._locations:
            location = Location.dense(Memory(stored_bytes(value.info)), value.info)
            if value.constant is None:
                location = self._spread(value, location)
                self._in_arena.add(location.memory)
            else:
                stored = self._weights.get(value.constant, ("neon", value.info), lambda data: _stored(data, value))
                location.memory.place(stored)
            self._locations[value] = location
        return self._locations[value]

    def allocate_arena(self) -> int:
        """Give the tensors their addresses, once every step has said what it uses. Returns the arena's size."""
        offsets, size = plan_arena([Lifetime(memory.nbytes, *steps) for memory, steps in self._uses.items()])
        arena = allocate(size)
        for memory, offset in zip(self._uses, offsets):
            memory.place(arena, offset)
        return size

    def _spread(self, value: Value, dense: Location) -> Location:
        """Gaps pay where a convolution writes what only convolutions read."""
        nodes = self._writers[value], *self.readers.get(value, [])
        if not all(isinstance(node.op, ops.Convolving) for node in nodes):
            return dense
        strides = spread_strides(value.shape, dense.itemsize)
        return replace(dense, memory=Memory(value.shape[0] * strides[0]), strides=strides)

    def _write_in_place(self, node: Node) -> None:
        if isinstance(node.op, ops.Reshape) and node.output in self._locations and self.is_free(node.operands[0]):
            self._locations[node.operands[0]] = self._locations[node.output].reshaped(node.operands[0].shape)
        elif isinstance(node.op, ops.Concat):
            start = 0
            for value in node.operands:
                share = self.locate(node.output).cut(node.op.axis, start, value.shape[node.op.axis])
                start += value.shape[node.op.axis]
                if self.is_free(value) and self._fits(value, share) and self._fits_writer(value, share):
                    self._locations[value] = share

    def _view(self, node: Node, reads_planes: Callable[[Node], bool]) -> Location | None:
        source, output = node.operands[0], node.output
        match node.op:
            case ops.Reshape():
                return self.locate(source).reshaped(output.shape)
            case ops.Slice():
                view = self.locate(source).sliced(node.op.ranges)
                return view if self._fits(output, view) else None
            case ops.Transpose():
                view = self.locate(source).transposed(node.op.permutation)
                planar = (
                    node.op.permutation == NCHW_TO_NHWC
                    and source.data_type is DataType.F32
                    and self.locate(source).is_dense
                    and all(reads_planes(reader) and reader.inputs[3] is not output for reader in self.readers[output])
                )
                return view if view.is_dense or planar else None
        return None

    def _fits(self, value: Value, place: Location) -> bool:
        if place.is_dense:
            return True
        if len(place.shape) != 4:
            return False
        _, height, width, _ = place.shape
        pixel = place.strides[2]
        evenly_spaced = pixel > 0 and place.strides == (height * width * pixel, width * pixel, pixel, place.itemsize)
        return evenly_spaced and all(map(_takes_gaps, self.readers.get(value, [])))

    def _fits_writer(self, value: Value, place: Location) -> bool:
        return place.is_dense or _takes_gaps(self._writers[value])


def _takes_gaps(node: Node) -> bool:
    along_channels = isinstance(node.op, ops.Take | ops.Softmax) and node.op.axis == 3
    return node.output.info.rank == 4 and (along_channels or isinstance(node.op, _TAKE_GAPS))


def _stored(data: Array, value: Value) -> Array:
    stored = centred(data, value.info, np.int16) if value.data_type.is_quantized else data
    block = allocate(max(1, stored.nbytes))
    block[: stored.nbytes].view(stored.dtype).reshape(stored.shape)[...] = stored
    return block
