"""Finds where a maximum pool takes its results from."""

cimport cython
from libc.stdint cimport int64_t

from acl.neon.kernels.dense_views cimport bind_dense, floats_at
from acl.neon.runtime.image cimport Axis, Strided, View, view_of
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, tiles_for
from acl.neon.ukernels.table cimport FLOAT32, INT64, index

cdef enum:
    MOST_AXES = 6
    TOGETHER = 8  # channels; a fixed number, so that the compiler makes vectors of them

cdef struct BoundMaxima:
    Strided source, target
    const Axis* axes
    index steps[MOST_AXES]  # of a place
    index pixels, tiles


cdef inline void keep_larger(float* best, int* taps, const float* values, int tap, index count) noexcept nogil:
    cdef float kept[TOGETHER]
    cdef int chosen[TOGETHER]
    cdef int lane, wins
    for lane in range(count):
        wins = (<int>(values[lane] <= best[lane]) ^ 1) & <int>(best[lane] == best[lane])
        kept[lane], chosen[lane] = values[lane] if wins else best[lane], taps[lane] ^ (taps[lane] ^ tap) & -wins
    for lane in range(count):
        best[lane], taps[lane] = kept[lane], chosen[lane]


@cython.final
cdef class LocateMaxima(Kernel):
    """`window` is where the table of sizes has an `Axis` for each axis between the batch and the channels."""

    cdef View source, target
    cdef index window, rank
    cdef bint column_major

    def __init__(self, source, target, index window, bint column_major):
        self.source, self.target = view_of(source), view_of(target)
        self.window, self.column_major = window, column_major
        self.rank, self.state_bytes = self.source.rank - 2, sizeof(BoundMaxima)
        if not (self.source.element == FLOAT32 and self.target.element == INT64 and 0 < self.rank <= MOST_AXES
                and self.source.rank == self.target.rank):
            raise TypeError("the operands do not suit the kernel")

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef BoundMaxima* bound = <BoundMaxima*>task.state
        cdef index axis, count, step = 1
        if not (bind_dense(self.source, setting, &bound.source) and bind_dense(self.target, setting, &bound.target)):
            return False
        cdef index channels = bound.source.shape[self.rank + 1]
        bound.axes, task.cycles = <const Axis*>(setting.sizes + self.window), bound.target.count
        for count in range(self.rank):
            axis = count if self.column_major else self.rank - 1 - count
            bound.steps[axis], step = step, step * bound.source.shape[1 + axis]
            task.cycles *= bound.axes[axis].kernel
        bound.pixels, task.scratch_bytes = bound.target.count // max(channels, 1), 8 * channels
        bound.tiles = task.tiles = min(bound.pixels, tiles_for(setting, task.cycles))
        return (bound.source.shape[0] == bound.target.shape[0] and bound.target.shape[self.rank + 1] == channels
                and step >> 31 == 0)

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const BoundMaxima* bound = <const BoundMaxima*>state
        cdef index pixel, channel, channels = bound.source.shape[self.rank + 1]
        cdef float* best = <float*>worker.scratch
        cdef int* places = <int*>(best + channels)
        cdef int64_t* out = <int64_t*>floats_at(&bound.target, 0)
        for pixel in range(bound.pixels * tile // bound.tiles, bound.pixels * (tile + 1) // bound.tiles):
            if not self.search(bound, pixel, best, places):
                for channel in range(channels):
                    places[channel] = 0
            for channel in range(channels):
                out[pixel * channels + channel] = places[channel]

    cdef bint search(self, const BoundMaxima* bound, index pixel, float* best, int* places) noexcept nogil:
        """False if the window holds only padding."""
        cdef index[MOST_AXES] first, end, at
        cdef const index* sizes = bound.source.shape + 1
        cdef index axis, start, gap, read, place, channel, channels = sizes[self.rank]
        cdef const float* values
        cdef bint is_first = True
        for axis in range(self.rank - 1, -1, -1):
            gap = bound.axes[axis].dilation
            start = pixel % bound.target.shape[1 + axis] * bound.axes[axis].stride - bound.axes[axis].padding
            pixel //= bound.target.shape[1 + axis]
            at[axis] = first[axis] = start if start >= 0 else start + ceil_div(-start, gap) * gap
            end[axis] = min(sizes[axis], start + bound.axes[axis].kernel * gap)
            if first[axis] >= end[axis]:
                return False
        while at[0] < end[0]:
            read, place = pixel, 0
            for axis in range(self.rank):
                read, place = read * sizes[axis] + at[axis], place + at[axis] * bound.steps[axis]
            values, channel = floats_at(&bound.source, read * channels), 0
            while is_first and channel < channels:
                best[channel], places[channel] = values[channel], place
                channel += 1
            while channel + TOGETHER <= channels:
                keep_larger(best + channel, places + channel, values + channel, place, TOGETHER)
                channel += TOGETHER
            keep_larger(best + channel, places + channel, values + channel, place, channels - channel)
            is_first, axis = False, self.rank - 1
            at[axis] += bound.axes[axis].dilation
            while axis and at[axis] >= end[axis]:
                at[axis], axis = first[axis], axis - 1
                at[axis] += bound.axes[axis].dilation
        return True
