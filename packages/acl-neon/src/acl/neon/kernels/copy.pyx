"""The strided copy behind transposes, slices, broadcasts, padding and concatenation."""

cimport cython
from libc.string cimport memcpy

from acl.neon.runtime.image cimport Memory
from acl.neon.runtime.kernel cimport Kernel, Worker, ceil_div
from acl.neon.ukernels.table cimport Block, InstructionSet, Table, index

cdef enum:
    MOST_AXES = 10
    STRIP = 16  # columns that a transposing copy finishes before the next, so that it uses whole cache lines


cdef struct Extent:
    index size
    index source_stride
    index target_stride


cdef inline void copy_items(const char* source, char* target, Extent rows, Extent columns, size_t size) noexcept nogil:
    cdef index first = 0, row, column
    while first < columns.size:
        for row in range(rows.size):
            for column in range(first, min(first + STRIP, columns.size)):
                memcpy(target + row * rows.target_stride + column * columns.target_stride,
                       source + row * rows.source_stride + column * columns.source_stride, size)
        first += STRIP


@cython.final
cdef class Copy(Kernel):
    """`axes` are (size, source stride, target stride), at least two. A tile is `tile_shape` of the last two."""

    cdef const Table* table
    cdef Memory source, target
    cdef index source_offset, target_offset, itemsize, rank
    cdef Extent axes[MOST_AXES]
    cdef index steps[MOST_AXES]

    def __init__(self, InstructionSet isa, Memory source not None, index source_offset, Memory target not None,
                 index target_offset, axes, index itemsize, tile_shape):
        if not 2 <= len(axes) <= MOST_AXES or min(tile_shape) < 1:
            raise ValueError(f"a copy cannot have axes {axes} and tiles of {tile_shape}")
        shape, source_strides, target_strides = zip(*axes)
        source.require(source_offset, shape, source_strides, itemsize)
        target.require(target_offset, shape, target_strides, itemsize)
        self.source, self.source_offset, self.target, self.target_offset = source, source_offset, target, target_offset
        self.table, self.itemsize, self.rank, self.tiles = isa.table, itemsize, len(axes), 1
        for axis, step in enumerate([1] * (self.rank - 2) + list(tile_shape)):
            self.axes[axis] = Extent(shape[axis], source_strides[axis], target_strides[axis])
            self.steps[axis] = step
            self.tiles *= ceil_div(shape[axis], step)

    cdef void run_tile(self, index tile, Worker* worker) noexcept nogil:
        cdef const char* source = self.source.data + self.source_offset
        cdef char* target = self.target.data + self.target_offset
        cdef Extent rows = self.axes[self.rank - 2], columns = self.axes[self.rank - 1]
        cdef index axis, count, start, row
        for axis in range(self.rank - 1, -1, -1):
            count = ceil_div(self.axes[axis].size, self.steps[axis])
            start, tile = tile % count * self.steps[axis], tile // count
            source += start * self.axes[axis].source_stride
            target += start * self.axes[axis].target_stride
            if axis == self.rank - 1:
                columns.size = min(self.steps[axis], columns.size - start)
            elif axis == self.rank - 2:
                rows.size = min(self.steps[axis], rows.size - start)
        if columns.source_stride == self.itemsize == columns.target_stride:
            for row in range(rows.size):
                memcpy(target + row * rows.target_stride, source + row * rows.source_stride,
                       columns.size * self.itemsize)
        elif (self.itemsize == 4 == columns.target_stride and columns.source_stride == 8
              and columns.size >= self.table.lanes):
            self.table.copy_every_other(source, rows.source_stride,
                                        Block(target, rows.target_stride, rows.size, columns.size))
        elif self.itemsize == 4:  # with a constant size, each memcpy is one move
            copy_items(source, target, rows, columns, 4)
        elif self.itemsize == 2:
            copy_items(source, target, rows, columns, 2)
        elif self.itemsize == 1:
            copy_items(source, target, rows, columns, 1)
        elif self.itemsize == 8:
            copy_items(source, target, rows, columns, 8)
        else:
            copy_items(source, target, rows, columns, self.itemsize)
