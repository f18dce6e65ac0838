"""Winograd convolution along one axis, as sound models need it: any number of taps, with a stride or a dilation."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.runtime.image cimport Geometry, Image, Operands, elements, has_channels, has_pixels, row_at
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, padded, round_up, uneven_stride
from acl.neon.ukernels.table cimport FLOAT32, Block, Clamp, Gemm, GemmKernel, GemmRow, Table, WinogradOutput, index

cdef enum:
    OUTPUTS = 4  # of a tile, a dilation apart
    MOST_POINTS = 8
    ROW_MULTIPLE = 12  # suits the GEMM's tiles of 4 and of 6 rows

cdef struct Place:
    index image, y, x, phase

cdef struct Grid:  # the tiles for one frame's sizes
    Geometry geo
    char** addresses
    index across, count, blocks, block
    index input_stride, product_stride, products_offset  # both buffers are [point][tile][channel]
    bint streams_pixels  # rather than weights, from memory


@cython.final
cdef class LineWinograd(Kernel):
    """Slides along the rows. The taps are cut into `groups`, which the GEMM of each point sums like more channels.
    A group's taps are a stride apart, and the phases of the stride take turns.

    A kernel tile is one block of tiles for `chunk` panels of filters. `weights` has the panels of one point after
    those of another, and `columns` the first filter of each panel, and then their number.
    """

    cdef const Table* table
    cdef GemmRow gemm
    cdef Operands operands
    cdef Epilogue epilogue
    cdef const unsigned char[::1] zeros
    cdef const int64_t[::1] columns
    cdef index weights, points, groups, channels, filters, chunk, chunks, chunk_bytes, point_bytes

    def __init__(self, Operands operands not None, GemmKernel kernel not None, index points, index groups,
                 index weights, index channels, const int64_t[::1] columns not None, index chunk,
                 Epilogue epilogue not None):
        cdef index panels = columns.shape[0] - 1, lanes = operands.table.lanes, panel
        self.table, self.gemm, self.operands, self.epilogue = operands.table, kernel.row, operands, epilogue
        self.weights, self.points, self.groups, self.channels = weights, points, groups, channels
        operands.require(FLOAT32, FLOAT32)
        if not OUTPUTS < points <= MOST_POINTS or min(groups, channels, chunk, panels) < 1 or columns[0]:
            raise ValueError("the weights do not suit this Winograd kernel")
        for panel in range(panels):
            if columns[panel] % lanes or ceil_div(columns[panel + 1] - columns[panel], lanes) not in kernel.tile_rows:
                raise ValueError(f"no tile is as wide as panel {panel}")
        self.columns, self.filters, self.chunk, self.chunks = columns, columns[panels], chunk, ceil_div(panels, chunk)
        self.chunk_bytes = 4 * min(chunk * lanes * max(kernel.tile_rows), round_up(self.filters, lanes))
        self.point_bytes = 4 * groups * channels * round_up(self.filters, lanes)
        self.zeros, self.state_bytes = bytes(padded(max(4 * channels, self.chunk_bytes))), sizeof(Grid)

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef Grid* grid = <Grid*>task.state
        cdef const Image* target = &grid.geo.target
        if not self.operands.bind(setting, &grid.geo):
            return False
        if elements(target) == 0:
            return True
        cdef index cache = setting.budget.cache_bytes, weight_bytes = self.points * self.point_bytes
        cdef index threads = setting.budget.threads, dilation = grid.geo.across.dilation
        cdef index block = cache // 4 // (self.points * (self.input_bytes() + self.chunk_bytes))
        block = max(2 * ROW_MULTIPLE, 2 * block) if weight_bytes > cache // 2 else max(ROW_MULTIPLE, block // 2)
        grid.across = (target.width // (OUTPUTS * dilation) * dilation
                       + min(dilation, target.width % (OUTPUTS * dilation)))
        grid.addresses, grid.count = setting.addresses, target.batch * target.height * grid.across
        grid.blocks = max(1, (grid.count + block // 2) // block)
        if grid.blocks > 1 or self.chunks < threads:
            grid.blocks = round_up(grid.blocks, threads)
        grid.block = ceil_div(grid.count, grid.blocks)
        if grid.blocks > 8 * threads:
            grid.block = round_up(grid.block, ROW_MULTIPLE)
        grid.blocks = ceil_div(grid.count, grid.block)
        grid.input_stride = uneven_stride(grid.block * self.input_bytes() // 4 + self.table.lanes)
        grid.product_stride = uneven_stride(grid.block * self.chunk_bytes // 4)
        grid.products_offset = self.points * grid.input_stride
        grid.streams_pixels = weight_bytes <= cache // 2 and 4 * elements(&grid.geo.source) > cache
        task.tiles = grid.blocks * self.chunks
        task.scratch_bytes = grid.products_offset + self.points * grid.product_stride
        task.cycles = (grid.count * self.gemm.cycles / self.table.lanes / 4 + 1 / 8.0) * weight_bytes
        return (grid.geo.source.batch == target.batch and grid.geo.source.height == target.height
                and has_channels(&grid.geo.source, self.channels) and has_channels(target, self.filters)
                and weight_bytes <= setting.buffer_bytes[self.weights] and self.epilogue.covers(setting, self.filters)
                and (not self.operands.has_second or has_pixels(&grid.geo.second, target, self.filters)))

    cdef inline index input_bytes(self) noexcept nogil:
        """Of one tile at one point. The last vector of a group may spill into the next, which is written later."""
        return 4 * self.groups * self.channels

    cdef inline Place place(self, const Grid* grid, index tile) noexcept nogil:
        cdef index row = tile // grid.across, dilation = grid.geo.across.dilation, phase = tile % grid.across % dilation
        return Place(row // grid.geo.target.height, row % grid.geo.target.height,
                     (tile % grid.across - phase) * OUTPUTS + phase, phase)

    cdef inline void advance(self, const Grid* grid, Place* at) noexcept nogil:
        at.x, at.phase = at.x + 1, at.phase + 1
        if at.phase == grid.geo.across.dilation:
            at.x, at.phase = at.x + (OUTPUTS - 1) * at.phase, 0
        if at.x >= grid.geo.target.width:
            at.x, at.phase, at.y = 0, 0, at.y + 1
            if at.y == grid.geo.target.height:
                at.y, at.image = 0, at.image + 1

    cdef void transform_inputs(self, const Grid* grid, Place at, index tiles, char* out) noexcept nogil:
        cdef const Image* source = &grid.geo.source
        cdef const char* pixels[MOST_POINTS]
        cdef const char* row
        cdef index _, _group, i, x, phase, offset, taps = self.points - OUTPUTS + 1
        cdef index stride = grid.geo.across.stride, step = stride * grid.geo.across.dilation
        for _ in range(tiles):
            row, phase, offset = row_at(source, NULL, at.image, at.y), 0, 0
            for _group in range(self.groups):
                x = at.x * stride - grid.geo.across.padding + offset + phase
                phase += 1
                if phase == stride:
                    phase, offset = 0, offset + taps * step
                for i in range(self.points):
                    pixels[i] = row + x * source.pixel_stride if 0 <= x < source.width else <const char*>&self.zeros[0]
                    x += step
                self.table.winograd_input(self.points, pixels, Block(out, grid.input_stride, 1, self.channels))
                out += 4 * self.channels
            self.advance(grid, &at)

    cdef inline void fetch_pixels(self, const Grid* grid, Place at, index call, index calls, Gemm* g) noexcept nogil:
        """The products of a block take turns to fetch the next block's input, and this one's residual and results."""
        cdef index turns = 3 if self.operands.has_second else 2, turn = call % turns, pixels = OUTPUTS * g.out.rows
        cdef const Image* image = &grid.geo.source if turn == 0 else &grid.geo.target if turn == 1 else &grid.geo.second
        g.upcoming_bytes = pixels * image.pixel_stride // ceil_div(calls - turn, turns)
        g.upcoming = (row_at(image, NULL, at.image, at.y) + (at.x + (turn == 0) * pixels) * image.pixel_stride
                      + call // turns * g.upcoming_bytes)

    cdef void multiply(self, const Grid* grid, Place at, char* scratch, index tiles, index first,
                       index end) noexcept nogil:
        cdef const char* weights = grid.addresses[self.weights]
        cdef const char* start
        cdef index point, panel
        cdef Gemm g
        g.starts, g.indirect, g.stride, g.offset = &start, False, self.input_bytes(), 0
        g.segments, g.words, g.clamp = 1, self.groups * self.channels, Clamp(-INFINITY, INFINITY)
        g.bias, g.scales, g.residual_columns, g.cold = <const char*>&self.zeros[0], NULL, 0, False
        g.out.stride, g.out.rows = self.chunk_bytes, tiles
        for point in range(self.points):
            start = scratch + point * grid.input_stride
            for panel in range(first, end):
                g.out.data = (scratch + grid.products_offset + point * grid.product_stride
                              + 4 * (self.columns[panel] - self.columns[first]))
                g.out.columns = round_up(self.columns[panel + 1] - self.columns[panel], self.table.lanes)
                g.weights, g.upcoming_bytes = weights + g.stride * self.columns[panel], g.stride * g.out.columns
                g.upcoming = (g.weights + g.upcoming_bytes if panel + 1 < end
                              else weights + self.point_bytes + g.stride * self.columns[first])
                if grid.streams_pixels:
                    self.fetch_pixels(grid, at, point * (end - first) + panel - first, self.points * (end - first), &g)
                self.gemm.multiply(&g)
            weights += self.point_bytes

    cdef void transform_outputs(self, const Grid* grid, Place at, index tiles, const char* products, index first_filter,
                                index filters) noexcept nogil:
        cdef const Image* target = &grid.geo.target
        cdef const Image* residual = &grid.geo.second
        cdef index _, dilation = grid.geo.across.dilation
        cdef WinogradOutput w
        w.scales = NULL
        w.products, w.point_stride, w.clamp = products, grid.product_stride, self.epilogue.clamp
        w.bias, w.residual = <const float*>self.epilogue.bias_at(grid.addresses, first_filter), NULL
        w.residual_stride = dilation * residual.pixel_stride
        for _ in range(tiles):
            if self.operands.has_second:
                w.residual = row_at(residual, NULL, at.image, at.y) + at.x * residual.pixel_stride + 4 * first_filter
            w.out = Block(row_at(target, NULL, at.image, at.y) + at.x * target.pixel_stride + 4 * first_filter,
                          dilation * target.pixel_stride, OUTPUTS, filters)
            if at.x + (OUTPUTS - 1) * dilation >= target.width:
                w.out.rows = ceil_div(target.width - at.x, dilation)
            self.table.winograd_output(self.points, &w)
            self.epilogue.finish(self.table, w.out)
            w.products += self.chunk_bytes
            self.advance(grid, &at)

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Grid* grid = <const Grid*>state
        cdef index block = tile // self.chunks, tiles = min(grid.block, grid.count - block * grid.block)
        cdef index first = tile % self.chunks * self.chunk, end = min(first + self.chunk, self.columns.shape[0] - 1)
        cdef Place at = self.place(grid, block * grid.block)
        if worker.previous < 0 or worker.previous // self.chunks != block:
            self.transform_inputs(grid, at, tiles, worker.scratch)
        self.multiply(grid, at, worker.scratch, tiles, first, end)
        self.transform_outputs(grid, at, tiles, worker.scratch + grid.products_offset, self.columns[first],
                               self.columns[end] - self.columns[first])
