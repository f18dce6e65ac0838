"""Resizing: each input row is resized across once, and output rows blend those. The taps are core's `Resize.taps`."""

cimport cython
from libc.math cimport ceil, floor, rint
from libc.stdlib cimport labs
from libc.string cimport memcpy, memset

from acl.neon.kernels.link cimport Job, Link, Tiling, row_of
from acl.neon.runtime.image cimport Geometry, Operands, elements, has_channels
from acl.neon.runtime.kernel cimport Setting, padded
from acl.neon.ukernels.table cimport CENTRED, FLOAT32, index


cdef struct Positions:  # of the outputs along one axis, as the table of sizes holds them
    index start, step, divisor, rounding_bias

cdef struct Taps:  # for consecutive outputs along one axis
    Positions positions
    index size, count  # the source's pixels, and the taps of one output
    double squeeze
    int* indices
    int* weights  # int32, or the bits of float32

cdef struct Scratch:
    Taps down, across
    index* held  # the source row in each line
    const char** runs  # for one blend down, and one across
    char* lines
    index line_bytes, nbytes


cdef inline index floor_div(index a, index b) noexcept nogil:
    return a // b - (a % b < 0)


@cython.final
cdef class Resize(Link):
    """`slot` holds `Positions` down and across. It reads rows by its taps, so it can only be the first of a chain."""

    cdef index slot, reach
    cdef double scales[2]  # 0 where they follow from the sizes
    cdef double cubic_coefficient, after, whole_weight
    cdef float before, scale
    cdef bint centred, in_f32, antialias, exclude_outside

    def __init__(self, Operands operands, op, index slot, index reach, double whole_weight=0, float scale=1):
        """`reach` is the filter's: 0, 1 or 2. Integer weights add up to `whole_weight`, and `scale` undoes that."""
        self.centred = operands.source.element == CENTRED
        operands.require(CENTRED if self.centred else FLOAT32, operands.source.element)
        if operands.source.buffer < 0:
            raise ValueError("a resize cannot read a ring")
        self.slot, self.reach, self.whole_weight, self.scale = slot, reach, whole_weight, scale
        self.scales[0], self.scales[1] = op.scale or (0, 0)
        self.cubic_coefficient = op.cubic_coefficient
        self.antialias, self.exclude_outside = op.antialias, op.exclude_outside
        self.in_f32, (self.before, self.after) = op.f32_offsets is not None, op.f32_offsets or (0, 0)

    cdef Taps taps_along(self, const index* sizes, int axis, index size, index outputs) noexcept nogil:
        cdef double squeeze = min(1, self.scales[axis] or <double>outputs / size) if self.antialias else 1
        cdef index count = max(1, 2 * <index>ceil(self.reach / squeeze))
        return Taps((<const Positions*>(sizes + self.slot))[axis], size, count, squeeze, NULL, NULL)

    cdef Scratch lay_out(self, const index* sizes, const Geometry* geo, char* start) noexcept nogil:
        cdef Scratch s
        s.down = self.taps_along(sizes, 0, geo.source.height, geo.target.height)
        s.across = self.taps_along(sizes, 1, geo.source.width, geo.target.width)
        cdef index down = s.down.count, across = s.across.count * geo.target.width
        cdef index taps_offset = (2 * down + s.across.count) * sizeof(index)
        cdef index lines_offset = padded(taps_offset + 2 * (down + across) * sizeof(int))
        s.line_bytes = padded(4 * geo.target.width * geo.target.channels) if self.reach else 0
        s.nbytes = lines_offset + down * s.line_bytes
        if start != NULL:
            s.held, s.runs, s.lines = <index*>start, <const char**>start + down, start + lines_offset
            s.down.indices = <int*>(start + taps_offset)
            s.down.weights, s.across.indices = s.down.indices + down, s.down.indices + 2 * down
            s.across.weights = s.across.indices + across
        return s

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        if elements(&geo.source) == 0:
            return False
        tiling.scratch_bytes, tiling.cycles = self.lay_out(setting.sizes, geo, NULL).nbytes, elements(&geo.target) / 2.0
        return has_channels(&geo.source, geo.target.channels)

    cdef inline double weigh(self, const Taps* taps, index pixel, index position) noexcept nogil:
        cdef double a = self.cubic_coefficient
        cdef double x = <double>labs(pixel * taps.positions.divisor - position) / taps.positions.divisor * taps.squeeze
        if x >= self.reach or self.exclude_outside and not 0 <= pixel < taps.size:
            return 0
        if self.reach == 1:
            return 1 - x
        return ((a + 2) * x - (a + 3)) * (x * x) + 1 if x <= 1 else ((x - 5) * x + 8) * x * a - 4 * a

    cdef void find_taps(self, const Taps* taps, index output, index place) noexcept nogil:
        cdef Positions at = taps.positions
        cdef index position = at.start + at.step * output, first, tap, reached = 0
        cdef double total = 0, running = 0, weight
        cdef float product
        cdef int* weights = taps.weights + place * taps.count
        if self.reach:
            first = floor_div(position, at.divisor) + 1 - taps.count // 2
        elif self.in_f32:
            product = (<float>output + self.before) * <float>(<double>at.step / at.divisor)
            first = <index>floor(product + self.after)
        else:
            first = floor_div(position + at.rounding_bias, at.divisor)
        for tap in range(taps.count):
            taps.indices[place * taps.count + tap] = min(max(first + tap, 0), taps.size - 1)
            total += self.weigh(taps, first + tap, position) if self.reach else 0
        for tap in range(taps.count if self.reach else 0):
            weight = self.weigh(taps, first + tap, position) / (total or 1)
            if self.centred:  # each rounding makes up for those before it
                running += weight
                weights[tap] = <index>rint(running * self.whole_weight) - reached
                reached += weights[tap]
            else:
                (<float*>weights)[tap] = weight

    cdef void copy_row(self, const Job* job, const Scratch* s, char* out) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef const char* row = row_of(job, &geo.source, s.down.indices[0])
        cdef index x
        for x in range(geo.target.width):
            memcpy(out + x * geo.target.pixel_stride, row + s.across.indices[x] * geo.source.pixel_stride,
                   geo.target.channels * geo.target.itemsize)

    cdef const char* line(self, const Job* job, const Scratch* s, index y) noexcept nogil:
        cdef index taps = s.across.count, channels = job.geo.target.channels, x, tap
        cdef const char** runs = s.runs + s.down.count
        cdef const char* row = row_of(job, &job.geo.source, y)
        cdef char* line = s.lines + y % s.down.count * s.line_bytes
        blend = self.table.blend_centred if self.centred else self.table.blend
        if s.held[y % s.down.count] != y:
            s.held[y % s.down.count] = y
            for x in range(job.geo.target.width):
                for tap in range(taps):
                    runs[tap] = row + s.across.indices[x * taps + tap] * job.geo.source.pixel_stride
                blend(runs, <const char*>(s.across.weights + x * taps), taps, line + 4 * x * channels, channels)
        return line

    cdef void blend_row(self, const Job* job, const Scratch* s, char* out) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef index taps = s.down.count, count = geo.target.channels, pieces = geo.target.width, _, tap
        if geo.target.pixel_stride == count * geo.target.itemsize:
            count, pieces = count * pieces, 1
        for tap in range(taps):
            s.runs[tap] = self.line(job, s, s.down.indices[tap])
        for _ in range(pieces):
            if self.centred:
                self.table.blend_and_round(s.runs, <const char*>s.down.weights, taps, self.scale, out, count)
            else:
                self.table.blend(s.runs, <const char*>s.down.weights, taps, out, count)
            out += geo.target.pixel_stride
            for tap in range(taps):
                s.runs[tap] += 4 * count

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef Scratch s = self.lay_out(job.sizes, job.geo, job.scratch)
        cdef index x, y
        if not job.resumes:
            memset(s.held, 0xFF, s.down.count * sizeof(index))
            for x in range(job.geo.target.width):
                self.find_taps(&s.across, x, x)
        for y in range(job.rows.first, job.rows.end):
            self.find_taps(&s.down, y, 0)
            if self.reach:
                self.blend_row(job, &s, row_of(job, &job.geo.target, y))
            else:
                self.copy_row(job, &s, row_of(job, &job.geo.target, y))
