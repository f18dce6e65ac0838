from acl.neon.runtime.image cimport Axis, Geometry, Image, Operands, row_at
from acl.neon.runtime.kernel cimport Recorded, Setting, ceil_div
from acl.neon.ukernels.table cimport Block, Table, index


cdef struct Span:
    index first
    index end

cdef struct Tiling:  # how a link's work is cut for one frame's sizes. The counts start as 1, and the rest as 0.
    index parts  # into how many its channels can be split; the chain lowers that to what it uses
    index granule  # rows that belong together
    index least_band  # rows below which it would rather be split by channels
    index block  # pixels that go through all the filters before the next ones
    bint cold_source, cold_target  # whether they are too large for the cache, and worth prefetching
    bint streams_weights  # whether they come from beyond the cache for each block
    index scratch_bytes
    double cycles

cdef struct Job:
    const Geometry* geo
    const Tiling* tiling
    char** addresses
    const index* sizes
    char* rings  # the thread's scratch
    char* scratch  # the link's own part of it
    bint resumes  # whether that still holds what the link left there for the tile before
    index image
    Span rows
    index part


# Computes any rows of an image, alone or in a chain.
cdef class Link(Recorded):
    cdef Operands operands
    cdef const Table* table
    cdef index weight_bytes

    # Fills in the tiling for a target that is not empty. False if the sizes do not fit.
    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil
    cdef void compute(self, const Job* job) noexcept nogil


cdef inline char* row_of(const Job* job, const Image* image, index y) noexcept nogil:
    return row_at(image, job.rings, job.image, y)


cdef inline index channel_parts(const Geometry* geo) noexcept nogil:
    return max(1, geo.target.channels // 32)


cdef inline Span part_channels(const Job* job) noexcept nogil:
    """An even share of the target's channels, cut at multiples of 32."""
    cdef index channels = job.geo.target.channels, groups = ceil_div(channels, 32), parts = job.tiling.parts
    if parts == 1:
        return Span(0, channels)
    return Span(groups * job.part // parts * 32, min(channels, groups * (job.part + 1) // parts * 32))


cdef inline Block target_row(const Job* job, index y, Span channels) noexcept nogil:
    cdef const Image* target = &job.geo.target
    return Block(row_of(job, target, y) + channels.first * target.itemsize, target.pixel_stride, target.width,
                 channels.end - channels.first)


cdef inline index tap_position(Axis axis, index position, index tap) noexcept nogil:
    return position * axis.stride - axis.padding + tap * axis.dilation


cdef inline Span taps_inside(Axis axis, index position, index size) noexcept nogil:
    """The taps of the window at output `position` that meet one of `size` pixels."""
    cdef index start = tap_position(axis, position, 0), first = 0, end = axis.kernel
    if start < 0:
        first = ceil_div(-start, axis.dilation)
    if start + (end - 1) * axis.dilation >= size:
        end = ceil_div(size - start, axis.dilation)
    return Span(first, max(first, end))


cdef inline Span unpadded_columns(const Geometry* geo) noexcept nogil:
    """The output columns whose windows lie wholly inside the source."""
    cdef index first = min(ceil_div(geo.across.padding, geo.across.stride), geo.target.width)
    cdef index slack = geo.source.width - 1 - tap_position(geo.across, 0, geo.across.kernel - 1)
    return Span(first, first if slack < 0 else max(first, min(slack // geo.across.stride + 1, geo.target.width)))
