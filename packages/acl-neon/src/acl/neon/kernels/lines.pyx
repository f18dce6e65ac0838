"""Stages that work along one axis: the channels of each pixel, or the pixels of each row."""

cimport cython
from libc.math cimport INFINITY, powf, rintf
from libc.stdint cimport int64_t

from acl.neon.kernels.chain cimport Job, Stage
from acl.neon.runtime.image cimport Image
from acl.neon.ukernels.table cimport ADD, MAX, Arithmetic, Clamp, InstructionSet, Lines, index

ctypedef fused number:
    float
    short

ctypedef fused item:
    char
    short
    int
    int64_t


cdef class LineStage(Stage):
    """Each piece holds `inner` lines of `length` elements that are `inner` apart, and gives lines of `results`."""

    cdef index pieces, length, inner, results

    cdef int setup_lines(self, InstructionSet isa, Image source, Image target, bint along_channels) except -1:
        self.setup(isa, source, target)
        if along_channels:
            source.require(target.batch, target.height, target.width, source.channels, source.itemsize)
            self.pieces, self.length, self.inner, self.results = source.width, source.channels, 1, target.channels
        else:
            source.require(target.batch, target.height, source.width, target.channels, source.itemsize)
            self.pieces, self.length, self.inner, self.results = 1, source.width, source.channels, target.width
            if (source.pixel_stride != self.inner * source.itemsize
                    or target.pixel_stride != self.inner * target.itemsize):
                raise ValueError("lines along a row need dense rows")
        return 0

    cdef int require(self, index results, index source_size, index target_size) except -1:
        if (self.results, self.source.itemsize, self.target.itemsize) != (results, source_size, target_size):
            raise ValueError("the images do not suit this stage")
        return 0

    cdef void apply(self, const char* source, char* target) noexcept nogil:
        pass  # abstract

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef index y, piece
        cdef const char* source
        cdef char* target
        for y in range(job.rows.first, job.rows.end):
            source, target = self.source.row(job.rings, job.image, y), self.target.row(job.rings, job.image, y)
            for piece in range(self.pieces):
                self.apply(source + piece * self.source.pixel_stride, target + piece * self.target.pixel_stride)


cdef inline short requantized(int total, float scale, Clamp clamp) noexcept nogil:
    return <short>rintf(min(clamp.highest, max(clamp.lowest, <float>total * scale)))


@cython.final
cdef class Softmax(LineStage):
    cdef float beta
    cdef bint log

    def __init__(self, InstructionSet isa, Image source, Image target, bint along_channels, float beta, bint log):
        self.setup_lines(isa, source, target, along_channels)
        self.require(self.length, 4, 4)
        self.beta, self.log = beta, log

    cdef void apply(self, const char* source, char* target) noexcept nogil:
        cdef Lines lines = Lines(<const float*>source, <float*>target, self.length, self.inner)
        self.table.softmax(&lines, self.beta, self.log)


@cython.final
cdef class CentredSoftmax(LineStage):
    cdef const int[::1] terms
    cdef int fraction_bits
    cdef float scale
    cdef Clamp clamp

    def __init__(self, InstructionSet isa, Image source, Image target, bint along_channels,
                 const int[::1] terms not None, int fraction_bits, float scale, bounds):
        self.setup_lines(isa, source, target, along_channels)
        self.require(self.length, 2, 2)
        if terms.shape[0] != 256:
            raise ValueError("a softmax table has 256 terms")
        self.terms, self.fraction_bits, self.scale = terms, fraction_bits, scale
        self.clamp.lowest, self.clamp.highest = bounds

    cdef void apply(self, const char* source, char* target) noexcept nogil:
        cdef const short* line
        cdef index lane, i
        cdef int64_t total, term
        cdef short peak
        for lane in range(self.inner):
            line = <const short*>source + lane
            peak = line[largest(line, self.length, self.inner, False) * self.inner]
            total = 0
            for i in range(self.length):
                total += self.terms[<unsigned char>(peak - line[i * self.inner])]
            for i in range(self.length):
                term = self.terms[<unsigned char>(peak - line[i * self.inner])]
                (<short*>target)[lane + i * self.inner] = requantized((term << self.fraction_bits) // total, self.scale,
                                                                      self.clamp)


@cython.final
cdef class Normalize(LineStage):
    cdef float epsilon
    cdef const float[::1] scale, offset

    def __init__(self, InstructionSet isa, Image source, Image target, bint along_channels, float epsilon,
                 const float[::1] scale=None, const float[::1] offset=None):
        """`scale` and `offset` run along the channels, and are padded by a vector."""
        self.setup_lines(isa, source, target, along_channels)
        self.require(self.length, 4, 4)
        if scale is not None and (min(scale.shape[0], offset.shape[0]) < source.channels + self.table.lanes
                                  or self.inner == 1 and not along_channels):
            raise ValueError("the scale and offset do not fit the channels")
        self.epsilon, self.scale, self.offset = epsilon, scale, offset

    cdef void apply(self, const char* source, char* target) noexcept nogil:
        cdef Lines lines = Lines(<const float*>source, <float*>target, self.length, self.inner)
        if self.scale is None:
            self.table.normalize(&lines, self.epsilon, NULL, NULL)
        else:
            self.table.normalize(&lines, self.epsilon, &self.scale[0], &self.offset[0])


@cython.final
cdef class NormalizeLocally(LineStage):
    cdef index before, after
    cdef float scale, beta, bias

    def __init__(self, InstructionSet isa, Image source, Image target, index before, index after, float scale,
                 float beta, float bias):
        self.setup_lines(isa, source, target, True)
        self.require(self.length, 4, 4)
        self.before, self.after, self.scale, self.beta, self.bias = before, after, scale, beta, bias

    cdef void apply(self, const char* source, char* target) noexcept nogil:
        cdef const float* line = <const float*>source
        cdef index i, neighbour
        cdef float squares
        for i in range(self.length):
            squares = 0
            for neighbour in range(max(0, i - self.before), min(self.length, i + self.after + 1)):
                squares += line[neighbour] * line[neighbour]
            (<float*>target)[i] = line[i] / powf(self.bias + self.scale * squares, self.beta)


@cython.final
cdef class ReduceChannels(LineStage):
    cdef Arithmetic kind
    cdef float scale
    cdef Clamp clamp

    def __init__(self, InstructionSet isa, Image source, Image target, Arithmetic kind, float scale, bounds):
        self.setup_lines(isa, source, target, True)
        self.require(1, source.itemsize, source.itemsize)
        self.kind, self.scale = kind, scale
        self.clamp.lowest, self.clamp.highest = bounds

    cdef void apply(self, const char* source, char* target) noexcept nogil:
        cdef double total
        if self.source.itemsize == 4:
            total = reduce_line(<const float*>source, self.length, self.kind)
            (<float*>target)[0] = total * self.scale
        else:
            total = reduce_line(<const short*>source, self.length, self.kind)
            (<short*>target)[0] = requantized(<int><int64_t>total, self.scale, self.clamp)


cdef inline double reduce_line(const number* line, index length, Arithmetic kind) noexcept nogil:
    cdef double total = 0 if kind == ADD else -INFINITY if kind == MAX else INFINITY
    cdef index i
    for i in range(length):
        if kind == ADD:
            total += line[i]
        elif line[i] != line[i] or (line[i] > total if kind == MAX else line[i] < total):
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
cdef class ArgMax(LineStage):
    cdef bint last

    def __init__(self, InstructionSet isa, Image source, Image target, bint along_channels, bint last):
        self.setup_lines(isa, source, target, along_channels)
        self.require(1, 4 if source.itemsize == 4 else 2, 4 if target.itemsize == 4 else 8)
        self.last = last

    cdef void apply(self, const char* source, char* target) noexcept nogil:
        cdef index lane, found
        for lane in range(self.inner):
            if self.source.itemsize == 4:
                found = largest(<const float*>source + lane, self.length, self.inner, self.last)
            else:
                found = largest(<const short*>source + lane, self.length, self.inner, self.last)
            if self.target.itemsize == 4:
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
cdef class Take(LineStage):
    cdef const int[::1] indices

    def __init__(self, InstructionSet isa, Image source, Image target, bint along_channels,
                 const int[::1] indices not None):
        self.setup_lines(isa, source, target, along_channels)
        self.require(indices.shape[0], source.itemsize, source.itemsize)
        if min(indices) < 0 or max(indices) >= self.length:
            raise ValueError("an index lies outside the line")
        self.indices = indices

    cdef void apply(self, const char* source, char* target) noexcept nogil:
        if self.source.itemsize == 4:
            take_items(<const int*>source, <int*>target, &self.indices[0], self.results, self.inner)
        elif self.source.itemsize == 2:
            take_items(<const short*>source, <short*>target, &self.indices[0], self.results, self.inner)
        elif self.source.itemsize == 1:
            take_items(source, target, &self.indices[0], self.results, self.inner)
        else:
            take_items(<const int64_t*>source, <int64_t*>target, &self.indices[0], self.results, self.inner)
