"""Gathers and scatters.

At each place, `indices` holds coordinates in the first own axes of `table`. They name a block of consecutive elements,
which is the last own axis of `table` and the only one of `blocks`.
"""

from acl.core import ArgumentError

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from acl.neon.kernels.walk cimport (Route, Run, Walk, data_at, is_consecutive, load_integer, own_size, own_stride,
                                    report, store_integer)
from acl.neon.runtime.kernel cimport Task
from acl.neon.ukernels.table cimport FLOAT16, FLOAT32, INT32, INT64, Element, index

cdef enum:
    BLOCKS
    TABLE
    INDICES

cpdef enum Update:  # named as in core
    REPLACE
    ADD
    MUL
    MIN
    MAX


cdef inline bint lies_outside(int64_t coordinate, index size) noexcept nogil:
    return coordinate < -size or coordinate >= size


cdef inline char* find_block(const Run* run, index place, index depth) noexcept nogil:
    """NULL where a coordinate is out of range."""
    cdef const Route* route = run.route
    cdef const char* coordinates = data_at(run, INDICES, place)
    cdef index axis, size, offset = 0
    cdef int64_t coordinate
    for axis in range(depth):
        coordinate = load_integer(coordinates + axis * own_stride(route, INDICES, 0), route.operands[INDICES].element)
        size = own_size(route, TABLE, axis)
        if lies_outside(coordinate, size):
            report(run.worker, <index>route)
            return NULL
        offset += (coordinate + size if coordinate < 0 else coordinate) * own_stride(route, TABLE, axis)
    return data_at(run, TABLE, place) + offset


@cython.internal
cdef class Indexed(Walk):
    cdef index depth

    def __init__(self, blocks, table, indices):
        self.depth = table.rank - blocks.rank
        self.take((blocks, table, indices), (1, self.depth + 1, 1))
        if blocks.element != table.element or indices.element not in (INT32, INT64) or self.depth < 0:
            raise TypeError("the kernel does not take these operands")

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        task.cycles = 4 * self.depth + own_size(route, BLOCKS, 0) * route.operands[BLOCKS].itemsize / 8.0
        return (own_size(route, INDICES, 0) == self.depth
                and own_size(route, BLOCKS, 0) == own_size(route, TABLE, self.depth)
                and is_consecutive(route, BLOCKS, 0) and is_consecutive(route, TABLE, self.depth))

    def error(self, index fault):
        """The fault is the route, in which this seeks the first bad index: tiles may meet them in any order."""
        cdef const Route* route = <const Route*>fault
        cdef const char* data
        cdef index coordinate, place, axis, rest
        cdef int64_t value
        for coordinate in range(self.depth):
            for place in range(route.places):
                data, rest = route.operands[INDICES].address[0] + route.operands[INDICES].offset, place
                for axis in range(route.rank):
                    data += rest % route.sizes[axis] * route.strides[axis][INDICES]
                    rest //= route.sizes[axis]
                value = load_integer(data + coordinate * own_stride(route, INDICES, 0), route.operands[INDICES].element)
                if lies_outside(value, own_size(route, TABLE, coordinate)):
                    return ArgumentError(
                        f"index {value} lies outside an axis of {own_size(route, TABLE, coordinate)} elements")
        return ArgumentError("the indices changed during the run")


cdef inline void gather(const Run* run, index depth, size_t nbytes) noexcept nogil:
    cdef const char* block
    cdef index place
    for place in range(run.count):
        block = find_block(run, place, depth)
        if block == NULL:
            return
        memcpy(data_at(run, BLOCKS, place), block, nbytes)


@cython.final
cdef class Gather(Indexed):
    """It reads only the blocks that it needs, and the table may be unaligned."""

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef index nbytes = own_size(run.route, BLOCKS, 0) * run.route.operands[BLOCKS].itemsize
        if nbytes == 4 and self.depth == 1:  # with a constant size, each memcpy is one move
            gather(run, 1, 4)
        elif nbytes == 8 and self.depth == 1:
            gather(run, 1, 8)
        else:
            gather(run, self.depth, nbytes)


cdef inline void update_floats(float* target, const float* source, index count, Update update) noexcept nogil:
    cdef index i
    for i in range(count):
        if update == ADD:
            target[i] += source[i]
        elif update == MUL:
            target[i] *= source[i]
        elif source[i] != source[i] or (source[i] < target[i] if update == MIN else source[i] > target[i]):
            target[i] = source[i]


cdef inline int64_t updated(int64_t old, int64_t new, Update update) noexcept nogil:
    if update == ADD:
        return <int64_t>(<uint64_t>old + <uint64_t>new)
    if update == MUL:
        return <int64_t>(<uint64_t>old * <uint64_t>new)
    return min(old, new) if update == MIN else max(old, new)


@cython.final
cdef class Scatter(Indexed):
    """Updates the table in place, one block after the other, since indices may repeat."""

    cdef Update update

    def __init__(self, blocks, table, indices, Update update):
        Indexed.__init__(self, blocks, table, indices)
        if update != REPLACE and table.element == FLOAT16:
            raise TypeError("the kernel does not compute on halves")
        self.update, self.in_order = update, True

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef Element element = run.route.operands[TABLE].element
        cdef index place, i, count = own_size(run.route, BLOCKS, 0), size = run.route.operands[TABLE].itemsize
        cdef const char* source
        cdef char* target
        for place in range(run.count):
            source, target = data_at(run, BLOCKS, place), find_block(run, place, self.depth)
            if target == NULL:
                return
            if self.update == REPLACE:
                memcpy(target, source, count * size)
            elif element == FLOAT32:
                update_floats(<float*>target, <const float*>source, count, self.update)
            else:
                for i in range(count):
                    store_integer(target + i * size, element, updated(
                        load_integer(target + i * size, element), load_integer(source + i * size, element),
                        self.update))
