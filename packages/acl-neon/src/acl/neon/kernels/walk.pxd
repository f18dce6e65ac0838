from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint64_t

from acl.neon.runtime.image cimport Strided, View
from acl.neon.runtime.kernel cimport Kernel, Task, Worker
from acl.neon.runtime.threads cimport atomic_store
from acl.neon.ukernels.table cimport CENTRED, INT8, INT32, INT64, Element, index, size_of

cdef enum:
    MOST_OPERANDS = 5
    MOST_WALKED_AXES = 8

cdef struct Route:  # a walk in one frame
    Strided operands[MOST_OPERANDS]
    index shared  # how many of their first axes are walked
    index places, tile_places
    index rank  # of the fewest axes that visit the same places in the same order; the innermost comes first
    index sizes[MOST_WALKED_AXES]
    index strides[MOST_WALKED_AXES][MOST_OPERANDS]

cdef struct Run:  # `count` places along the innermost axis, from the `first` of the whole walk
    const Route* route
    Worker* worker
    char* data[MOST_OPERANDS]
    index steps[MOST_OPERANDS]
    index first, count
    bint starts_tile


# Visits each place of the first axes, which its operands share. Any further axes are an operand's own.
cdef class Walk(Kernel):
    cdef View views[MOST_OPERANDS]
    cdef index operand_count, shared
    cdef bint in_order  # whether one thread must visit all places

    cdef int take(self, views, own_ranks) except -1
    # Checks the operands' own axes, and sets the task's scratch and its cycles for each place.
    cdef bint fits(self, const Route* route, Task* task) noexcept nogil
    cdef void apply(self, const Run* run) noexcept nogil


cdef inline index own_size(const Route* route, index operand, index axis) noexcept nogil:
    return route.operands[operand].shape[route.shared + axis]


cdef inline index own_stride(const Route* route, index operand, index axis) noexcept nogil:
    return route.operands[operand].strides[route.shared + axis]


cdef inline bint is_consecutive(const Route* route, index operand, index axis) noexcept nogil:
    return own_size(route, operand, axis) <= 1 or own_stride(route, operand, axis) == route.operands[operand].itemsize


cdef inline char* data_at(const Run* run, index operand, index place) noexcept nogil:
    return run.data[operand] + place * run.steps[operand]


cdef inline void report(Worker* worker, index fault) noexcept nogil:
    atomic_store(<uint64_t*>worker.fault, fault)


cdef inline int64_t load_integer(const char* data, Element element) noexcept nogil:
    if element == INT64:
        return (<const int64_t*>data)[0]
    if element == INT32:
        return (<const int32_t*>data)[0]
    if element == CENTRED:
        return (<const int16_t*>data)[0]
    if element == INT8:
        return (<const int8_t*>data)[0]
    return (<const uint8_t*>data)[0]


cdef inline void store_integer(char* data, Element element, int64_t value) noexcept nogil:
    """It wraps around."""
    if element == INT64:
        (<int64_t*>data)[0] = value
    elif element == INT32:
        (<int32_t*>data)[0] = <int32_t>value
    elif size_of(element) == 2:
        (<int16_t*>data)[0] = <int16_t>value
    else:
        (<uint8_t*>data)[0] = <uint8_t>value
