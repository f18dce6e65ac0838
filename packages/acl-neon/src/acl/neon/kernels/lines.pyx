"""Links that work along one axis: the channels of each pixel, or the pixels of each row."""

cimport cython
from libc.math cimport INFINITY, powf, rint, rintf
from libc.stdint cimport INT32_MAX, int64_t

from acl.neon.kernels.link cimport Job, Link, Span, Tiling, row_of, target_row
from acl.neon.kernels.pooling cimport Scaling, scale_for, scaling_of
from acl.neon.runtime.image cimport Geometry, Operands, elements, has_pixels, has_shape, run_of_rows
from acl.neon.runtime.kernel cimport Setting, padded
from acl.neon.ukernels.table cimport (CENTRED, FLOAT32, INT32, INT64, LONGEST_KEYED_LINE, MAXIMUM, SUM, Block,
                                      CentredLine, Clamp, Lines, Reduction, index)

cdef enum:
    SUMMED_APART = 8  # sums that do not wait for each other

ctypedef fused number:
    float
    short

ctypedef fused item:
    char
    short
    int
    int64_t


@cython.internal
cdef class LineLink(Link):
    """Works on pieces that hold `inner` lines of `length` elements, which are `inner` apart."""

    cdef bint along_channels
    cdef index results  # the length of a line in the target; 0 where it is the same as in the source
    cdef double cycles, line_cycles  # for each element of the source, and for each line

    def __cinit__(self, operands, bint along_channels, *arguments):
        self.along_channels = along_channels

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef index channels = geo.source.channels, length = channels if self.along_channels else geo.source.width
        cdef index results = self.results or length
        if length < 1:
            return False
        tiling.cycles = elements(&geo.source) * (self.cycles + self.line_cycles / length)
        if self.along_channels:
            return has_pixels(&geo.source, &geo.target, channels) and geo.target.channels == results
        return (has_shape(&geo.source, geo.target.batch, geo.target.height, length, geo.target.channels)
                and geo.target.width == results and geo.source.pixel_stride == channels * geo.source.itemsize
                and geo.target.pixel_stride == channels * geo.target.itemsize)

    cdef void apply(self, const Job* job, const char* source, char* target, index length, index inner) noexcept nogil:
        pass  # abstract

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef index y, x
        cdef const char* source
        cdef char* target
        for y in range(job.rows.first, job.rows.end):
            source, target = row_of(job, &geo.source, y), row_of(job, &geo.target, y)
            if self.along_channels:
                for x in range(geo.source.width):
                    self.apply(job, source + x * geo.source.pixel_stride, target + x * geo.target.pixel_stride,
                               geo.source.channels, 1)
            else:
                self.apply(job, source, target, geo.source.width, geo.source.channels)


cdef inline short requantized(int total, float scale, Clamp clamp) noexcept nogil:
    return <short>rintf(min(clamp.highest, max(clamp.lowest, <float>total * scale)))


@cython.final
cdef class Softmax(LineLink):
    cdef float beta
    cdef bint log

    def __init__(self, Operands operands, along_channels, float beta, bint log):
        operands.require(FLOAT32, FLOAT32)
        self.beta, self.log, self.cycles, self.line_cycles = beta, log, 4, 60

    cdef void apply(self, const Job* job, const char* source, char* target, index length, index inner) noexcept nogil:
        cdef Lines lines = Lines(<const float*>source, <float*>target, length, inner)
        self.table.softmax(&lines, self.beta, self.log)


@cython.final
cdef class CentredSoftmax(LineLink):
    """The scratch holds `exponentials`, scaled for the lines' length as core's rule has it, and then one line."""

    cdef const double[::1] exponentials
    cdef int fraction_bits
    cdef float scale
    cdef Clamp clamp

    def __init__(self, Operands operands, along_channels, const double[::1] exponentials not None, int bits,
                 float scale, bounds):
        operands.require(CENTRED, CENTRED)
        if exponentials.shape[0] != 256 or not 0 <= bits <= 16:
            raise ValueError("a softmax has a table of 256 terms, and 16 bits of fraction at most")
        self.exponentials, self.fraction_bits, self.scale = exponentials, bits, scale
        self.clamp.lowest, self.clamp.highest = bounds
        self.cycles, self.line_cycles = 2, 60

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef index length = geo.source.channels if self.along_channels else geo.source.width
        tiling.scratch_bytes = 256 * sizeof(int) + padded(length * sizeof(int)) + padded(length * sizeof(short))
        return LineLink.bind(self, setting, geo, tiling)

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef index i, unit = INT32_MAX // (job.geo.source.channels if self.along_channels else job.geo.source.width)
        for i in range(0 if job.resumes else 256):
            (<int*>job.scratch)[255 - i] = <int>rint(self.exponentials[i] * unit)
        LineLink.compute(self, job)

    cdef void apply(self, const Job* job, const char* source, char* target, index length, index inner) noexcept nogil:
        cdef CentredLine line = CentredLine(source, target, length, <const int*>job.scratch, <int*>job.scratch + 256,
                                            self.fraction_bits, self.scale, self.clamp)
        cdef short* gathered = <short*>(<char*>line.terms + padded(length * sizeof(int)))
        cdef index lane, i
        if inner == 1:
            self.table.softmax_centred(&line)
            return
        line.source = line.target = <char*>gathered
        for lane in range(inner):
            for i in range(length):
                gathered[i] = (<const short*>source)[lane + i * inner]
            self.table.softmax_centred(&line)
            for i in range(length):
                (<short*>target)[lane + i * inner] = gathered[i]


@cython.final
cdef class Normalize(LineLink):
    cdef bint centres
    cdef float epsilon
    cdef const float[::1] scale, offset

    def __init__(self, Operands operands, along_channels, bint centres, float epsilon, const float[::1] scale=None,
                 const float[::1] offset=None):
        """`scale` and `offset` run along the channels, and are padded by a vector."""
        operands.require(FLOAT32, FLOAT32)
        self.centres, self.epsilon, self.scale, self.offset, self.cycles = centres, epsilon, scale, offset, 3

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        return LineLink.bind(self, setting, geo, tiling) and (self.scale is None or (
            min(self.scale.shape[0], self.offset.shape[0]) >= geo.source.channels + self.table.lanes
            and (self.along_channels or geo.source.channels > 1)))

    cdef void apply(self, const Job* job, const char* source, char* target, index length, index inner) noexcept nogil:
        cdef Lines lines = Lines(<const float*>source, <float*>target, length, inner)
        if self.scale is None:
            self.table.normalize(&lines, self.centres, self.epsilon, NULL, NULL)
        else:
            self.table.normalize(&lines, self.centres, self.epsilon, &self.scale[0], &self.offset[0])


@cython.final
cdef class NormalizeLocally(LineLink):
    cdef index before, after
    cdef float scale, beta, bias

    def __init__(self, Operands operands, along_channels, index before, index after, float scale, float beta,
                 float bias):
        operands.require(FLOAT32, FLOAT32)
        self.before, self.after, self.scale, self.beta, self.bias, self.cycles = before, after, scale, beta, bias, 40

    cdef void apply(self, const Job* job, const char* source, char* target, index length, index inner) noexcept nogil:
        cdef const float* line = <const float*>source
        cdef index i, neighbour
        cdef float squares
        for i in range(length):
            squares = 0
            for neighbour in range(max(0, i - self.before), min(length, i + self.after + 1)):
                squares += line[neighbour] * line[neighbour]
            (<float*>target)[i] = line[i] / powf(self.bias + self.scale * squares, self.beta)


@cython.final
cdef class ReduceChannels(LineLink):
    cdef Reduction kind
    cdef Scaling scaling

    def __init__(self, Operands operands, along_channels, Reduction kind, scaling):
        operands.require(operands.target.element, CENTRED if operands.target.element == CENTRED else FLOAT32)
        self.kind, self.scaling, self.results, self.cycles = kind, scaling_of(scaling), 1, 3

    cdef void apply(self, const Job* job, const char* source, char* target, index length, index inner) noexcept nogil:
        cdef float scale = scale_for(&self.scaling, length)
        if job.geo.source.element == FLOAT32:
            (<float*>target)[0] = reduce_line(<const float*>source, length, self.kind) * scale
        else:
            (<short*>target)[0] = requantized(<int><int64_t>reduce_line(<const short*>source, length, self.kind), scale,
                                              self.scaling.clamp)


cdef inline double reduce_line(const number* line, index length, Reduction kind) noexcept nogil:
    cdef double total = 0 if kind == SUM else -INFINITY if kind == MAXIMUM else INFINITY
    cdef double parts[SUMMED_APART]
    cdef index i, lane, whole = length - length % SUMMED_APART if kind == SUM else 0
    cdef int64_t exact = 0
    if number is short and kind == SUM:
        for i in range(length):
            exact += <int64_t>line[i]
        return exact
    if whole:
        for lane in range(SUMMED_APART):
            parts[lane] = 0
        for i in range(whole // SUMMED_APART):
            for lane in range(SUMMED_APART):
                parts[lane] += line[i * SUMMED_APART + lane]
        for lane in range(SUMMED_APART):
            total += parts[lane]
    for i in range(whole, length):
        if kind == SUM:
            total += line[i]
        elif line[i] != line[i] or (line[i] > total if kind == MAXIMUM else line[i] < total):
            total = line[i]
    return total


cdef inline index largest(const number* line, index length, index stride, bint last) noexcept nogil:
    cdef index _, found = length - 1 if last else 0, step = -1 if last else 1, position = found
    cdef number peak = line[found * stride], x
    for _ in range(length):
        x = line[position * stride]
        if number is float and x != x:
            return position
        found, peak = (position if x > peak else found), (x if x > peak else peak)
        position += step
    return found


@cython.final
cdef class ArgMax(LineLink):
    cdef bint last

    def __init__(self, Operands operands, along_channels, bint last):
        operands.require(CENTRED if operands.source.element == CENTRED else FLOAT32,
                         INT32 if operands.target.element == INT32 else INT64)
        self.last, self.results, self.cycles = last, 1, 2

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef index y = job.rows.first, rows
        cdef Block out
        if not self.along_channels or geo.source.element != CENTRED or geo.source.channels > LONGEST_KEYED_LINE:
            LineLink.compute(self, job)
            return
        while y < job.rows.end:
            rows = min(run_of_rows(&geo.source, y, job.rows.end), run_of_rows(&geo.target, y, job.rows.end))
            out = target_row(job, y, Span(0, 1))
            out.rows *= rows
            self.table.arg_max_centred(row_of(job, &geo.source, y), geo.source.pixel_stride, geo.source.channels,
                                       self.last, geo.target.element, out)
            y += rows

    cdef void apply(self, const Job* job, const char* source, char* target, index length, index inner) noexcept nogil:
        cdef index lane, found
        for lane in range(inner):
            if job.geo.source.element == FLOAT32:
                found = largest(<const float*>source + lane, length, inner, self.last)
            else:
                found = largest(<const short*>source + lane, length, inner, self.last)
            if job.geo.target.element == INT32:
                (<int*>target)[lane] = found
            else:
                (<int64_t*>target)[lane] = found


cdef inline void take_items(const item* source, item* target, const int* indices, index count,
                            index inner) noexcept nogil:
    cdef index i, lane
    if inner == 1:
        for i in range(count):
            target[i] = source[indices[i]]
    else:
        for i in range(count):
            for lane in range(inner):
                target[i * inner + lane] = source[indices[i] * inner + lane]


@cython.final
cdef class Take(LineLink):
    """It only moves elements, so their width is all that matters."""

    cdef const int[::1] indices
    cdef index lowest, highest

    def __init__(self, Operands operands, along_channels, const int[::1] indices not None):
        operands.require(operands.target.element, operands.target.element)
        self.indices, self.results, self.lowest, self.highest = indices, indices.shape[0], min(indices), max(indices)

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef bint fits = LineLink.bind(self, setting, geo, tiling)
        cdef index length = geo.source.channels if self.along_channels else geo.source.width
        tiling.cycles = elements(&geo.target)
        return fits and self.lowest >= 0 and self.highest < length

    cdef void apply(self, const Job* job, const char* source, char* target, index length, index inner) noexcept nogil:
        if job.geo.source.itemsize == 4:
            take_items(<const int*>source, <int*>target, &self.indices[0], self.results, inner)
        elif job.geo.source.itemsize == 2:
            take_items(<const short*>source, <short*>target, &self.indices[0], self.results, inner)
        elif job.geo.source.itemsize == 1:
            take_items(source, target, &self.indices[0], self.results, inner)
        else:
            take_items(<const int64_t*>source, <int64_t*>target, &self.indices[0], self.results, inner)
