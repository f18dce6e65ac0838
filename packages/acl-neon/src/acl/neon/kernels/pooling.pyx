"""Pooling, and reductions as pooling over a whole row."""

cimport cython

from acl.neon.kernels.link cimport (Job, Link, Span, Tiling, channel_parts, part_channels, row_of, tap_position,
                                    taps_inside, target_row, unpadded_columns)
from acl.neon.runtime.image cimport Axis, Geometry, Operands, elements, has_channels
from acl.neon.runtime.kernel cimport Setting
from acl.neon.ukernels.table cimport CENTRED, FLOAT32, MAXIMUM, Block, Pooling, Reduction


@cython.final
cdef class Pool(Link):
    cdef Reduction kind
    cdef Scaling scaling
    cdef bint counts_padding

    def __init__(self, Operands operands, Reduction kind, scaling, bint counts_padding=False):
        element = operands.target.element
        operands.require(element, element if element == CENTRED or element == operands.byte() and kind == MAXIMUM
                         else FLOAT32)
        self.kind, self.scaling, self.counts_padding = kind, scaling_of(scaling), counts_padding

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        tiling.parts, tiling.scratch_bytes = channel_parts(geo), min(geo.down.kernel, geo.source.height) * sizeof(char*)
        tiling.cycles = <double>elements(&geo.target) * geo.down.kernel * geo.across.kernel / self.table.lanes
        return has_channels(&geo.source, geo.target.channels)

    cdef inline index counted_taps(self, Axis axis, index position, index size) noexcept nogil:
        if self.counts_padding:
            size, axis.padding = size + axis.padding + axis.padding_after, 0
        cdef Span taps = taps_inside(axis, position, size)
        return max(1, taps.end - taps.first)

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef Span channels = part_channels(job), inside = unpadded_columns(geo), taps
        cdef index y, x, ky, counted_rows, terms, skipped = channels.first * geo.source.itemsize
        cdef Block out
        cdef Pooling p
        p.kind, p.element, p.clamp = self.kind, geo.source.element, self.scaling.clamp
        p.scale = scale_for(&self.scaling, 1)
        p.stride, p.step = geo.across.dilation * geo.source.pixel_stride, geo.across.stride * geo.source.pixel_stride
        p.rows = <const char**>job.scratch
        for y in range(job.rows.first, job.rows.end):
            taps, out = taps_inside(geo.down, y, geo.source.height), target_row(job, y, channels)
            p.row_count, counted_rows = taps.end - taps.first, self.counted_taps(geo.down, y, geo.source.height)
            for ky in range(taps.first, taps.end):
                p.rows[ky - taps.first] = row_of(job, &geo.source, tap_position(geo.down, y, ky))
            x = 0
            while x < out.rows:
                taps = taps_inside(geo.across, x, geo.source.width)
                p.count = taps.end - taps.first
                p.offset = tap_position(geo.across, x, taps.first) * geo.source.pixel_stride + skipped
                if self.scaling.divides:
                    terms = counted_rows * self.counted_taps(geo.across, x, geo.source.width)
                    p.scale = scale_for(&self.scaling, terms)
                p.out = Block(out.data + x * out.stride, out.stride,
                              inside.end - x if inside.first <= x < inside.end else 1, out.columns)
                self.table.pool(&p)
                x += p.out.rows
