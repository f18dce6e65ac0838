"""Decides where each tensor lives, so that views, concatenations and channel slices cost no copy."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from acl.core import DataType, Node, Program, TensorInfo, Value, ops
from acl.core.backend.arena import Lifetime, plan_arena
from acl.core.ir.constant import WeightCache
from acl.core.numerics.quantized import centred
from acl.core.sizes import estimate, surely_equal
from acl.core.types import Array

from ..runtime.allocation import allocate
from ..ukernels.table import Element
from .holding import byte_offset
from .kinds import is_exact
from .location import ELEMENTS, NUMPY_TYPES, Location, View, stored_bytes

NCHW_TO_NHWC = (0, 2, 3, 1)
_STRIDED_PRODUCTS = (ops.Attention, ops.MatMul)
_STRIDED_COPIES = (ops.Transpose, ops.Slice, ops.Concat)


@dataclass(frozen=True)
class Buffers:
    """All the memory that a routine's kernels name. The inputs come first, and then the outputs."""

    count: int
    bytes_slot: int  # where the table of sizes lists their sizes
    input_count: int
    outputs: list[tuple[int, int, np.dtype[np.generic]]]  # the slot of each one's shape, its rank and its type
    constants: dict[int, Array]
    lifetimes: list[tuple[int, int, int]]  # (buffer, first step, last step), from the bottom of the arena up


class MemoryMap:
    """`reads_planes(node)` says whether a convolution can take its input in NCHW order.

    The values in `held` are bytes, which only links read and write.
    """

    def __init__(
        self, program: Program, weights: WeightCache, reads_planes: Callable[[Node], bool], held: dict[Value, Element]
    ) -> None:
        self.held = held
        self.readers, self._writers, self._weights = program.readers(), program.writers(), weights
        self.sizes: list[int] = []  # every extent that a kernel reads
        self.kept: list[object] = []  # entries of the weight cache, which the routine must keep alive
        self.step = 0
        self._program = program
        self._buffer_bytes: list[int] = []
        self._constants: dict[int, Array] = {}
        self._uses: dict[int, tuple[int, int]] = {}
        self._locations = {
            value: Location.dense(self._new_buffer(value.info.nbytes), value.info)
            for value in (*program.inputs, *program.outputs)
        }
        self._port_count = len(self._buffer_bytes)
        for node in reversed(program.nodes):
            self._write_in_place(node)
        for node in program.nodes:
            if node.output not in self._locations and (view := self._view(node, reads_planes)):
                self._locations[node.output] = view

    def is_free(self, value: Value) -> bool:
        """Whether `value` is computed, and need not be in any particular place."""
        return value in self._writers and value not in self._locations

    def element(self, value: Value) -> Element:
        return self.held.get(value, ELEMENTS[value.data_type])

    def offset(self, value: Value) -> int | None:
        """What it has above its centred values, if it is held as bytes."""
        return byte_offset(value.info, self.held[value]) if value in self.held else None

    def location(self, value: Value) -> Location:
        """Where `value` is. That memory is now in use during `self.step`."""
        location = self.locate(value)
        if location.buffer >= self._port_count and location.buffer not in self._constants:
            self._uses[location.buffer] = self._uses.get(location.buffer, (self.step,))[0], self.step
        return location

    def locate(self, value: Value) -> Location:
        if value not in self._locations:
            self._locations[value] = self._new_location(value)
        return self._locations[value]

    def add_constant(self, block: Array) -> int:
        """A buffer for contiguous data that no run changes."""
        buffer = self._new_buffer(block.nbytes)
        self._constants[buffer] = block.reshape(-1).view(np.uint8)
        return buffer

    def add_temporary(self, info: TensorInfo) -> Location:
        """A place in the arena that only the kernels of this step use."""
        buffer = self._new_buffer(stored_bytes(info))
        self._uses[buffer] = self.step, self.step
        return Location.dense(buffer, info)

    def add_sizes(self, sizes: Iterable[int]) -> int:
        """Returns the slot of the first."""
        slot = len(self.sizes)
        self.sizes += sizes
        return slot

    def view(self, place: Location) -> View:
        slot = self.add_sizes((place.offset, *place.shape, *place.strides))
        return View(place.buffer, place.element, len(place.shape), slot)

    def finish(self) -> Buffers:
        """Call it once every step has said what it uses."""
        lifetimes = [(buffer, *steps) for buffer, steps in self._uses.items()]
        offsets, _ = plan_arena(
            [Lifetime(estimate(self._buffer_bytes[buffer]), *steps) for buffer, *steps in lifetimes]
        )
        return Buffers(
            len(self._buffer_bytes),
            self.add_sizes(self._buffer_bytes),
            len(self._program.inputs),
            [(self.add_sizes(value.shape), value.info.rank, value.info.dtype) for value in self._program.outputs],
            self._constants,
            [lifetime for _, lifetime in sorted(zip(offsets, lifetimes))],
        )

    def _new_buffer(self, nbytes: int) -> int:
        self._buffer_bytes.append(nbytes)
        return len(self._buffer_bytes) - 1

    def _new_location(self, value: Value) -> Location:
        if value.constant is not None:
            stored = self._weights.get(value.constant, ("neon", value.info), lambda data: _stored(data, value))
            self.kept.append(stored)
            return Location.dense(self.add_constant(stored), value.info)
        element = self.element(value)
        # Gaps pay where a convolution writes what only convolutions read.
        if all(isinstance(node.op, ops.Convolving) for node in (self._writers[value], *self.readers.get(value, []))):
            place = Location.spread(len(self._buffer_bytes), value.info, element)
            self._new_buffer(value.shape[0] * place.strides[0])
            return place
        return Location.dense(self._new_buffer(value.info.size * NUMPY_TYPES[element].itemsize), value.info, element)

    def _write_in_place(self, node: Node) -> None:
        if isinstance(node.op, ops.Reshape) and node.output in self._locations and self.is_free(node.operands[0]):
            self._locations[node.operands[0]] = self._locations[node.output].reshaped(node.operands[0].shape)
        elif isinstance(node.op, ops.Transpose) and self._comes_from_product(node.source):
            place = self.locate(node.output).transposed(np.argsort(node.op.permutation).tolist())
            if self._can_be_written(node.source, place):
                self._locations[node.source] = place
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
                return view if planar or view.is_dense or self._is_read_as_it_lies(output, view) else None
            case ops.Broadcast() if all(isinstance(each.op, _STRIDED_PRODUCTS) for each in self.readers[output]):
                view = self.locate(source).broadcast(output.shape)
                return view if view.has_whole_rows else None
        return None

    def _fits(self, value: Value, place: Location) -> bool:
        if place.is_dense or self._is_read_as_it_lies(value, place):
            return True
        return _has_even_gaps(place) and all(map(_takes_gaps, self.readers.get(value, [])))

    def _is_read_as_it_lies(self, value: Value, place: Location) -> bool:
        """Whether all its readers are copies, or products that take rows at any stride."""

        def takes(reader: Node) -> bool:
            if isinstance(reader.op, ops.Reshape):
                view = place.viewed_as(reader.output.shape)
                return view is not None and (reader.output in self._locations or self._fits(reader.output, view))
            if isinstance(reader.op, _STRIDED_PRODUCTS):
                return place.has_whole_rows
            return isinstance(reader.op, _STRIDED_COPIES)

        return all(map(takes, self.readers.get(value, [])))

    def _comes_from_product(self, value: Value) -> bool:
        if not self.is_free(value) or len(self.readers[value]) > 1:
            return False
        writer = self._writers[value]
        if isinstance(writer.op, ops.Reshape):
            return self._comes_from_product(writer.source)
        return isinstance(writer.op, _STRIDED_PRODUCTS)

    def _can_be_written(self, value: Value, place: Location | None) -> bool:
        writer = self._writers[value]
        if place is not None and isinstance(writer.op, ops.Reshape):
            return self._can_be_written(writer.source, place.viewed_as(writer.source.shape))
        return place is not None and place.has_whole_rows

    def _fits_writer(self, value: Value, place: Location) -> bool:
        return place.is_dense or (_has_even_gaps(place) and _takes_gaps(self._writers[value]))


def works_on_pixels(node: Node) -> bool:
    """Whether its kernel walks the rows of an NHWC image, whose pixels may lie apart or in a ring."""
    if is_exact(node) or (node.source.info.rank != 4 and not node.op.is_elementwise):
        return False
    if isinstance(node.op, ops.ArgMax | ops.Softmax | ops.Take):
        return node.op.axis == 3
    return node.op.is_elementwise or isinstance(node.op, ops.Convolving | ops.Pool2D | ops.Resize)


def _has_even_gaps(place: Location) -> bool:
    """Whether it is an image whose pixels are evenly spaced."""
    if len(place.shape) != 4:
        return False
    (_, height, width, _), pixel = place.shape, place.strides[2]
    return surely_equal(place.strides, (height * width * pixel, width * pixel, pixel, place.itemsize)) and pixel > 0


def _takes_gaps(node: Node) -> bool:
    is_copy = node.op.is_movement and not isinstance(node.op, ops.Reshape | ops.Take)
    return node.output.info.rank == 4 and (is_copy or works_on_pixels(node))


def _stored(data: Array, value: Value) -> Array:
    stored = centred(data, value.info, np.int16) if value.data_type.is_quantized else data
    block = allocate(max(1, stored.nbytes))
    block[: stored.nbytes].view(stored.dtype).reshape(stored.shape)[...] = stored
    return block
