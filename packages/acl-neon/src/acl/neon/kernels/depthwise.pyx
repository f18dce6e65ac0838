"""Depthwise convolutions."""

cimport cython
from libc.string cimport memset

from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.kernels.link cimport (Job, Link, Span, Tiling, channel_parts, part_channels, row_of, tap_position,
                                    taps_inside, target_row, unpadded_columns)
from acl.neon.runtime.image cimport Geometry, Operands, elements, has_channels
from acl.neon.runtime.kernel cimport Setting, ceil_div, padded, round_up
from acl.neon.ukernels.table cimport (CENTRED, FLOAT32, HALF_PAIR, Block, CentredDepthwise, Depthwise, Element,
                                      SlidingDepthwise, SquareDepthwise, index, size_of)


cdef class DepthwiseLink(Link):
    """The buffer `weights` has rows of `weight_stride` bytes: for each tap if floats, and else for each two vectors."""

    cdef index weights, weight_stride, fold
    cdef Epilogue epilogue
    cdef bint centred

    def __init__(self, Operands operands, index weights, index weight_stride, index weight_count,
                 Epilogue epilogue not None, index fold=1):
        self.centred = size_of(operands.source.element) < 4
        operands.require(operands.source.element if self.takes(operands.source.element) else FLOAT32,
                         operands.source.element)
        self.weights, self.weight_stride, self.epilogue, self.fold = weights, weight_stride, epilogue, max(1, fold)
        self.weight_bytes = weight_count * size_of(operands.source.element)

    cdef bint takes(self, Element element) noexcept:
        return element == CENTRED

    cdef index block_vectors(self, index taps) noexcept nogil:
        return round_up(taps, 2)

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef index taps = geo.down.kernel * geo.across.kernel, lanes = self.table.lanes, channels = geo.target.channels
        cdef index folded = self.fold * channels
        cdef index rows = ceil_div(folded, 2 * lanes) if self.centred else taps
        cdef index row_bytes = 4 * lanes * self.block_vectors(taps) if self.centred else 4 * round_up(folded, lanes)
        tiling.parts, tiling.least_band = channel_parts(geo), 4 if geo.target.height < 10 else 1
        tiling.cycles = <double>elements(&geo.target) * taps / lanes
        tiling.scratch_bytes = (geo.down.kernel + taps + 1) * sizeof(char*)
        return (has_channels(&geo.source, channels) and self.epilogue.covers(setting, folded)
                and row_bytes <= self.weight_stride and rows * self.weight_stride <= setting.buffer_bytes[self.weights])


cdef inline index zero_row_bytes(const Geometry* geo) noexcept nogil:
    return padded(geo.source.width * geo.source.pixel_stride + geo.source.channels * geo.source.itemsize)


cdef inline void point_at_rows(const Job* job, index y, index offset, const char** rows, index count) noexcept nogil:
    """Those that output row `y` reads. The scratch starts with one for the padding."""
    cdef index tap, position
    for tap in range(count):
        position = tap_position(job.geo.down, y, tap)
        rows[tap] = (row_of(job, &job.geo.source, position) + offset if 0 <= position < job.geo.source.height
                     else job.scratch)


@cython.final
cdef class GeneralDepthwise(DepthwiseLink):
    """Any size, stride and dilation. Taps in the padding point at a row of zeros, with which the scratch starts.

    Where the weights and the epilogue repeat `fold` times, so many adjacent pixels of few channels go as one.
    """

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef bint fits = DepthwiseLink.bind(self, setting, geo, tiling)
        tiling.scratch_bytes += zero_row_bytes(geo)
        return fits

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef Span channels = part_channels(job), inside = unpadded_columns(geo)
        cdef char* zeros = job.scratch
        cdef const char** rows = <const char**>(zeros + zero_row_bytes(geo))
        cdef index y, x, ky, kx, position, taps = geo.down.kernel * geo.across.kernel
        cdef index step = geo.across.stride * geo.source.pixel_stride, pixels
        cdef bint folds = (self.fold > 1 and geo.across.stride == 1
                           and step == geo.target.pixel_stride == (channels.end - channels.first) * geo.source.itemsize)
        cdef Block out
        cdef Depthwise d
        if not job.resumes:
            memset(zeros, 0, zero_row_bytes(geo))
        kernel = self.table.depthwise_centred if self.centred else self.table.depthwise_floats
        d.taps, d.step = rows + geo.down.kernel, step * (self.fold if folds else 1)
        d.tap_count = round_up(taps, 2) if self.centred else taps
        d.weight_stride, d.clamp = self.weight_stride, self.epilogue.clamp
        d.bias, d.scales = self.epilogue.bias_at(job.addresses, channels.first), &self.epilogue.scales[channels.first]
        d.weights = job.addresses[self.weights] + (channels.first // (2 * self.table.lanes) * self.weight_stride
                                                   if self.centred else 4 * channels.first)
        for y in range(job.rows.first, job.rows.end):
            point_at_rows(job, y, channels.first * geo.source.itemsize, rows, geo.down.kernel)
            out = target_row(job, y, channels)
            x = 0
            while x < out.rows:
                for ky in range(geo.down.kernel):
                    for kx in range(geo.across.kernel):
                        position = tap_position(geo.across, x, kx)
                        d.taps[ky * geo.across.kernel + kx] = (rows[ky] + position * geo.source.pixel_stride
                                                               if 0 <= position < geo.source.width else zeros)
                d.taps[taps] = d.taps[taps - 1]  # an odd tap's partner, whose weights are zero
                pixels = inside.end - x if inside.first <= x < inside.end else 1
                d.out = Block(out.data + x * out.stride, out.stride, pixels, out.columns)
                if folds:
                    d.out.stride, d.out.rows = d.step, max(1, pixels // self.fold)
                    d.out.columns *= min(pixels, self.fold)
                    pixels = min(pixels, d.out.rows * self.fold)
                kernel(&d)
                x += pixels
            self.epilogue.finish(self.table, out)


cpdef bint can_slide(index kernel, index stride, index dilation) noexcept nogil:
    return dilation == 1 and (kernel in (3, 5) and stride <= 2 or kernel == 7 and stride == 1)


@cython.final
cdef class SlidingWindow(DepthwiseLink):
    """Floats, for the common sizes: each input vector is loaded once for all the outputs of a block that use it."""

    cdef bint takes(self, Element element) noexcept:
        return element == HALF_PAIR

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        return (DepthwiseLink.bind(self, setting, geo, tiling)
                and can_slide(geo.across.kernel, geo.across.stride, geo.across.dilation)
                and max(geo.across.padding, geo.across.padding_after) <= geo.across.kernel // 2
                and geo.target.channels >= self.table.lanes)

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef Span channels = part_channels(job), taps
        cdef index y, ky, skipped = 4 * channels.first
        cdef SlidingDepthwise d
        kernel = self.table.slide_halves if geo.source.element == HALF_PAIR else self.table.sliding_depthwise
        d.rows, d.width, d.pixel_stride = <const char**>job.scratch, geo.source.width, geo.source.pixel_stride
        d.padding, d.kernel_width, d.stride = geo.across.padding, geo.across.kernel, geo.across.stride
        d.weight_stride, d.clamp = self.weight_stride, self.epilogue.clamp
        d.bias = self.epilogue.bias_at(job.addresses, channels.first)
        for y in range(job.rows.first, job.rows.end):
            taps = taps_inside(geo.down, y, geo.source.height)
            d.row_count = taps.end - taps.first
            for ky in range(taps.first, taps.end):
                d.rows[ky - taps.first] = row_of(job, &geo.source, tap_position(geo.down, y, ky)) + skipped
            ky = taps.first if d.row_count else 0
            d.weights = job.addresses[self.weights] + ky * d.kernel_width * self.weight_stride + skipped
            d.out = target_row(job, y, channels)
            kernel(&d)
            self.epilogue.finish(self.table, d.out)


cdef struct Phase:  # of a dilated row: the pixels that meet only each other, as a row of their own
    index skipped_bytes, width, padding
    Block out


cdef inline bint is_square(const Geometry* geo) noexcept nogil:
    cdef index dilation = geo.across.dilation
    return (geo.down.kernel == geo.across.kernel == 3 and geo.across.stride <= (2 if dilation == 1 else 1)
            and max(geo.across.padding, geo.across.padding_after) <= dilation <= max(1, geo.source.width))


cdef inline Phase phase_of(const Geometry* geo, Block row, index number) noexcept nogil:
    cdef index dilation = geo.across.dilation, padding = number < geo.across.padding
    cdef index first = number - geo.across.padding + padding * dilation
    if dilation == 1:
        return Phase(0, geo.source.width, padding, row)
    return Phase(first * geo.source.pixel_stride, ceil_div(geo.source.width - first, dilation), padding,
                 Block(row.data + number * row.stride, dilation * row.stride, ceil_div(row.rows - number, dilation),
                       row.columns))


@cython.final
cdef class SquareWindow(DepthwiseLink):
    """The same for 3x3, which may be dilated. Rows in the padding point at zeros in the scratch."""

    cdef bint takes(self, Element element) noexcept:
        return element == HALF_PAIR

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef bint fits = DepthwiseLink.bind(self, setting, geo, tiling)
        tiling.scratch_bytes = zero_row_bytes(geo)
        return fits and is_square(geo) and geo.target.channels >= self.table.lanes

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef Span channels = part_channels(job)
        cdef index y = job.rows.first, row, number
        cdef Phase phase
        cdef bint pairs = geo.down.stride == geo.across.stride == geo.down.dilation == 1
        cdef SquareDepthwise d
        if not job.resumes:
            memset(job.scratch, 0, zero_row_bytes(geo))
        d.pixel_stride, d.clamp = geo.across.dilation * geo.source.pixel_stride, self.epilogue.clamp
        d.stride, d.weight_stride = geo.across.stride, self.weight_stride
        d.bias = self.epilogue.bias_at(job.addresses, channels.first)
        d.weights = job.addresses[self.weights] + 4 * channels.first
        while y < job.rows.end:
            d.height = min(self.table.square_rows if pairs else 1, job.rows.end - y)
            d.row_step = row_of(job, &geo.target, y + d.height - 1) - row_of(job, &geo.target, y)
            for number in range(min(geo.across.dilation, geo.target.width)):
                phase = phase_of(geo, target_row(job, y, channels), number)
                point_at_rows(job, y, 4 * channels.first + phase.skipped_bytes, d.rows, d.height + 2)
                d.width, d.padding, d.out = phase.width, phase.padding, phase.out
                self.table.square_depthwise(&d, geo.source.element)
            for row in range(d.height):
                self.epilogue.finish(self.table, target_row(job, y + row, channels))
            y += d.height


@cython.final
cdef class CentredWindow(DepthwiseLink):
    """The same for 8 bits and 3x3. With the input's `offset`, both images and the weights are bytes."""

    cdef bint as_bytes
    cdef int offset

    def __init__(self, operands, weights, weight_stride, weight_count, epilogue, offset):
        self.as_bytes, self.offset = offset is not None, offset or 0
        DepthwiseLink.__init__(self, operands, weights, weight_stride, weight_count, epilogue)

    cdef bint takes(self, Element element) noexcept:
        return size_of(element) == 1 if self.as_bytes else element == CENTRED

    cdef index block_vectors(self, index taps) noexcept nogil:
        return 6 if self.as_bytes else 10

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef bint fits = DepthwiseLink.bind(self, setting, geo, tiling)
        tiling.scratch_bytes = zero_row_bytes(geo)
        return (fits and self.centred and (self.table.has_byte_dot or not self.as_bytes)
                and is_square(geo)
                and geo.target.channels >= 2 * self.table.lanes)

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef Span channels = part_channels(job)
        cdef index y, number
        cdef Phase phase
        cdef CentredDepthwise d
        if not job.resumes:
            memset(job.scratch, self.offset, zero_row_bytes(geo))
        kernel = self.table.slide_bytes if self.as_bytes else self.table.slide_pairs
        d.pixel_stride, d.clamp = geo.across.dilation * geo.source.pixel_stride, self.epilogue.clamp
        d.stride, d.offset, d.held = geo.across.stride, self.offset, self.epilogue.held
        d.bias, d.scales = self.epilogue.bias_at(job.addresses, channels.first), &self.epilogue.scales[channels.first]
        d.weights = job.addresses[self.weights] + channels.first // (2 * self.table.lanes) * self.weight_stride
        for y in range(job.rows.first, job.rows.end):
            for number in range(min(geo.across.dilation, geo.target.width)):
                phase = phase_of(geo, target_row(job, y, channels), number)
                point_at_rows(job, y, channels.first * geo.source.itemsize + phase.skipped_bytes, d.rows, 3)
                d.width, d.padding, d.out = phase.width, phase.padding, phase.out
                kernel(&d)
