"""Convolutions on the GEMM tile. They differ in how they show it the input: as it is, through pointers, or by rows."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.kernels.link cimport Job, Link, Tiling, row_of, tap_position
from acl.neon.runtime.image cimport (Geometry, Image, Operands, elements, has_channels, has_pixels, has_shape,
                                     run_of_rows)
from acl.neon.runtime.kernel cimport Recorded, Setting, ceil_div, padded, round_up
from acl.neon.ukernels.codes cimport ADD
from acl.neon.ukernels.table cimport (CENTRED, FLOAT32, HALF_PAIR, Binary, Block, Clamp, Conversion, Element, Gemm,
                                      GemmKernel, GemmRow, Nibbles, Operand, index, run_words, size_of)

cdef enum:  # the columns of the panel table
    COLUMN
    WIDTH
    CHANNEL
    WEIGHTS

cdef enum:
    ROW_MULTIPLE = 12  # suits tiles of 4 and of 6 rows
    FINISHED_COLUMNS = 192  # are activated together while they are in cache: whole panels of any width
    WIDEST_PANEL = 64
    NEAR_SLICE_BYTES = 24 << 10  # of weights, for a tile that reads them faster than the second-level cache gives them
    SLICE_BYTES = 96 << 10
    FEW_ROWS = 48  # up to here, even a small layer's time goes to fetching its weights
    IDLE_ROWS = 2  # and up to here, there is no arithmetic to overlap with that

cdef int NO_BIAS[WIDEST_PANEL]


@cython.final
cdef class Filters(Recorded):
    """Packed weights. Each row of `panels` is (first filter, filters, first input channel, offset in the buffer).

    A filter reads `segments` runs of `run` elements. Each run is padded to whole words. `offset` is what the tile's
    input has above the centred values. `held` is the element and the offset of a source that is held as bytes. Where
    the kernel converts its input, the runs may be `joined` meanwhile, and then only the last is padded. Where weights
    were shifted into the range of its bytes, the buffer `shift` has a panel of one filter with that shift for every
    weight, whose sums are taken off again.
    """

    cdef readonly GemmKernel kernel
    cdef GemmRow gemm
    cdef const int64_t[:, ::1] panels
    cdef index buffer, shift, segments, run, offset, words, column_bytes, nbytes, columns, channels
    cdef Element source
    cdef index source_offset
    cdef bint converts, joined

    def __init__(self, GemmKernel kernel not None, index buffer, const int64_t[:, ::1] panels not None, index segments,
                 index run, index lanes, index offset=0, index shift=-1, bint joined=False, held=None):
        cdef index panel, vectors, size = size_of(kernel.row.left)
        self.gemm, self.buffer, self.panels, self.offset = kernel.row, buffer, panels, offset
        self.source, self.source_offset = held or (kernel.row.source, 0)
        self.segments, self.run, self.converts = segments, run, kernel.row.left != self.source
        self.kernel, self.shift, self.joined = kernel, shift, joined
        if joined and not self.converts or shift >= 0 and size > 1:
            raise ValueError("joined runs need a kernel that converts its input, and shifted weights one for bytes")
        self.words = run_words(&self.gemm, segments * run) if joined else segments * run_words(&self.gemm, run)
        self.column_bytes = (8 if kernel.row.left == HALF_PAIR else 4) * self.words
        for panel in range(panels.shape[0]):
            vectors = ceil_div(panels[panel, WIDTH], lanes)
            if vectors not in kernel.tile_rows:
                raise ValueError(f"no tile is as wide as panel {panel}")
            self.nbytes = max(self.nbytes, panels[panel, WEIGHTS] + self.column_bytes * vectors * lanes)
            self.columns = max(self.columns, panels[panel, COLUMN] + panels[panel, WIDTH])
            self.channels = max(self.channels, panels[panel, CHANNEL] + run)


cdef class GemmLink(Link):
    """The second operand is a residual of floats, which may lack the last channels."""

    cdef Filters filters
    cdef Epilogue epilogue

    def __init__(self, Operands operands, Filters filters not None, Epilogue epilogue not None):
        cdef bint to_bytes = epilogue.to_bytes and filters.gemm.target == CENTRED
        operands.require(filters.source, operands.byte() if to_bytes else filters.gemm.target)
        self.filters, self.epilogue = filters, epilogue
        self.weight_bytes = filters.columns * filters.column_bytes

    cdef bint bind_gemm(self, const Setting* setting, const Geometry* geo, Tiling* tiling, index pixels,
                        index readable) noexcept nogil:
        """Blocks are cut from `pixels`. `readable` elements follow the first channel of a pixel that starts a run."""
        cdef index cache = setting.budget.cache_bytes, size = geo.source.itemsize
        cdef index depth = self.filters.segments * self.filters.run, block
        # A block's inputs and results must stay in cache while it goes through all the panels.
        if self.weight_bytes > cache // 2:
            block = max(48, cache // 4 // (size * depth))
        else:
            block = max(24, cache // 8 // (size * (depth + geo.target.channels)))
        tiling.block = round_up(ceil_div(pixels, max(1, (pixels + block // 2) // block)), ROW_MULTIPLE)
        # Threads that share out pixels each read all the weights; below so many it is cheaper to share out filters.
        tiling.least_band = ceil_div(48 if self.weight_bytes > cache // 8 else 2 * ROW_MULTIPLE, geo.target.width)
        tiling.parts, tiling.cold_target = self.filters.panels.shape[0], is_cold(&geo.target, cache)
        tiling.cycles = (<double>elements(&geo.target) * depth * self.filters.gemm.cycles / self.table.lanes
                         + self.weight_bytes / 8.0)
        tiling.scratch_bytes = self.converted_bytes(tiling)
        return (self.filters.columns == geo.target.channels and self.filters.channels <= readable
                and self.filters.nbytes <= setting.buffer_bytes[self.filters.buffer]
                and (self.filters.shift < 0
                     or 4 * self.filters.words * self.table.lanes <= setting.buffer_bytes[self.filters.shift])
                and self.epilogue.covers(setting, geo.target.channels)
                and (not self.operands.has_second or has_pixels(&geo.second, &geo.target, geo.second.channels)))

    cdef inline index converted_bytes(self, const Tiling* tiling) noexcept nogil:
        """The scratch starts with the block of input if its runs are joined, and a word for each of its rows."""
        return padded(tiling.block * (self.joined_bytes() + 4)) * (self.filters.converts or self.filters.shift >= 0)

    cdef inline index joined_bytes(self) noexcept nogil:
        return 4 * self.filters.words if self.filters.joined else 0

    cdef inline Conversion conversion(self) noexcept nogil:
        return Conversion(self.filters.source, self.filters.gemm.left, self.filters.offset - self.filters.source_offset,
                          1, Clamp(0, 0))

    cdef void convert(self, const Gemm* g, char* out) noexcept nogil:
        cdef Conversion conversion = self.conversion()
        cdef index row, segment, run = self.filters.run, stride = 4 * self.filters.words
        cdef index size = size_of(self.filters.gemm.left)
        if not g.indirect and g.segments == 1 and g.stride == stride // size * size_of(conversion.source):
            self.table.convert(&conversion, g.starts[0], out, g.out.rows * stride // size)
            return
        for row in range(g.out.rows):
            memset(out + (row + 1) * stride - 4, 0, 4)  # a zero weight would not cancel a stray NaN
            for segment in range(g.segments):
                self.table.convert(&conversion, g.starts[row * g.segments + segment] if g.indirect
                                   else g.starts[segment] + row * g.stride, out + row * stride + segment * run * size,
                                   run)

    cdef void multiply(self, const Job* job, const char** starts, index stride, index y, index pixel,
                       index pixels) noexcept nogil:
        """Write `pixels` results, from `pixel` of row `y` on. A negative stride means a pointer for each pixel."""
        cdef const Image* target = &job.geo.target
        cdef index count = self.filters.panels.shape[0], size = target.itemsize, panel, column, upcoming
        cdef index first = count * job.part // job.tiling.parts, end = count * (job.part + 1) // job.tiling.parts
        cdef char* out = row_of(job, target, y) + pixel * target.pixel_stride
        cdef const char* weights = job.addresses[self.filters.buffer]
        cdef const char* converted = job.scratch
        cdef const char* residual = NULL
        cdef index finished = self.filters.panels[first, COLUMN]
        cdef Gemm g
        g.starts, g.indirect, g.stride, g.segments = starts, stride < 0, stride, self.filters.segments
        g.clamp, g.out, g.residual_columns = self.epilogue.clamp, Block(out, target.pixel_stride, pixels, 0), 0
        g.held = &self.epilogue.held if self.epilogue.to_bytes else NULL
        if self.filters.joined:
            self.convert(&g, job.scratch)
            g.starts, g.indirect, g.stride, g.segments = &converted, False, 4 * self.filters.words, 1
        g.words, g.cold = self.filters.words // g.segments, job.tiling.cold_target
        if self.filters.shift >= 0:
            g.residual, g.residual_columns = self.sum_shifts(g, job), 1
        elif self.operands.has_second:
            g.residual_stride = job.geo.second.pixel_stride
            residual = row_of(job, &job.geo.second, y) + pixel * g.residual_stride
        for panel in range(first, end):
            column = self.filters.panels[panel, COLUMN]
            g.out.data, g.out.columns = out + column * size, self.filters.panels[panel, WIDTH]
            g.offset = self.filters.panels[panel, CHANNEL] * job.geo.source.itemsize
            g.weights = weights + self.filters.panels[panel, WEIGHTS]
            g.bias, g.scales = self.epilogue.bias_at(job.addresses, column), &self.epilogue.scales[column]
            if residual != NULL:
                g.residual = residual + column * size
                g.residual_columns = min(g.out.columns, job.geo.second.channels - column)
            if job.tiling.streams_weights and pixels > IDLE_ROWS:
                self.multiply_in_slices(&g, job.scratch + self.converted_bytes(job.tiling))
            elif job.tiling.cold_source:  # prefetch the next block of pixels, and not the next weights
                g.upcoming_bytes = pixels * stride // (end - first)
                g.upcoming = starts[0] + pixels * stride + (panel - first) * g.upcoming_bytes
                self.filters.gemm.multiply(&g)
            else:
                upcoming = panel + 1 if panel + 1 < count else 0
                g.upcoming = weights + self.filters.panels[upcoming, WEIGHTS]
                g.upcoming_bytes = self.filters.column_bytes * self.filters.panels[upcoming, WIDTH]
                if pixels <= IDLE_ROWS:  # whole lines of the next panel's start make a second stream from memory
                    g.upcoming_bytes //= 4
                self.filters.gemm.multiply(&g)
            column += g.out.columns
            if column - finished >= FINISHED_COLUMNS or panel == end - 1:
                self.epilogue.finish(self.table, Block(out + finished * size, g.out.stride, pixels, column - finished))
                finished = column

    cdef const char* sum_shifts(self, Gemm g, const Job* job) noexcept nogil:
        g.out = Block(job.scratch + g.out.rows * self.joined_bytes(), 4, g.out.rows, 1)
        g.weights, g.bias, g.scales = job.addresses[self.filters.shift], <const char*>NO_BIAS, NULL
        g.offset, g.upcoming, g.upcoming_bytes, g.cold = 0, g.weights, 0, False
        self.filters.gemm.multiply(&g)
        return g.out.data

    cdef void multiply_in_slices(self, const Gemm* whole, char* sums) noexcept nogil:
        """Take all the rows through one slice of a panel's depth while the next slice arrives from memory.

        Each slice resumes the sums of the one before, so the results do not depend on where the cuts are.
        """
        cdef index word_bytes = 4 * round_up(whole.out.columns, self.table.lanes), done = 0
        cdef index count = ceil_div(whole.words * word_bytes, NEAR_SLICE_BYTES if word_bytes > 128 else SLICE_BYTES)
        cdef index words = round_up(ceil_div(whole.words, count), 16)
        cdef Gemm g = whole[0]
        g.out.data, g.out.stride, g.out.columns = sums, word_bytes, word_bytes // 4
        g.clamp, g.residual_columns, g.cold = Clamp(-INFINITY, INFINITY), 0, False
        while done < whole.words:
            if done + words >= whole.words:
                g = whole[0]
            g.words, g.offset = min(words, whole.words - done), whole.offset + 4 * done
            g.weights = whole.weights + done * word_bytes
            # The next panel follows this one, and the next layer's first often follows the last.
            g.upcoming, g.upcoming_bytes = g.weights + words * word_bytes, g.words * word_bytes
            if done:
                g.bias = sums
                self.filters.gemm.resume(&g)
            else:
                self.filters.gemm.multiply(&g)
            done += words

    cdef index writable_rows(self, const Geometry* geo, index y, index end) noexcept nogil:
        if self.operands.has_second:
            end = y + run_of_rows(&geo.second, y, end)
        return run_of_rows(&geo.target, y, end)


cdef inline bint is_cold(const Image* image, index cache_bytes) noexcept nogil:
    return image.address != NULL and elements(image) * image.itemsize > cache_bytes // 2


@cython.final
cdef class Pointwise(GemmLink):
    """A 1x1 convolution or a dense layer: the input already is the left matrix."""

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef index cache = setting.budget.cache_bytes
        tiling.granule = ROW_MULTIPLE
        tiling.cold_source = is_cold(&geo.source, cache) and self.weight_bytes <= cache // 2
        if not self.bind_gemm(setting, geo, tiling, geo.target.height * geo.target.width, geo.source.channels):
            return False
        if self.filters.gemm.resume != NULL and self.weight_bytes > cache // (2 if tiling.block > FEW_ROWS else 8):
            tiling.streams_weights = True
            tiling.scratch_bytes += tiling.block * WIDEST_PANEL * sizeof(float)
        return (self.filters.segments == 1 and self.filters.joined == self.filters.converts
                and has_pixels(&geo.source, &geo.target, geo.source.channels))

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Image* source = &job.geo.source
        cdef index y = job.rows.first, rows, pixel, pixels
        cdef const char* start
        while y < job.rows.end:
            rows = self.writable_rows(job.geo, y, y + run_of_rows(source, y, job.rows.end))
            pixel = 0
            while pixel < rows * source.width:
                pixels = min(job.tiling.block, rows * source.width - pixel)
                start = row_of(job, source, y) + pixel * source.pixel_stride
                self.multiply(job, &start, source.pixel_stride, y, pixel, pixels)
                pixel += pixels
            y += rows


@cython.final
cdef class Indirect(GemmLink):
    """Any convolution, through a table of pointers to each output pixel's input pixels."""

    cdef const unsigned char[::1] zeros

    def __init__(self, operands, Filters filters not None, epilogue):
        GemmLink.__init__(self, operands, filters, epilogue)
        self.zeros = bytes([filters.source_offset & 255]) * padded(filters.channels * size_of(filters.source))

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        if not self.bind_gemm(setting, geo, tiling, geo.target.height * geo.target.width, geo.source.channels):
            return False
        tiling.scratch_bytes += tiling.block * self.filters.segments * sizeof(char*)
        return (self.filters.segments == geo.down.kernel * geo.across.kernel
                and self.filters.joined == self.filters.converts and has_channels(&geo.source, geo.source.channels))

    cdef inline void point(self, const Job* job, const char** starts, index y, index x, index pixels) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef index count, ky, kx, i, row, column, taps = self.filters.segments
        cdef const char* zeros = <const char*>&self.zeros[0]
        cdef const char* line
        while pixels:
            count = min(pixels, geo.target.width - x)
            for ky in range(geo.down.kernel):
                row = tap_position(geo.down, y, ky)
                line = row_of(job, &geo.source, row) if 0 <= row < geo.source.height else NULL
                for i in range(count):
                    for kx in range(geo.across.kernel):
                        column = tap_position(geo.across, x + i, kx)
                        starts[i * taps + ky * geo.across.kernel + kx] = (
                            line + column * geo.source.pixel_stride
                            if line != NULL and 0 <= column < geo.source.width else zeros)
            starts += count * taps
            pixels, x, y = pixels - count, 0, y + 1

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const char** starts = <const char**>(job.scratch + self.converted_bytes(job.tiling))
        cdef index y = job.rows.first, width = job.geo.target.width, rows, pixel, pixels
        while y < job.rows.end:
            rows = self.writable_rows(job.geo, y, job.rows.end)
            pixel = 0
            while pixel < rows * width:
                pixels = min(job.tiling.block, rows * width - pixel)
                self.point(job, starts, y + pixel // width, pixel % width, pixels)
                self.multiply(job, starts, -1, y, pixel, pixels)
                pixel += pixels
            y += rows


cdef struct PaddedRows:  # Direct's scratch goes on with the row in each line, the starts, the lines, and one of padding
    index count, pixels, stride, offset


@cython.final
cdef class Direct(GemmLink):
    """Slides along padded copies of the input rows, where a whole row of the kernel is one run.

    That suits few input channels. The copy also interleaves planes, so an NCHW input needs no pass of its own.
    Where the kernel multiplies bytes, the copy converts each row once, and not once for each tap.
    """

    cdef inline index pixel_bytes(self, const Geometry* geo) noexcept nogil:
        return geo.source.channels * size_of(self.filters.gemm.left)

    cdef inline PaddedRows lines(self, const Geometry* geo) noexcept nogil:
        cdef index count = min(geo.source.height, (geo.down.kernel - 1) * geo.down.dilation + 1)
        cdef index last = tap_position(geo.across, geo.target.width - 1, geo.across.kernel - 1)
        cdef index pixels = geo.across.padding + last + 1
        return PaddedRows(count, pixels, padded(pixels * self.pixel_bytes(geo)),
                          padded((count + self.filters.segments) * sizeof(index)))

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef bint merged = (self.filters.segments == geo.down.kernel
                            and (geo.across.dilation == 1 or geo.across.kernel == 1))
        cdef bint planar = geo.source.element == FLOAT32 and geo.source.pixel_stride == geo.source.itemsize
        cdef PaddedRows lines = self.lines(geo)
        if not self.bind_gemm(setting, geo, tiling, geo.target.width,
                              geo.source.channels * (geo.across.kernel if merged else 1)):
            return False
        tiling.least_band = 1
        tiling.scratch_bytes += lines.offset + (lines.count + 1) * lines.stride
        return ((merged or self.filters.segments == geo.down.kernel * geo.across.kernel) and not self.filters.joined
                and (planar or has_channels(&geo.source, geo.source.channels)))

    cdef inline const char* line(self, const Job* job, PaddedRows lines, index y) noexcept nogil:
        cdef const Image* source = &job.geo.source
        cdef index* held = <index*>(job.scratch + self.converted_bytes(job.tiling))
        cdef Conversion conversion = self.conversion()
        cdef index size = self.pixel_bytes(job.geo), x
        cdef index pixels = min(source.width, lines.pixels - job.geo.across.padding)
        cdef char* line = <char*>held + lines.offset
        cdef char* out
        cdef const char* row
        if not 0 <= y < source.height or pixels < 1:
            return line + lines.count * lines.stride
        line += y % lines.count * lines.stride
        if held[y % lines.count] != y:
            held[y % lines.count] = y
            row, out = row_of(job, source, y), line + job.geo.across.padding * size
            if self.filters.converts and source.pixel_stride == source.channels * source.itemsize:
                self.table.convert(&conversion, row, out, pixels * source.channels)
            elif self.filters.converts:
                for x in range(pixels):
                    self.table.convert(&conversion, row + x * source.pixel_stride, out + x * size, source.channels)
            elif source.channel_stride != source.itemsize:
                self.table.interleave(row, source.channel_stride, Block(out, size, pixels, source.channels))
            elif source.pixel_stride == size:
                memcpy(out, row, pixels * size)
            else:
                for x in range(pixels):
                    memcpy(out + x * size, row + x * source.pixel_stride, size)
        return line

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef const Geometry* geo = job.geo
        cdef PaddedRows lines = self.lines(geo)
        cdef char* scratch = job.scratch + self.converted_bytes(job.tiling)
        cdef const char** starts = <const char**>scratch + lines.count
        cdef index size = self.pixel_bytes(geo), runs = self.filters.segments // geo.down.kernel
        cdef index y, x, ky, kx, pixels
        cdef const char* line
        if not job.resumes:
            memset(scratch, 0xFF, lines.count * sizeof(index))
            memset(scratch + lines.offset, self.filters.offset, (lines.count + 1) * lines.stride)
        for y in range(job.rows.first, job.rows.end):
            x = 0
            while x < geo.target.width:
                for ky in range(geo.down.kernel):
                    line = self.line(job, lines, tap_position(geo.down, y, ky)) + x * geo.across.stride * size
                    for kx in range(runs):
                        starts[ky * runs + kx] = line + kx * geo.across.dilation * size
                pixels = min(job.tiling.block, geo.target.width - x)
                self.multiply(job, starts, geo.across.stride * size, y, x, pixels)
                x += pixels


include "nibble_dense.pxi"
