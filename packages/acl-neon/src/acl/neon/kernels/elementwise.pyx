"""Stages that treat each element by itself. A source may broadcast through strides of zero."""

cimport cython

from acl.neon.kernels.chain cimport Job, Span, Stage
from acl.neon.runtime.image cimport Image
from acl.neon.ukernels.table cimport (FLOAT32, INT8, UINT8, Activation, Arithmetic, Binary, Block, Conversion,
                                      InstructionSet, Operand, index)


cdef class Elementwise(Stage):
    """Cuts a job into blocks that are as long as the strides allow."""

    cdef Image second  # the source again where there is only one

    cdef int setup_operands(self, InstructionSet isa, Image source, Image second, Image target) except -1:
        cdef Image image
        self.setup(isa, source, target)
        self.second = second
        for image in (source, second):
            if ((image.batch, image.height, image.width, image.channels)
                    != (target.batch, target.height, target.width, target.channels)
                    or image.channels > 1 and image.channel_stride not in (0, image.itemsize)):
                raise ValueError("an operand does not fit the target")
        return 0

    def split(self, index parts):
        self.parts = max(1, min(parts, self.target.channels // 32))

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        pass  # abstract

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef Span channels = self.part_channels(job.part)
        cdef index y = job.rows.first, rows, columns = channels.end - channels.first
        cdef Operand first, second
        cdef Block out
        while y < job.rows.end:
            rows = min(self.source.run_of_rows(y, job.rows.end), self.second.run_of_rows(y, job.rows.end),
                       self.target.run_of_rows(y, job.rows.end))
            first = operand(self.source, job, y, channels.first)
            second = operand(self.second, job, y, channels.first)
            out = Block(self.target.row(job.rings, job.image, y) + channels.first * self.target.itemsize,
                        self.target.pixel_stride, rows * self.target.width, columns)
            if (first.stride == columns * self.source.channel_stride and out.stride == columns * self.target.itemsize
                    and second.stride == columns * self.second.channel_stride):
                out.rows, out.columns = 1, out.rows * columns
            self.apply(first, second, out)
            y += rows


cdef inline Operand operand(Image image, const Job* job, index y, index channel) noexcept nogil:
    return Operand(image.row(job.rings, job.image, y) + channel * image.channel_stride, image.pixel_stride,
                   image.channel_stride == 0)


@cython.final
cdef class Activate(Elementwise):
    cdef Activation activation

    def __init__(self, InstructionSet isa, Image source, Image target, activation):
        self.setup_operands(isa, source, source, target)
        source.require_like(target, 4)
        target.require_like(target, 4)
        self.activation.function, self.activation.a, self.activation.b = activation

    cdef void apply(self, Operand first, Operand second, Block out) noexcept nogil:
        self.table.activate(&self.activation, first.data, first.stride, out)


@cython.final
cdef class Combine(Elementwise):
    cdef Binary call
    cdef Activation activation
    cdef bint activates

    def __init__(self, InstructionSet isa, Image left, Image right, Image target, Arithmetic kind, bounds,
                 activation=None, factors=(0, 0), float scale=1):
        self.setup_operands(isa, left, right, target)
        if not left.itemsize == right.itemsize == target.itemsize:
            raise ValueError("the operands differ in type")
        self.call.kind, self.call.centred, self.call.scale = kind, target.itemsize == 2, scale
        self.call.left_factor, self.call.right_factor = factors
        self.call.clamp.lowest, self.call.clamp.highest = bounds
        self.activates = activation is not None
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

    def __init__(self, InstructionSet isa, Image source, Image target, types, float before, float scale, bounds):
        self.setup_operands(isa, source, source, target)
        self.conversion.source, self.conversion.target = types
        for image, element in zip((source, target), types):
            (<Image>image).require_like(target, 4 if element == FLOAT32 else 1 if element in (UINT8, INT8) else 2)
        self.conversion.before, self.conversion.scale = before, scale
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
    cdef int left_lowest, right_lowest

    def __init__(self, InstructionSet isa, Image left, Image right, Image target, const short[:, ::1] results not None,
                 lowest):
        self.setup_operands(isa, left, right, target)
        if (not left.itemsize == right.itemsize == target.itemsize == 2 or results.shape[0] != 256
                or results.shape[1] not in (1, 256)):
            raise ValueError("a table needs centred operands and 256 entries for each")
        self.results = results
        self.left_lowest, self.right_lowest = lowest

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
                for column in range(out.columns):
                    target[column] = results[<unsigned char>(left[column] - left_lowest)]
            else:
                for column in range(out.columns):
                    target[column] = results[256 * <unsigned char>(left[column * left_step] - left_lowest)
                                             + <unsigned char>(right[column * right_step] - right_lowest)]
