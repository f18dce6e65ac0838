"""Pooling, and reductions as pooling over a whole row."""

cimport cython

from acl.neon.kernels.chain cimport Job, Span, Stage, tap_position, taps_inside
from acl.neon.runtime.image cimport Image
from acl.neon.ukernels.table cimport Arithmetic, Block, InstructionSet, Pooling, index


@cython.final
cdef class Pool(Stage):
    """Output (y, x) of a sum is scaled by `scales[row_kinds[y], column_kinds[x]]`."""

    cdef Pooling call
    cdef const float[:, ::1] scales
    cdef const int[::1] row_kinds, column_kinds

    def __init__(self, InstructionSet isa, Image source, Image target, window, Arithmetic kind, bounds,
                 const float[:, ::1] scales not None, const int[::1] row_kinds not None,
                 const int[::1] column_kinds not None):
        self.setup(isa, source, target, window)
        source.require(target.batch, source.height, source.width, target.channels, target.itemsize)
        if (row_kinds.shape[0] != target.height or column_kinds.shape[0] != target.width
                or max(row_kinds) >= scales.shape[0] or max(column_kinds) >= scales.shape[1]):
            raise ValueError("the scales do not cover the output")
        self.scales, self.row_kinds, self.column_kinds = scales, row_kinds, column_kinds
        self.call.kind, self.call.centred = kind, target.itemsize == 2
        self.call.clamp.lowest, self.call.clamp.highest = bounds
        self.call.stride = self.across.dilation * source.pixel_stride
        self.call.step = self.across.stride * source.pixel_stride
        self.scratch_bytes = min(self.down.kernel, source.height) * sizeof(char*)

    def split(self, index parts):
        self.parts = max(1, min(parts, self.target.channels // 32))

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef Span channels = self.part_channels(job.part), inside = self.unpadded_columns(), taps
        cdef index y, x, ky, skipped = channels.first * self.target.itemsize
        cdef Pooling p = self.call
        p.rows = <const char**>job.scratch
        for y in range(job.rows.first, job.rows.end):
            taps = taps_inside(self.down, y, self.source.height)
            p.row_count = taps.end - taps.first
            for ky in range(taps.first, taps.end):
                p.rows[ky - taps.first] = self.source.row(job.rings, job.image, tap_position(self.down, y, ky))
            x = 0
            while x < self.target.width:
                taps = taps_inside(self.across, x, self.source.width)
                p.count = taps.end - taps.first
                p.offset = tap_position(self.across, x, taps.first) * self.source.pixel_stride + skipped
                p.scale = self.scales[self.row_kinds[y], self.column_kinds[x]]
                p.out = Block(self.target.row(job.rings, job.image, y) + x * self.target.pixel_stride + skipped,
                              self.target.pixel_stride, inside.end - x if inside.first <= x < inside.end else 1,
                              channels.end - channels.first)
                self.table.pool(&p)
                x += p.out.rows
