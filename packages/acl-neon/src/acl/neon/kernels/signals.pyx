"""The Fourier transform, and random numbers."""

cimport cython
from libc.math cimport cosf, logf, sqrtf
from libc.stdint cimport uint64_t

from acl.neon.kernels.dense_views cimport bind_dense, floats_at
from acl.neon.runtime.image cimport Strided, View, view_of
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div
from acl.neon.runtime.threads cimport atomic_load, swap_if
from acl.neon.ukernels.table cimport FLOAT32, INT64, LARGEST_RADIX, InstructionSet, Table, Transforming, index

cdef enum:
    DRAWN_AT_ONCE = 1024
    DRAW_CYCLES = 40

cdef uint64_t STEP = 0x9E3779B97F4A7C15ULL

cdef struct Ends:
    Strided source, target


def has_small_factors(index length):
    """Whether `Fourier` takes lines of this length."""
    cdef index radix
    for radix in range(2, LARGEST_RADIX + 1):
        while length > 1 and length % radix == 0:
            length //= radix
    return length == 1


@cython.final
cdef class Fourier(Kernel):
    """From (lines, length, parts) to (lines, bins, 2). `roots` holds exp(-2 pi i k / length) for each k."""

    cdef const Table* table
    cdef View source, target
    cdef const float[:, ::1] roots
    cdef bint inverse

    def __init__(self, InstructionSet isa, source, target, const float[:, ::1] roots not None, bint inverse):
        self.table, self.state_bytes, self.roots, self.inverse = isa.table, sizeof(Ends), roots, inverse
        self.source, self.target = view_of(source), view_of(target)
        if not (self.source.element == self.target.element == FLOAT32 and self.source.rank == self.target.rank == 3
                and roots.shape[1] == 2 and has_small_factors(roots.shape[0])):
            raise TypeError("the operands do not suit the kernel")

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef Ends* ends = <Ends*>task.state
        cdef index length = self.roots.shape[0]
        if not (bind_dense(self.source, setting, &ends.source) and bind_dense(self.target, setting, &ends.target)):
            return False
        cdef const index* source = ends.source.shape
        cdef const index* target = ends.target.shape
        task.tiles, task.cycles = ceil_div(source[0], self.table.lanes), 4.0 * ends.target.count
        task.scratch_bytes = 16 * self.table.lanes * (length + 1)
        return source[0] == target[0] and target[1] <= source[1] == length and 1 <= source[2] <= target[2] == 2

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Ends* ends = <const Ends*>state
        cdef index first = tile * self.table.lanes
        cdef Transforming t
        t.lines, t.length = min(self.table.lanes, ends.source.shape[0] - first), self.roots.shape[0]
        t.parts, t.bins, t.inverse = ends.source.shape[2], ends.target.shape[1], self.inverse
        t.source = floats_at(&ends.source, first * t.length * t.parts)
        t.target = floats_at(&ends.target, first * t.bins * 2)
        t.roots, t.scratch = &self.roots[0, 0], <float*>worker.scratch
        self.table.fourier(&t)


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


@cython.final
cdef class NextDraw(Kernel):
    """Adds one to `counter`, and writes where that draw's sequence starts, as core's reference defines it."""

    cdef View target
    cdef uint64_t[::1] counter
    cdef uint64_t seed

    def __init__(self, target, uint64_t[::1] counter not None, uint64_t seed):
        self.target, self.counter, self.seed, self.state_bytes = view_of(target), counter, seed, sizeof(Strided)
        if self.target.element != INT64 or counter.shape[0] != 1:
            raise TypeError("the operands do not suit the kernel")

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        task.tiles = 1
        return bind_dense(self.target, setting, <Strided*>task.state) and (<Strided*>task.state).count == 1

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef uint64_t draw = atomic_load(&self.counter[0])
        while not swap_if(&self.counter[0], &draw, draw + 1):
            pass
        (<uint64_t*>floats_at(<const Strided*>state, 0))[0] = mixed(mixed(self.seed + STEP) + draw * STEP)


@cython.final
cdef class Random(Kernel):
    """`start` is what `NextDraw` wrote."""

    cdef View start, target
    cdef bint normal

    def __init__(self, start, target, bint normal):
        self.start, self.target, self.normal, self.state_bytes = view_of(start), view_of(target), normal, sizeof(Ends)
        if self.start.element != INT64 or self.target.element != FLOAT32:
            raise TypeError("the operands do not suit the kernel")

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef Ends* ends = <Ends*>task.state
        if not (bind_dense(self.start, setting, &ends.source) and bind_dense(self.target, setting, &ends.target)):
            return False
        task.tiles, task.cycles = ceil_div(ends.target.count, DRAWN_AT_ONCE), <double>DRAW_CYCLES * ends.target.count
        return ends.source.count == 1

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Ends* ends = <const Ends*>state
        cdef uint64_t start = (<const uint64_t*>floats_at(&ends.source, 0))[0], bits
        cdef float* out = floats_at(&ends.target, 0)
        cdef float high, low, unit = 1.0 / (1 << 24), turn = 6.283185307179586
        cdef index place
        for place in range(tile * DRAWN_AT_ONCE, min((tile + 1) * DRAWN_AT_ONCE, ends.target.count)):
            bits = mixed(start + <uint64_t>place * STEP)
            high, low = <int>(bits >> 40) * unit, <int>(bits & 0xFFFFFF) * unit
            out[place] = sqrtf(-2 * logf(1 - high)) * cosf(turn * low) if self.normal else high
