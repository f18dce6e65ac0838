"""Convolutions on the GEMM tile. They differ in how they show it the input: as it is, through pointers, or by rows."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from acl.neon.kernels.chain cimport Job, Stage, tap_position
from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.runtime.image cimport Image
from acl.neon.runtime.kernel cimport ceil_div, padded
from acl.neon.ukernels.table cimport (BYTE_QUADS, CENTRED, FLOATS, INT8, Block, Conversion, Gemm, InstructionSet,
                                      Product, index)

cdef enum:  # the columns of the panel table
    COLUMN
    WIDTH
    CHANNEL
    WEIGHTS


@cython.final
cdef class Filters:
    """Packed weights. Each row of `panels` is (first filter, filters, first input channel, offset in `weights`).

    A filter reads `segments` runs of `run` elements. Each run is padded to whole words; for BYTE_QUADS, which needs
    `byte_offset` added to the centred input, only the last is.
    """

    cdef const unsigned char[::1] weights
    cdef const int64_t[:, ::1] panels
    cdef Product product
    cdef index segments, run, byte_offset

    def __init__(self, const unsigned char[::1] weights not None, const int64_t[:, ::1] panels not None,
                 Product product, index segments, index run, index byte_offset=0):
        self.weights, self.panels, self.product = weights, panels, product
        self.segments, self.run, self.byte_offset = segments, run, byte_offset

    cdef inline index words(self) noexcept nogil:
        if self.product == BYTE_QUADS:
            return ceil_div(self.segments * self.run, 4)
        return self.segments * (self.run if self.product == FLOATS else ceil_div(self.run, 2))


cdef class GemmStage(Stage):
    cdef Filters filters
    cdef Epilogue epilogue
    cdef index block  # pixels that go through all the panels before the next ones
    cdef public bint cold_target  # whether it is too large to be in cache, and worth prefetching
    cdef public bint cold_source  # whether to prefetch the next block of pixels, and not the next weights
    cdef index bytes_offset  # where in the scratch the input is narrowed for BYTE_QUADS

    cdef int setup_gemm(self, Filters filters, Epilogue epilogue, index block, index readable) except -1:
        """`readable` is how many consecutive elements follow the first channel of a pixel that a run starts at."""
        cdef index panel, width, lanes = self.table.lanes, size = 4 if filters.product == FLOATS else 2
        self.filters, self.epilogue, self.block = filters, epilogue, block
        epilogue.require(self.target, size == 4)
        for panel in range(filters.panels.shape[0]):
            width = filters.panels[panel, WIDTH]
            if (not 0 < width <= lanes * self.table.tile_vectors
                    or filters.panels[panel, COLUMN] + width > self.target.channels
                    or filters.panels[panel, CHANNEL] + filters.run > readable
                    or filters.panels[panel, WEIGHTS] + filters.words() * ceil_div(width, lanes) * lanes * 4
                    > filters.weights.shape[0]):
                raise ValueError(f"panel {panel} does not fit")
        if block < 1 or self.source.itemsize != size or self.target.itemsize != size:
            raise ValueError("the images do not suit the filters")
        if filters.product == BYTE_QUADS:
            self.bytes_offset = padded(self.scratch_bytes)
            self.scratch_bytes = self.bytes_offset + block * 4 * filters.words()
        return 0

    def split(self, index parts):
        self.parts = max(1, min(parts, self.filters.panels.shape[0]))

    cdef void narrow(self, Gemm* g, char* out) noexcept nogil:
        cdef Conversion conversion
        cdef index row, segment, run = self.filters.run, stride = 4 * self.filters.words()
        conversion.source, conversion.target, conversion.before = CENTRED, INT8, self.filters.byte_offset
        if not g.indirect and g.segments == 1 and g.stride == 2 * stride:
            self.table.convert(&conversion, g.starts[0], out, g.out.rows * stride)
            return
        for row in range(g.out.rows):
            for segment in range(g.segments):
                self.table.convert(&conversion, g.starts[row * g.segments + segment] if g.indirect
                                   else g.starts[segment] + row * g.stride, out + row * stride + segment * run, run)

    cdef void multiply(self, const Job* job, const char** starts, index stride, index y, index pixel,
                       index pixels) noexcept nogil:
        """Write `pixels` results, from `pixel` of row `y` on. A negative stride means a pointer for each pixel."""
        cdef index count = self.filters.panels.shape[0], size = self.target.itemsize, panel, column, upcoming
        cdef index first = count * job.part // self.parts, end = count * (job.part + 1) // self.parts
        cdef char* out = self.target.row(job.rings, job.image, y) + pixel * self.target.pixel_stride
        cdef const char* narrowed = job.scratch + self.bytes_offset
        cdef const char* residual = NULL
        cdef Gemm g
        g.starts, g.indirect, g.stride, g.segments = starts, stride < 0, stride, self.filters.segments
        g.clamp, g.out, g.residual_columns = self.epilogue.clamp, Block(out, self.target.pixel_stride, pixels, 0), 0
        if self.filters.product == BYTE_QUADS:
            self.narrow(&g, job.scratch + self.bytes_offset)
            g.starts, g.indirect, g.stride, g.segments = &narrowed, False, 4 * self.filters.words(), 1
        g.words, g.cold = self.filters.words() // g.segments, self.cold_target
        if self.epilogue.residual is not None:
            g.residual_stride = self.epilogue.residual.pixel_stride
            residual = self.epilogue.residual.row(job.rings, job.image, y) + pixel * g.residual_stride
        for panel in range(first, end):
            column = self.filters.panels[panel, COLUMN]
            g.out.data, g.out.columns = out + column * size, self.filters.panels[panel, WIDTH]
            g.offset = self.filters.panels[panel, CHANNEL] * size
            g.weights = <const char*>&self.filters.weights[self.filters.panels[panel, WEIGHTS]]
            g.bias, g.scales = self.epilogue.bias_at(column), &self.epilogue.scales[column]
            if residual != NULL:
                g.residual = residual + column * size
                g.residual_columns = min(g.out.columns, self.epilogue.residual.channels - column)
            if self.cold_source:
                g.upcoming_bytes = pixels * stride // (end - first)
                g.upcoming = starts[0] + pixels * stride + (panel - first) * g.upcoming_bytes
            else:
                upcoming = panel + 1 if panel + 1 < count else 0
                g.upcoming = <const char*>&self.filters.weights[self.filters.panels[upcoming, WEIGHTS]]
                g.upcoming_bytes = 4 * g.words * g.segments * self.filters.panels[upcoming, WIDTH]
            self.table.gemm[<int>self.filters.product](&g)
        column = self.filters.panels[first, COLUMN]
        g.out.columns += self.filters.panels[end - 1, COLUMN] - column
        g.out.data = out + column * size
        self.epilogue.finish(self.table, g.out)

    cdef index writable_rows(self, index y, index end) noexcept nogil:
        if self.epilogue.residual is not None:
            end = y + self.epilogue.residual.run_of_rows(y, end)
        return self.target.run_of_rows(y, end)


@cython.final
cdef class Pointwise(GemmStage):
    """A 1x1 convolution or a dense layer: the input already is the left matrix."""

    def __init__(self, InstructionSet isa, Image source, Image target, Filters filters, Epilogue epilogue, index block):
        self.setup(isa, source, target)
        source.require(target.batch, target.height, target.width, source.channels, target.itemsize)
        if filters.segments != 1:
            raise ValueError("pointwise filters have one segment")
        self.setup_gemm(filters, epilogue, block, source.channels)

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef index y = job.rows.first, rows, pixel, pixels
        cdef const char* start
        while y < job.rows.end:
            rows = self.writable_rows(y, y + self.source.run_of_rows(y, job.rows.end))
            pixel = 0
            while pixel < rows * self.target.width:
                pixels = min(self.block, rows * self.target.width - pixel)
                start = self.source.row(job.rings, job.image, y) + pixel * self.source.pixel_stride
                self.multiply(job, &start, self.source.pixel_stride, y, pixel, pixels)
                pixel += pixels
            y += rows


@cython.final
cdef class Indirect(GemmStage):
    """Any convolution, through a table of pointers to each output pixel's input pixels."""

    cdef const unsigned char[::1] zeros

    def __init__(self, InstructionSet isa, Image source, Image target, window, Filters filters, Epilogue epilogue,
                 index block):
        self.setup(isa, source, target, window)
        source.require_like(source, target.itemsize)
        if filters.segments != self.down.kernel * self.across.kernel:
            raise ValueError("indirect filters have a segment for each tap")
        self.zeros = bytes(padded(source.channels * source.itemsize))
        self.scratch_bytes = block * filters.segments * sizeof(char*)
        self.setup_gemm(filters, epilogue, block, source.channels)

    cdef inline void point(self, const Job* job, const char** starts, index y, index x, index pixels) noexcept nogil:
        cdef index count, ky, kx, i, row, column, taps = self.filters.segments
        cdef const char* zeros = <const char*>&self.zeros[0]
        cdef const char* line
        while pixels:
            count = min(pixels, self.target.width - x)
            for ky in range(self.down.kernel):
                row = tap_position(self.down, y, ky)
                line = self.source.row(job.rings, job.image, row) if 0 <= row < self.source.height else NULL
                for i in range(count):
                    for kx in range(self.across.kernel):
                        column = tap_position(self.across, x + i, kx)
                        starts[i * taps + ky * self.across.kernel + kx] = (
                            line + column * self.source.pixel_stride
                            if line != NULL and 0 <= column < self.source.width else zeros)
            starts += count * taps
            pixels, x, y = pixels - count, 0, y + 1

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef index y = job.rows.first, width = self.target.width, rows, pixel, pixels
        while y < job.rows.end:
            rows = self.writable_rows(y, job.rows.end)
            pixel = 0
            while pixel < rows * width:
                pixels = min(self.block, rows * width - pixel)
                self.point(job, <const char**>job.scratch, y + pixel // width, pixel % width, pixels)
                self.multiply(job, <const char**>job.scratch, -1, y, pixel, pixels)
                pixel += pixels
            y += rows


@cython.final
cdef class Direct(GemmStage):
    """Slides along padded copies of the input rows, where a whole row of the kernel is one run.

    That suits few input channels. The copy also interleaves planes, so an NCHW input needs no pass of its own.
    """

    cdef index line_pixels, line_bytes, lines, lines_offset

    def __init__(self, InstructionSet isa, Image source, Image target, window, Filters filters, Epilogue epilogue,
                 index block):
        self.setup(isa, source, target, window)
        merged = filters.segments == self.down.kernel and (self.across.dilation == 1 or self.across.kernel == 1)
        if not merged and filters.segments != self.down.kernel * self.across.kernel:
            raise ValueError("direct filters have a segment for each row or each tap")
        if source.channels > 1 and source.channel_stride != source.itemsize and source.pixel_stride != 4:
            raise ValueError("the source must be interleaved, or planes of floats")
        self.line_pixels = self.across.padding + tap_position(self.across, target.width - 1, self.across.kernel - 1) + 1
        self.line_bytes = padded(self.line_pixels * source.channels * source.itemsize)
        self.lines = min(source.height, (self.down.kernel - 1) * self.down.dilation + 1)
        # The scratch holds the row in each line, the starts, the lines, and a line of zeros.
        self.lines_offset = padded((self.lines + filters.segments) * sizeof(index))
        self.scratch_bytes = self.lines_offset + (self.lines + 1) * self.line_bytes
        self.setup_gemm(filters, epilogue, block, source.channels * (self.across.kernel if merged else 1))

    cdef inline const char* line(self, const Job* job, index y) noexcept nogil:
        cdef index* held = <index*>job.scratch
        cdef index size = self.source.channels * self.source.itemsize, x
        cdef index pixels = min(self.source.width, self.line_pixels - self.across.padding)
        cdef char* line = job.scratch + self.lines_offset
        cdef char* out
        cdef const char* row
        if not 0 <= y < self.source.height or pixels < 1:
            return line + self.lines * self.line_bytes
        line += y % self.lines * self.line_bytes
        if held[y % self.lines] != y:
            held[y % self.lines] = y
            row, out = self.source.row(job.rings, job.image, y), line + self.across.padding * size
            if self.source.channels > 1 and self.source.channel_stride != self.source.itemsize:
                self.table.interleave(row, self.source.channel_stride, Block(out, size, pixels, self.source.channels))
            elif self.source.pixel_stride == size:
                memcpy(out, row, pixels * size)
            else:
                for x in range(pixels):
                    memcpy(out + x * size, row + x * self.source.pixel_stride, size)
        return line

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const char** starts = <const char**>job.scratch + self.lines
        cdef index size = self.source.channels * self.source.itemsize, runs = self.filters.segments // self.down.kernel
        cdef index y, x, ky, kx, pixels
        cdef const char* line
        if not job.resumes:
            memset(job.scratch, 0xFF, self.lines * sizeof(index))
            memset(job.scratch + self.lines_offset, 0, (self.lines + 1) * self.line_bytes)
        for y in range(job.rows.first, job.rows.end):
            x = 0
            while x < self.target.width:
                for ky in range(self.down.kernel):
                    line = self.line(job, tap_position(self.down, y, ky)) + x * self.across.stride * size
                    for kx in range(runs):
                        starts[ky * runs + kx] = line + kx * self.across.dilation * size
                pixels = min(self.block, self.target.width - x)
                self.multiply(job, starts, self.across.stride * size, y, x, pixels)
                x += pixels
