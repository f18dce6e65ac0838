"""Winograd convolution: blocks of tiles are transformed, multiplied and transformed back while they are in cache."""

cimport cython

from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.runtime.image cimport Image
from acl.neon.runtime.kernel cimport Kernel, Worker, ceil_div, padded
from acl.neon.ukernels.table cimport FLOATS, Block, Clamp, Gemm, InstructionSet, Table, WinogradOutput, index
from libc.math cimport INFINITY


cdef struct Place:
    index image
    index y
    index x


cdef inline index uneven_stride(index floats) noexcept nogil:
    """An odd number of cache lines, so that rows this far apart spread over all the cache's sets."""
    return 64 * (ceil_div(floats, 16) | 1)


@cython.final
cdef class Winograd(Kernel):
    """A kernel tile is one block of image tiles for one chunk of the filters; a thread keeps a block for the next.

    `weights` is [chunk][point][panel][input channel][filter]; a chunk has `chunk` filters, a panel `panel`, and the
    last of each is padded to whole vectors.
    """

    cdef const Table* table
    cdef Image source, target
    cdef Epilogue epilogue
    cdef const unsigned char[::1] weights, zeros
    cdef index size, points, top, left, down, across, count, blocks, chunk, chunks, panel
    cdef bint trims
    cdef index input_stride, product_stride, products_offset

    def __init__(self, InstructionSet isa, Image source, Image target, padding, index size,
                 const unsigned char[::1] weights not None, index chunk, index panel, Epilogue epilogue, index blocks):
        self.table, self.source, self.target, self.epilogue, self.weights = isa.table, source, target, epilogue, weights
        self.size, self.points, self.chunk, self.panel = size, (size + 2) * (size + 2), chunk, panel
        self.top, self.left = padding
        source.require(target.batch, source.height, source.width, source.channels, 4)
        target.require_like(target, 4)
        epilogue.require(target, True)
        if epilogue.residual is not None:
            epilogue.residual.require_like(target, 4)
        lanes = self.table.lanes
        if (size not in (2, 4) or panel % lanes or chunk % panel or panel > lanes * self.table.tile_vectors
                or weights.shape[0] < 4 * self.points * source.channels * ceil_div(target.channels, lanes) * lanes):
            raise ValueError("the weights do not suit this Winograd kernel")
        self.down, self.across = ceil_div(target.height, size), ceil_div(target.width, size)
        self.count = target.batch * self.down * self.across
        self.blocks, self.chunks = max(1, min(blocks, self.count)), ceil_div(target.channels, chunk)
        self.tiles = self.blocks * self.chunks
        # A tile that overhangs the image does not need its last points. On a small map that is worth using, so its
        # tiles are ordered last column, inside, last row, corner: those that need any one point are then consecutive.
        self.trims = self.blocks == 1 and target.batch == 1
        self.zeros = bytes(padded(4 * max(source.channels, panel)))
        # Both buffers are [point][tile][channel], so each point's GEMM reads and writes one compact piece.
        block = ceil_div(self.count, self.blocks)
        self.input_stride = uneven_stride(block * ceil_div(source.channels, lanes) * lanes)
        self.product_stride = uneven_stride(block * chunk)
        self.products_offset = self.points * self.input_stride
        self.scratch_bytes = self.products_offset + self.points * self.product_stride

    cdef inline Place place(self, index tile) noexcept nogil:
        cdef index row = tile // self.across, rows = self.down - 1, columns = self.across - 1
        if self.trims and tile < rows:
            return Place(0, tile * self.size, columns * self.size)
        if self.trims and tile < self.count - 1:
            return Place(0, (tile - rows) // columns * self.size, (tile - rows) % columns * self.size)
        return Place(row // self.down, row % self.down * self.size, tile % self.across * self.size)

    cdef inline index whole_vectors(self, index floats) noexcept nogil:
        return 4 * ceil_div(floats, self.table.lanes) * self.table.lanes

    cdef void transform_input(self, Place at, char* out) noexcept nogil:
        cdef const char* pixels[36]
        cdef const char* row
        cdef index i, j, y, x, span = self.size + 2
        for i in range(span):
            y = at.y + i - self.top
            row = self.source.row(NULL, at.image, y) if 0 <= y < self.source.height else NULL
            for j in range(span):
                x = at.x + j - self.left
                pixels[i * span + j] = (row + x * self.source.pixel_stride if row != NULL and 0 <= x < self.source.width
                                        else <const char*>&self.zeros[0])
        self.table.winograd_input(self.size, pixels, Block(out, self.input_stride, 1, self.source.channels))

    cdef void multiply(self, char* scratch, index tiles, index first_filter, index filters) noexcept nogil:
        cdef const char* start
        cdef index point, column, first, end, span = self.size + 2
        cdef Gemm g
        g.starts, g.indirect, g.stride, g.offset = &start, False, self.whole_vectors(self.source.channels), 0
        g.segments, g.words, g.clamp = 1, self.source.channels, Clamp(-INFINITY, INFINITY)
        g.bias, g.scales, g.residual_columns, g.cold = <const char*>&self.zeros[0], NULL, 0, False
        g.upcoming = <const char*>&self.weights[4 * first_filter * self.points * g.words]
        g.out.stride = 4 * self.chunk
        for point in range(self.points):
            first, end = 0, tiles
            if self.trims and point % span == span - 1 and self.target.width % self.size:
                first, end = self.down - 1, tiles - 1
            if self.trims and point // span == span - 1 and self.target.height % self.size:
                end = tiles - self.across
            start, g.out.rows = scratch + point * self.input_stride + first * g.stride, end - first
            column = 0
            while column < filters:
                g.out.data = (scratch + self.products_offset + point * self.product_stride + first * g.out.stride
                              + 4 * column)
                g.out.columns = self.whole_vectors(min(self.panel, filters - column)) // 4
                g.weights, g.upcoming_bytes = g.upcoming, 4 * g.out.columns * g.words
                g.upcoming += g.upcoming_bytes
                if first < end:
                    self.table.gemm[<int>FLOATS](&g)
                column += self.panel

    cdef void transform_output(self, Place at, const char* products, index first_filter, index filters) noexcept nogil:
        cdef WinogradOutput w
        cdef index _
        w.products, w.point_stride, w.clamp = products, self.product_stride, self.epilogue.clamp
        w.bias, w.residual = <const float*>self.epilogue.bias_at(first_filter), NULL
        if self.epilogue.residual is not None:
            w.residual_stride = self.epilogue.residual.pixel_stride
            w.residual_row_stride = self.epilogue.residual.row_stride
            w.residual = self.epilogue.residual.row(NULL, at.image, at.y) + at.x * w.residual_stride + 4 * first_filter
        w.out = Block(self.target.row(NULL, at.image, at.y) + at.x * self.target.pixel_stride + 4 * first_filter,
                      self.target.pixel_stride, min(self.size, self.target.width - at.x), filters)
        w.row_stride, w.height = self.target.row_stride, min(self.size, self.target.height - at.y)
        self.table.winograd_output(self.size, &w)
        for _ in range(w.height):
            self.epilogue.finish(self.table, w.out)
            w.out.data += w.row_stride

    cdef void run_tile(self, index tile, Worker* worker) noexcept nogil:
        cdef index block = tile // self.chunks, first_filter = tile % self.chunks * self.chunk, i
        cdef index filters = min(self.chunk, self.target.channels - first_filter)
        cdef index first = self.count * block // self.blocks, tiles = self.count * (block + 1) // self.blocks - first
        if worker.previous < 0 or worker.previous // self.chunks != block:
            for i in range(tiles):
                self.transform_input(self.place(first + i),
                                     worker.scratch + i * self.whole_vectors(self.source.channels))
        self.multiply(worker.scratch, tiles, first_filter, filters)
        for i in range(tiles):
            self.transform_output(self.place(first + i), worker.scratch + self.products_offset + 4 * i * self.chunk,
                                  first_filter, filters)
