"""Links that treat each element by itself. A source may broadcast through strides of zero."""

cimport cython
from libc.string cimport memcpy

from acl.neon.kernels.link cimport Job, Link, Span, Tiling, channel_parts, part_channels, row_of, target_row
from acl.neon.runtime.image cimport Geometry, Image, Operands, elements, run_of_rows
from acl.neon.runtime.kernel cimport Setting
from acl.neon.ukernels.table cimport (CENTRED, FLOAT32, Activation, Binary, Block, ByteRange, ByteSum, Conversion,
                                      Operand, index)


@cython.internal
cdef class Elementwise(Link):
    """Cuts a job into blocks that are as long as the strides allow."""

    cdef double cycles  # for each element

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        tiling.parts, tiling.cycles = channel_parts(geo), elements(&geo.target) * self.cycles
        return covers(&geo.source, &geo.target) and covers(&geo.second, &geo.target)

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        pass  # abstract

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef Span channels = part_channels(job)
        cdef index y = job.rows.first, rows, columns = channels.end - channels.first
        cdef Operand first, second
        cdef Block out
        while y < job.rows.end:
            rows = min(run_of_rows(&geo.source, y, job.rows.end), run_of_rows(&geo.second, y, job.rows.end),
                       run_of_rows(&geo.target, y, job.rows.end))
            first, second = operand(job, &geo.source, y, channels.first), operand(job, &geo.second, y, channels.first)
            out = target_row(job, y, channels)
            out.rows *= rows
            if (first.stride == columns * geo.source.channel_stride and out.stride == columns * geo.target.itemsize
                    and second.stride == columns * geo.second.channel_stride):
                out.rows, out.columns = 1, out.rows * columns
            self.apply(first, second, out)
            y += rows


cdef inline bint covers(const Image* image, const Image* target) noexcept nogil:
    return (image.batch == target.batch and image.height == target.height and image.width == target.width
            and image.channels == target.channels and image.channel_stride in (0, image.itemsize))


cdef inline Operand operand(const Job* job, const Image* image, index y, index channel) noexcept nogil:
    return Operand(row_of(job, image, y) + channel * image.channel_stride, image.pixel_stride,
                   image.channel_stride == 0)


@cython.final
cdef class Activate(Elementwise):
    cdef Activation activation

    def __init__(self, Operands operands, activation):
        operands.require(FLOAT32, FLOAT32)
        self.activation.function, self.activation.a, self.activation.b = activation
        self.cycles = 0.5

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        self.table.activate(&self.activation, first.data, first.stride, out)


@cython.final
cdef class Combine(Elementwise):
    cdef Binary call
    cdef Activation activation
    cdef bint activates

    def __init__(self, Operands operands, int kind, bounds, activation=None, factors=(0, 0), float scale=1):
        self.call.kind, self.call.element, self.call.scale = kind, operands.target.element, scale
        operands.require(self.call.element, CENTRED if self.call.element == CENTRED else FLOAT32)
        self.call.left_factor, self.call.right_factor = factors
        self.call.clamp.lowest, self.call.clamp.highest = bounds
        self.cycles, self.activates = 0.5, activation is not None
        if self.activates:
            self.activation.function, self.activation.a, self.activation.b = activation

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        cdef Binary call = self.call
        call.left, call.right, call.out = first, second, out
        self.table.binary(&call)
        if self.activates:
            self.table.activate(&self.activation, out.data, out.stride, out)


@cython.final
cdef class Convert(Elementwise):
    cdef Conversion conversion

    def __init__(self, Operands operands, float before, float scale, bounds):
        self.conversion.source, self.conversion.target = operands.source.element, operands.target.element
        self.conversion.before, self.conversion.scale, self.cycles = before, scale, 0.25
        self.conversion.clamp.lowest, self.conversion.clamp.highest = bounds

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        cdef index row
        for row in range(out.rows):
            self.table.convert(&self.conversion, first.data + row * first.stride, out.data + row * out.stride,
                               out.columns)


@cython.final
cdef class LookUp(Elementwise):
    """`results[left - lowest[0], right - lowest[1]]` of centred values. With one column, `right` is ignored."""

    cdef const short[:, ::1] results
    cdef int wide_results[256]  # of the first column
    cdef int left_lowest, right_lowest

    def __init__(self, Operands operands, const short[:, ::1] results not None, lowest):
        operands.require(CENTRED, CENTRED)
        if results.shape[0] != 256 or results.shape[1] not in (1, 256):
            raise ValueError("a table needs 256 entries for each operand")
        self.results, self.cycles = results, 1 + operands.has_second
        self.left_lowest, self.right_lowest = lowest
        for row in range(256):
            self.wide_results[row] = results[row, 0]

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        cdef index row, column, width = self.results.shape[1]
        cdef index left_step = not first.repeats, right_step = not second.repeats
        cdef int left_lowest = self.left_lowest, right_lowest = self.right_lowest
        cdef const short* results = &self.results[0, 0]
        cdef const short* left
        cdef const short* right
        cdef short* target
        for row in range(out.rows):
            left = <const short*>(first.data + row * first.stride)
            right = <const short*>(second.data + row * second.stride)
            target = <short*>(out.data + row * out.stride)
            if width == 1:
                self.table.look_up(self.wide_results, left_lowest, <const char*>left, <char*>target, out.columns)
            else:
                for column in range(out.columns):
                    target[column] = results[256 * <unsigned char>(left[column * left_step] - left_lowest)
                                             + <unsigned char>(right[column * right_step] - right_lowest)]


@cython.internal
cdef class OnBytes(Elementwise):
    """All operands are held as bytes, and none repeats along the channels."""

    def __init__(self, Operands operands):
        operands.require(operands.byte(), operands.byte())
        self.cycles = 0.25

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        return (Elementwise.bind(self, setting, geo, tiling)
                and geo.source.channel_stride == geo.second.channel_stride == 1)


@cython.final
cdef class AddBytes(OnBytes):
    cdef ByteSum call

    def __init__(self, operands, factors, int constant, float scale, bounds, int offset):
        OnBytes.__init__(self, operands)
        self.call = ByteSum(factors[0], factors[1], constant, scale,
                            ByteRange(offset, bounds[0] + offset, bounds[1] + offset))

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        cdef index row
        for row in range(out.rows):
            self.table.add_bytes(&self.call, first.data + row * first.stride, second.data + row * second.stride,
                                 out.data + row * out.stride, out.columns)


@cython.final
cdef class LookUpBytes(OnBytes):
    cdef char results[256]

    def __init__(self, operands, const unsigned char[::1] results not None):
        """`results` has the bits of the result for the bits of each input."""
        OnBytes.__init__(self, operands)
        if results.shape[0] != 256:
            raise ValueError("a table needs 256 entries")
        memcpy(self.results, &results[0], 256)

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        cdef index row
        for row in range(out.rows):
            self.table.look_up_bytes(self.results, first.data + row * first.stride, out.data + row * out.stride,
                                     out.columns)
