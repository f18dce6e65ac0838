"""Pools the bins of regions. A place of the walk is one bin, with all of its channels."""

from acl.core import ArgumentError

cimport cython
from libc.math cimport INFINITY, fmaxf, fminf

from acl.neon.kernels.walk cimport Route, Run, Walk, data_at, is_consecutive, own_size, own_stride, report
from acl.neon.runtime.kernel cimport Task
from acl.neon.ukernels.table cimport FLOAT32, index

cdef enum:
    TARGET
    SOURCE
    IMAGES
    ROWS
    COLUMNS

cdef struct Span:  # a bin's samples along one axis of the image
    float first, step
    index count, size, stride

cdef struct Tap:  # the pixel at or before a sample, and the share of the next one
    index offset
    float share


cdef inline Span span_of(const Run* run, index place, index axis, index most_samples) noexcept nogil:
    cdef const float* numbers = <const float*>data_at(run, ROWS + axis, place)
    cdef Span span
    span.first, span.step, span.count = numbers[0], numbers[1], <index>fminf(fmaxf(numbers[2], 0), most_samples)
    span.size, span.stride = own_size(run.route, SOURCE, 1 + axis), own_stride(run.route, SOURCE, 1 + axis)
    return span


cdef inline Tap tap_of(const Span* span, index sample) noexcept nogil:
    cdef float place = span.first + <float>sample * span.step
    cdef index last = span.size - 1
    cdef Tap tap
    if place > 0 and place < <double>last:
        tap.offset, tap.share = <index>place * span.stride, place - <index>place
    else:
        tap.offset, tap.share = last * span.stride if place > 0 else 0, 0
    return tap


cdef inline void add_pixel(float* sums, const char* pixel, float weight, index channels) noexcept nogil:
    cdef index i
    for i in range(channels):
        sums[i] += weight * (<const float*>pixel)[i]


cdef inline void add_between(float* sums, const char* row, Tap tap, index stride, float weight,
                             index channels) noexcept nogil:
    """A pixel without a share is not read: it may lie beyond the edge, or be infinite."""
    add_pixel(sums, row + tap.offset, weight * (<float>1 - tap.share), channels)
    if tap.share > 0:
        add_pixel(sums, row + tap.offset + stride, weight * tap.share, channels)


cdef inline void keep_larger(float* largest, const float* pixel, index channels) noexcept nogil:
    cdef index i
    for i in range(channels):
        largest[i] = pixel[i] if (pixel[i] > largest[i]) | (pixel[i] != pixel[i]) else largest[i]


@cython.final
cdef class PoolBins(Walk):
    cdef index most_rows, most_columns
    cdef bint averages

    def __init__(self, target, source, images, rows, columns, most_samples, bint averages):
        self.take((target, source, images, rows, columns), (1, 4, 0, 1, 1))
        if any([view.element != FLOAT32 for view in (target, source, images, rows, columns)]):
            raise TypeError("the kernel takes only floats")
        self.most_rows, self.most_columns = most_samples
        self.averages = averages

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        task.cycles = min(self.most_rows * self.most_columns, 16) * (20.0 + own_size(route, TARGET, 0))
        return (own_size(route, TARGET, 0) == own_size(route, SOURCE, 3)
                and own_size(route, SOURCE, 1) > 0 and own_size(route, SOURCE, 2) > 0
                and own_size(route, ROWS, 0) == 3 and own_size(route, COLUMNS, 0) == 3
                and is_consecutive(route, TARGET, 0) and is_consecutive(route, SOURCE, 3)
                and is_consecutive(route, ROWS, 0) and is_consecutive(route, COLUMNS, 0))

    def error(self, index fault):
        return ArgumentError(f"a region's image lies outside the batch of {own_size(<const Route*>fault, SOURCE, 0)}")

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef index place
        cdef float image
        for place in range(run.count):
            image = (<const float*>data_at(run, IMAGES, place))[0]
            if not 0 <= image < <double>own_size(run.route, SOURCE, 0):
                report(run.worker, <index>run.route)
                return
            self.pool(<float*>data_at(run, TARGET, place),
                      data_at(run, SOURCE, place) + <index>image * own_stride(run.route, SOURCE, 0),
                      span_of(run, place, 0, self.most_rows), span_of(run, place, 1, self.most_columns),
                      own_size(run.route, TARGET, 0))

    cdef void pool(self, float* target, const char* image, Span rows, Span columns, index channels) noexcept nogil:
        cdef index i, y, x, samples = rows.count * columns.count
        cdef float weight = <float>1 / max(samples, 1), start = 0 if self.averages or samples == 0 else -INFINITY
        cdef Tap down, across
        for i in range(channels):
            target[i] = start
        for y in range(rows.count):
            down = tap_of(&rows, y)
            for x in range(columns.count):
                across = tap_of(&columns, x)
                if not self.averages:
                    keep_larger(target, <const float*>(image + down.offset + across.offset), channels)
                    continue
                add_between(target, image + down.offset, across, columns.stride, weight * (<float>1 - down.share),
                            channels)
                if down.share > 0:
                    add_between(target, image + down.offset + rows.stride, across, columns.stride,
                                weight * down.share, channels)
