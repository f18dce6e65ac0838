"""Winograd convolution: blocks of tiles are transformed, multiplied and transformed back while they are in cache."""

cimport cython
from libc.math cimport INFINITY

from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.runtime.image cimport Geometry, Image, Operands, elements, has_channels, has_pixels, row_at
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, padded, round_up, uneven_stride
from acl.neon.ukernels.table cimport (CENTRED, FLOAT32, Block, Clamp, Conversion, Gemm, GemmKernel, GemmRow, Table,
                                      WinogradOutput, index, size_of)


cdef struct Place:
    index image, y, x

cdef struct Grid:  # the image tiles for one frame's sizes
    Geometry geo
    char** addresses
    index down, across, count, blocks
    # A tile that overhangs the image does not need its last points. On a small map that is worth using, so its tiles
    # are ordered last column, inside, last row, corner: those that need any one point are then consecutive.
    bint trims
    # Both buffers are [point][tile][channel], so each point's GEMM reads and writes one compact piece.
    index input_stride, product_stride, products_offset


@cython.final
cdef class Winograd(Kernel):
    """A kernel tile is one block of image tiles for one chunk of the filters; a thread keeps a block for the next.

    `weights` is [chunk][point][panel][word of input channels][filter]; a chunk has `chunk` filters, a panel `panel`,
    and the last of each is padded to whole vectors. The second operand is a residual of floats.

    Centred images take tiles of 4, with the integer weights that `lowering/exact_winograd.py` describes.
    """

    cdef const Table* table
    cdef GemmRow gemm
    cdef Operands operands
    cdef Epilogue epilogue
    cdef const unsigned char[::1] zeros
    cdef index weights, size, points, chunk, panel

    def __init__(self, Operands operands not None, GemmKernel kernel not None, index size, index weights,
                 index channels, index chunk, index panel, Epilogue epilogue not None):
        self.table, self.gemm, self.operands, self.epilogue = operands.table, kernel.row, operands, epilogue
        self.weights, self.size, self.chunk, self.panel = weights, size, chunk, panel
        self.points, lanes = (size + 2) * (size + 2), self.table.lanes
        operands.require(self.gemm.source, CENTRED if self.gemm.source == CENTRED else FLOAT32)
        if (size != 4 and (size != 2 or self.gemm.source == CENTRED) or chunk % panel or panel % lanes
                or panel // lanes not in kernel.tile_rows):
            raise ValueError("the weights do not suit this Winograd kernel")
        self.zeros, self.state_bytes = bytes(padded(4 * max(channels, panel))), sizeof(Grid)

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef Grid* grid = <Grid*>task.state
        cdef const Image* target = &grid.geo.target
        if not self.operands.bind(setting, &grid.geo):
            return False
        if elements(target) == 0:
            return True
        cdef index channels = grid.geo.source.channels, cache = setting.budget.cache_bytes
        cdef index weight_bytes = self.points * self.words(grid) * self.whole_vectors(target.channels)
        cdef index block = cache // (4 * self.points * (self.source_words(grid) + self.chunk))
        cdef index threads = setting.budget.threads
        block = max(24, block) if weight_bytes > cache // 2 else max(12, block // 2)
        grid.down, grid.across = ceil_div(target.height, self.size), ceil_div(target.width, self.size)
        grid.addresses, grid.count = setting.addresses, target.batch * grid.down * grid.across
        grid.blocks = max(1, (grid.count + block // 2) // block)
        if grid.blocks > 1 or target.channels <= self.chunk * (threads - 1):
            grid.blocks = min(round_up(grid.blocks, threads), grid.count)
        grid.trims, block = grid.blocks == 1 and target.batch == 1, ceil_div(grid.count, grid.blocks)
        grid.input_stride = uneven_stride(block * round_up(self.source_words(grid), self.table.lanes))
        grid.product_stride, grid.products_offset = uneven_stride(block * self.chunk), self.points * grid.input_stride
        task.tiles = grid.blocks * ceil_div(target.channels, self.chunk)
        task.scratch_bytes = grid.products_offset + self.points * grid.product_stride
        task.cycles = 4.5 * elements(target) * channels * self.gemm.cycles / self.table.lanes + weight_bytes / 64.0
        return (grid.geo.source.batch == target.batch and has_channels(&grid.geo.source, channels)
                and padded(4 * channels) <= self.zeros.shape[0] and weight_bytes <= setting.buffer_bytes[self.weights]
                and self.epilogue.covers(setting, target.channels)
                and (not self.operands.has_second or has_pixels(&grid.geo.second, target, target.channels)))

    cdef inline Place place(self, const Grid* grid, index tile) noexcept nogil:
        cdef index row = tile // grid.across, rows = grid.down - 1, columns = grid.across - 1
        if grid.trims and tile < rows:
            return Place(0, tile * self.size, columns * self.size)
        if grid.trims and tile < grid.count - 1:
            return Place(0, (tile - rows) // columns * self.size, (tile - rows) % columns * self.size)
        return Place(row // grid.down, row % grid.down * self.size, tile % grid.across * self.size)

    cdef inline index whole_vectors(self, index floats) noexcept nogil:
        return 4 * round_up(floats, self.table.lanes)

    cdef inline index words(self, const Grid* grid) noexcept nogil:
        return ceil_div(grid.geo.source.channels * size_of(self.gemm.left), 4)

    cdef inline index source_words(self, const Grid* grid) noexcept nogil:
        return ceil_div(grid.geo.source.channels * grid.geo.source.itemsize, 4)

    cdef void narrow_inputs(self, const Grid* grid, char* scratch, index tiles) noexcept nogil:
        """To the type that the tile multiplies, in place. The lanes beyond the last channel are zero."""
        cdef Conversion conversion = Conversion(FLOAT32, self.gemm.left, 0, 1, Clamp(0, 0))
        cdef index _, count = tiles * round_up(grid.geo.source.channels, self.table.lanes)
        for _ in range(self.points):
            self.table.convert(&conversion, scratch, scratch, count)
            scratch += grid.input_stride

    cdef void transform_input(self, const Grid* grid, Place at, char* out) noexcept nogil:
        cdef const Image* source = &grid.geo.source
        cdef const char* pixels[36]
        cdef const char* row
        cdef index i, j, y, x, span = self.size + 2
        for i in range(span):
            y = at.y + i - grid.geo.down.padding
            row = row_at(source, NULL, at.image, y) if 0 <= y < source.height else NULL
            for j in range(span):
                x = at.x + j - grid.geo.across.padding
                pixels[i * span + j] = (row + x * source.pixel_stride if row != NULL and 0 <= x < source.width
                                        else <const char*>&self.zeros[0])
        if source.element == CENTRED:
            self.table.winograd_centred_input(pixels, Block(out, grid.input_stride, 1, self.source_words(grid)))
        else:
            self.table.winograd_input(self.points, pixels, Block(out, grid.input_stride, 1, source.channels))

    cdef void multiply(self, const Grid* grid, char* scratch, index tiles, index first_filter,
                       index filters) noexcept nogil:
        cdef const char* start
        cdef index point, column, first, end, span = self.size + 2
        cdef Gemm g
        g.starts, g.indirect, g.offset = &start, False, 0
        g.stride = self.whole_vectors(self.source_words(grid)) * size_of(self.gemm.left) // grid.geo.source.itemsize
        g.segments, g.words, g.clamp = 1, self.words(grid), Clamp(-INFINITY, INFINITY)
        g.bias, g.scales, g.residual_columns, g.cold = <const char*>&self.zeros[0], NULL, 0, False
        g.upcoming = grid.addresses[self.weights] + 4 * first_filter * self.points * g.words
        g.out.stride = 4 * self.chunk
        for point in range(self.points):
            first, end = 0, tiles
            if grid.trims and point % span == span - 1 and grid.geo.target.width % self.size:
                first, end = grid.down - 1, tiles - 1
            if grid.trims and point // span == span - 1 and grid.geo.target.height % self.size:
                end = tiles - grid.across
            start, g.out.rows = scratch + point * grid.input_stride + first * g.stride, end - first
            column = 0
            while column < filters:
                g.out.data = (scratch + grid.products_offset + point * grid.product_stride + first * g.out.stride
                              + 4 * column)
                g.out.columns = round_up(min(self.panel, filters - column), self.table.lanes)
                g.weights, g.upcoming_bytes = g.upcoming, 4 * g.out.columns * g.words
                g.upcoming += g.upcoming_bytes
                if first < end:
                    self.gemm.multiply(&g)
                column += self.panel

    cdef void transform_output(self, const Grid* grid, Place at, const char* products, index first_filter,
                               index filters) noexcept nogil:
        cdef const Image* target = &grid.geo.target
        cdef const Image* residual = &grid.geo.second
        cdef WinogradOutput w
        cdef index _
        w.products, w.point_stride, w.clamp = products, grid.product_stride, self.epilogue.clamp
        w.bias, w.residual = <const float*>self.epilogue.bias_at(grid.addresses, first_filter), NULL
        w.scales = &self.epilogue.scales[first_filter] if target.element == CENTRED else NULL
        if self.operands.has_second:
            w.residual_stride, w.residual_row_stride = residual.pixel_stride, residual.row_stride
            w.residual = row_at(residual, NULL, at.image, at.y) + at.x * w.residual_stride + 4 * first_filter
        w.out = Block(row_at(target, NULL, at.image, at.y) + at.x * target.pixel_stride
                      + target.itemsize * first_filter,
                      target.pixel_stride, min(self.size, target.width - at.x), filters)
        w.row_stride, w.height = target.row_stride, min(self.size, target.height - at.y)
        self.table.winograd_output(self.points, &w)
        for _ in range(w.height):
            self.epilogue.finish(self.table, w.out)
            w.out.data += w.row_stride

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Grid* grid = <const Grid*>state
        cdef index chunks = ceil_div(grid.geo.target.channels, self.chunk), i
        cdef index block = tile // chunks, first_filter = tile % chunks * self.chunk
        cdef index filters = min(self.chunk, grid.geo.target.channels - first_filter)
        cdef index first = grid.count * block // grid.blocks, tiles = grid.count * (block + 1) // grid.blocks - first
        if worker.previous < 0 or worker.previous // chunks != block:
            for i in range(tiles):
                self.transform_input(grid, self.place(grid, first + i),
                                     worker.scratch + i * self.whole_vectors(self.source_words(grid)))
            if self.gemm.left != self.gemm.source:
                self.narrow_inputs(grid, worker.scratch, tiles)
        self.multiply(grid, worker.scratch, tiles, first_filter, filters)
        for i in range(tiles):
            self.transform_output(grid, self.place(grid, first + i),
                                  worker.scratch + grid.products_offset + 4 * i * self.chunk, first_filter, filters)
