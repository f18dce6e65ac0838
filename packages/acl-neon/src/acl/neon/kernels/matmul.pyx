"""The product of two matrices that both change between runs: the right one is packed as it is needed."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.runtime.image cimport Image
from acl.neon.runtime.kernel cimport Kernel, Worker, ceil_div
from acl.neon.ukernels.table cimport FLOATS, SHORT_PAIRS, Block, Gemm, InstructionSet, Table, index


@cython.final
cdef class MatMul(Kernel):
    """Images are (matrices, rows, 1, columns), and result `i` is left `pairs[i, 0]` times right `pairs[i, 1]`."""

    cdef const Table* table
    cdef Image left, right, target
    cdef Epilogue epilogue
    cdef const int64_t[:, ::1] pairs
    cdef index panel, panels, block, blocks, words

    def __init__(self, InstructionSet isa, Image left, Image right, Image target, const int64_t[:, ::1] pairs not None,
                 Epilogue epilogue, index block):
        self.table, self.left, self.right, self.target = isa.table, left, right, target
        left.require(left.batch, target.height, 1, right.height, target.itemsize)
        right.require(right.batch, left.channels, 1, target.channels, target.itemsize)
        target.require(pairs.shape[0], left.height, 1, right.channels, left.itemsize)
        epilogue.require(target, False)
        if max(pairs[:, 0]) >= left.batch or max(pairs[:, 1]) >= right.batch or block < 1:
            raise ValueError("a product names a matrix that does not exist")
        self.pairs, self.epilogue = pairs, epilogue
        self.panel, self.block = self.table.lanes * self.table.tile_vectors, block
        self.panels, self.blocks = ceil_div(target.channels, self.panel), ceil_div(target.height, block)
        self.words = ceil_div(left.channels * left.itemsize, 4)
        self.tiles = target.batch * self.panels * self.blocks
        self.scratch_bytes = 4 * self.words * self.panel

    cdef void pack(self, index matrix, index column, index columns, char* packed) noexcept nogil:
        cdef index lanes = self.table.lanes, width = ceil_div(columns, lanes) * lanes, k, j
        cdef const char* row
        cdef short* pair_row
        memset(packed, 0, 4 * self.words * width)
        for k in range(self.right.height):
            row = self.right.row(NULL, matrix, k) + column * self.right.itemsize
            if self.right.itemsize == 4:
                memcpy(packed + 4 * k * width, row, 4 * columns)
                continue
            pair_row = <short*>packed + k // 2 * 2 * width
            for j in range(columns):
                pair_row[2 * j + k % 2 if self.table.pairs_interleaved
                         else j + (j // lanes + k % 2) * lanes] = (<const short*>row)[j]

    cdef void run_tile(self, index tile, Worker* worker) noexcept nogil:
        cdef index piece = tile // self.blocks, matrix = piece // self.panels
        cdef index row = tile % self.blocks * self.block, column = piece % self.panels * self.panel
        cdef const char* start = self.left.row(NULL, self.pairs[matrix, 0], row)
        cdef Gemm g
        g.out = Block(self.target.row(NULL, matrix, row) + column * self.target.itemsize, self.target.row_stride,
                      min(self.block, self.target.height - row), min(self.panel, self.target.channels - column))
        if worker.previous < 0 or worker.previous // self.blocks != piece:
            self.pack(self.pairs[matrix, 1], column, g.out.columns, worker.scratch)
        g.starts, g.indirect, g.stride, g.offset = &start, False, self.left.row_stride, 0
        g.segments, g.words, g.weights, g.residual_columns = 1, self.words, worker.scratch, 0
        g.bias, g.scales, g.clamp = self.epilogue.bias_at(column), &self.epilogue.scales[column], self.epilogue.clamp
        g.upcoming, g.upcoming_bytes, g.cold = g.weights, 0, False
        self.table.gemm[<int>(FLOATS if self.target.itemsize == 4 else SHORT_PAIRS)](&g)
