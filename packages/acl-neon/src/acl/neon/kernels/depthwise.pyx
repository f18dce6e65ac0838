"""Depthwise convolution stages."""

cimport cython

from acl.neon.kernels.chain cimport Job, Span, Stage, tap_position, taps_inside
from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.runtime.image cimport Image
from acl.neon.runtime.kernel cimport ceil_div, padded
from acl.neon.ukernels.table cimport FLOATS, SHORT_PAIRS, Block, Depthwise, InstructionSet, SlidingDepthwise, index


cdef class DepthwiseStage(Stage):
    cdef const unsigned char[:, ::1] weights
    cdef Epilogue epilogue

    cdef int setup_depthwise(self, InstructionSet isa, Image source, Image target, window,
                             const unsigned char[:, ::1] weights, Epilogue epilogue) except -1:
        """Float weights have a row for each tap, and integer weights one for each two vectors of channels."""
        self.setup(isa, source, target, window)
        source.require(target.batch, source.height, source.width, target.channels, target.itemsize)
        epilogue.require(target, False)
        self.weights, self.epilogue = weights, epilogue
        taps, lanes = self.down.kernel * self.across.kernel, self.table.lanes
        if target.itemsize == 4:
            rows, row_bytes = taps, 4 * ceil_div(target.channels, lanes) * lanes
        else:
            rows, row_bytes = ceil_div(target.channels, 2 * lanes), ceil_div(taps, 2) * 8 * lanes
        if weights.shape[0] != rows or weights.shape[1] < row_bytes:
            raise ValueError("the weights do not suit this depthwise kernel")
        return 0

    def split(self, index parts):
        self.parts = max(1, min(parts, self.target.channels // 32))

    cdef Block out_row(self, const Job* job, index y, Span channels) noexcept nogil:
        return Block(self.target.row(job.rings, job.image, y) + channels.first * self.target.itemsize,
                     self.target.pixel_stride, self.target.width, channels.end - channels.first)


@cython.final
cdef class GeneralDepthwise(DepthwiseStage):
    """Any size, stride and dilation, for floats and centred integers. Taps in the padding point at zeros."""

    cdef const unsigned char[::1] zeros

    def __init__(self, InstructionSet isa, Image source, Image target, window, weights, Epilogue epilogue):
        self.setup_depthwise(isa, source, target, window, weights, epilogue)
        self.zeros = bytes(padded(source.width * source.pixel_stride + source.channels * source.itemsize))
        self.scratch_bytes = (self.down.kernel * (self.across.kernel + 1) + 1) * sizeof(char*)

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef Span channels = self.part_channels(job.part), inside = self.unpadded_columns()
        cdef bint centred = self.target.itemsize == 2
        cdef const char* zeros = <const char*>&self.zeros[0]
        cdef const char** rows = <const char**>job.scratch
        cdef index y, x, ky, kx, position, taps = self.down.kernel * self.across.kernel
        cdef Block out
        cdef Depthwise d
        cdef index skipped = channels.first * self.source.itemsize
        d.taps, d.step = rows + self.down.kernel, self.across.stride * self.source.pixel_stride
        d.tap_count = taps + taps % 2 if centred else taps
        d.weight_stride, d.clamp = self.weights.shape[1], self.epilogue.clamp
        d.bias, d.scales = self.epilogue.bias_at(channels.first), &self.epilogue.scales[channels.first]
        d.weights = <const char*>(&self.weights[channels.first // (2 * self.table.lanes), 0] if centred
                                  else &self.weights[0, 4 * channels.first])
        for y in range(job.rows.first, job.rows.end):
            for ky in range(self.down.kernel):
                position = tap_position(self.down, y, ky)
                rows[ky] = (<const char*>self.source.row(job.rings, job.image, position) + skipped
                            if 0 <= position < self.source.height else zeros)
            out = self.out_row(job, y, channels)
            x = 0
            while x < out.rows:
                for ky in range(self.down.kernel):
                    for kx in range(self.across.kernel):
                        position = tap_position(self.across, x, kx)
                        d.taps[ky * self.across.kernel + kx] = (rows[ky] + position * self.source.pixel_stride
                                                                if 0 <= position < self.source.width else zeros)
                d.taps[taps] = d.taps[taps - 1]  # an odd tap's partner, whose weights are zero
                d.out = Block(out.data + x * out.stride, out.stride,
                              inside.end - x if inside.first <= x < inside.end else 1, out.columns)
                self.table.depthwise[<int>(SHORT_PAIRS if centred else FLOATS)](&d)
                x += d.out.rows
            self.epilogue.finish(self.table, out)


@cython.final
cdef class SlidingDepthwiseStage(DepthwiseStage):
    """Floats, for the common sizes: each input vector is loaded once for all the outputs of a block that use it."""

    def __init__(self, InstructionSet isa, Image source, Image target, window, weights, Epilogue epilogue):
        self.setup_depthwise(isa, source, target, window, weights, epilogue)
        if not SlidingDepthwiseStage.suits(isa, source, target, window):
            raise ValueError("the sliding depthwise kernel does not suit this layer")
        self.scratch_bytes = self.down.kernel * sizeof(char*)

    @staticmethod
    def suits(InstructionSet isa, Image source, Image target, window):
        kernel, stride, padding, dilation = window[1]
        last_centre = (target.width - 1) * stride - padding + kernel // 2
        return ((kernel, stride) in ((3, 1), (3, 2), (5, 1), (5, 2), (7, 1)) and dilation == 1
                and padding <= kernel // 2 and last_centre < source.width
                and target.itemsize == 4 and target.channels >= isa.table.lanes)

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef Span channels = self.part_channels(job.part), taps
        cdef index y, ky
        cdef SlidingDepthwise d
        d.rows, d.width, d.pixel_stride = <const char**>job.scratch, self.source.width, self.source.pixel_stride
        d.padding, d.kernel_width, d.stride = self.across.padding, self.across.kernel, self.across.stride
        d.weight_stride, d.clamp = self.weights.shape[1], self.epilogue.clamp
        d.bias = self.epilogue.bias_at(channels.first)
        for y in range(job.rows.first, job.rows.end):
            taps = taps_inside(self.down, y, self.source.height)
            d.row_count = taps.end - taps.first
            for ky in range(taps.first, taps.end):
                d.rows[ky - taps.first] = (self.source.row(job.rings, job.image, tap_position(self.down, y, ky))
                                           + 4 * channels.first)
            ky = taps.first if d.row_count else 0
            d.weights = <const char*>&self.weights[ky * d.kernel_width, 4 * channels.first]
            d.out = self.out_row(job, y, channels)
            self.table.sliding_depthwise(&d)
            self.epilogue.finish(self.table, d.out)
