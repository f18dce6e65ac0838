from acl.neon.runtime.image cimport Image
from acl.neon.ukernels.table cimport InstructionSet, Table, index


cdef struct Span:
    index first
    index end

cdef struct Axis:  # of a sliding window
    index kernel
    index stride
    index padding  # before
    index dilation

cdef struct Job:
    char* rings  # the thread's scratch, which Image.row needs
    char* scratch  # the stage's own part of it
    bint resumes  # whether that still holds what the stage left there for the tile before
    index image
    Span rows
    index part


# Computes any rows of an image, in `parts` pieces that may run apart.
cdef class Stage:
    cdef const Table* table
    cdef readonly Image source, target
    cdef readonly index parts
    cdef index scratch_bytes
    cdef Axis down, across

    cdef int setup(self, InstructionSet isa, Image source, Image target, window=*) except -1
    cdef Span source_rows(self, Span rows) noexcept nogil
    cdef Span unpadded_columns(self) noexcept nogil
    cdef Span part_channels(self, index part) noexcept nogil
    cdef void compute(self, const Job* job) noexcept nogil


cdef inline Span taps_inside(Axis axis, index position, index size) noexcept nogil:
    """The taps of the window at output `position` that meet one of `size` pixels."""
    cdef index start = position * axis.stride - axis.padding, first = 0, end = axis.kernel
    if start < 0:
        first = (axis.dilation - 1 - start) // axis.dilation
    if start + (end - 1) * axis.dilation >= size:
        end = (size - start + axis.dilation - 1) // axis.dilation
    return Span(first, max(first, end))


cdef inline index tap_position(Axis axis, index position, index tap) noexcept nogil:
    return position * axis.stride - axis.padding + tap * axis.dilation
