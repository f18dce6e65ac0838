"""The product of two matrices that both change between runs: the right one is packed as it is needed."""

cimport cython
from libc.string cimport memcpy, memset

from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.runtime.image cimport Strided, View, bind_view, view_of
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, round_up, tiles_for
from acl.neon.ukernels.table cimport (CENTRED, FLOAT32, WHOLE_WORDS, Block, Gemm, GemmKernel, GemmRow, InstructionSet,
                                      index)


cdef struct Product:
    Strided left, right, target
    char** addresses
    index rows, depth, columns, words, panels, block, blocks


cdef inline char* matrix_row(const Strided* matrices, index matrix, index row) noexcept nogil:
    cdef index axis, offset = matrices.offset + row * matrices.strides[matrices.rank - 2]
    for axis in range(matrices.rank - 3, -1, -1):
        offset += matrix % matrices.shape[axis] * matrices.strides[axis]
        matrix //= matrices.shape[axis]
    return matrices.address[0] + offset


cdef bint holds(const Strided* matrices, const Strided* like, index rows, index columns) noexcept nogil:
    cdef index axis, last = matrices.rank - 1
    for axis in range(last - 1):
        if matrices.shape[axis] != like.shape[axis]:
            return False
    return (matrices.shape[last - 1] == rows and matrices.shape[last] == columns
            and (columns <= 1 or matrices.strides[last] == matrices.itemsize))


cdef inline void zip_rows(const short* first, const short* second, short* pairs, index count) noexcept nogil:
    cdef index j
    for j in range(count):
        pairs[2 * j], pairs[2 * j + 1] = first[j], second[j]


@cython.final
cdef class MatMul(Kernel):
    """The views have the same leading axes, and may broadcast along them. The epilogue is the same for each panel."""

    cdef GemmRow gemm
    cdef View left, right, target
    cdef Epilogue epilogue
    cdef index lanes, panel

    def __init__(self, InstructionSet isa, GemmKernel kernel not None, left, right, target, Epilogue epilogue not None):
        self.gemm, self.epilogue, self.lanes = kernel.row, epilogue, isa.lanes
        self.panel = isa.lanes * max(kernel.tile_rows)
        self.left, self.right, self.target = view_of(left), view_of(right), view_of(target)
        if (self.left.element != self.gemm.left or self.right.element != self.gemm.weights
                or self.target.element != self.gemm.target or self.gemm.weights not in (FLOAT32, CENTRED)
                or not self.left.rank == self.right.rank == self.target.rank >= 2):
            raise TypeError("the matrices do not suit the kernel")
        self.state_bytes = sizeof(Product)

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef Product* p = <Product*>task.state
        cdef index last = self.target.rank - 1
        if not (bind_view(self.left, setting, &p.left) and bind_view(self.right, setting, &p.right)
                and bind_view(self.target, setting, &p.target)):
            return False
        if p.target.count == 0:
            return True
        p.rows, p.depth, p.columns = p.target.shape[last - 1], p.left.shape[last], p.target.shape[last]
        task.cycles = (<double>p.target.count * p.depth * self.gemm.cycles / self.lanes
                       + p.right.count * p.right.itemsize / 8.0)
        p.block = round_up(max(96, p.rows // tiles_for(setting, task.cycles)), 12)  # suits tiles of 4 and of 6 rows
        p.panels, p.blocks = ceil_div(p.columns, self.panel), ceil_div(p.rows, p.block)
        p.addresses, p.words = setting.addresses, ceil_div(p.depth * p.left.itemsize, 4)
        task.tiles = p.target.count // (p.rows * p.columns) * p.panels * p.blocks
        task.scratch_bytes = 4 * p.words * self.panel
        return (holds(&p.left, &p.target, p.rows, p.depth) and holds(&p.right, &p.target, p.depth, p.columns)
                and holds(&p.target, &p.target, p.rows, p.columns) and self.epilogue.covers(setting, self.panel))

    cdef void pack(self, const Product* p, index matrix, index column, index columns, char* packed) noexcept nogil:
        cdef index lanes = self.lanes, width = round_up(columns, lanes), k, j
        cdef index stride = p.right.strides[p.right.rank - 2]
        cdef const char* row = matrix_row(&p.right, matrix, 0) + column * p.right.itemsize
        cdef short* pair_row
        memset(packed, 0, 4 * p.words * width)
        for k in range(p.depth):
            if self.gemm.weights == FLOAT32:
                memcpy(packed + 4 * k * width, row, 4 * columns)
            elif self.gemm.packer == WHOLE_WORDS and (k % 2 or k + 1 < p.depth):
                if k % 2:
                    zip_rows(<const short*>(row - stride), <const short*>row, <short*>packed + (k - 1) * width, columns)
            else:
                pair_row = <short*>packed + k // 2 * 2 * width
                for j in range(columns):
                    pair_row[2 * j + k % 2 if self.gemm.packer == WHOLE_WORDS
                             else j + (j // lanes + k % 2) * lanes] = (<const short*>row)[j]
            row += stride

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Product* p = <const Product*>state
        cdef index piece = tile // p.blocks, matrix = piece // p.panels, row_axis = p.target.rank - 2
        cdef index row = tile % p.blocks * p.block, column = piece % p.panels * self.panel
        cdef const char* start = matrix_row(&p.left, matrix, row)
        cdef Gemm g
        g.out = Block(matrix_row(&p.target, matrix, row) + column * p.target.itemsize, p.target.strides[row_axis],
                      min(p.block, p.rows - row), min(self.panel, p.columns - column))
        if worker.previous < 0 or worker.previous // p.blocks != piece:
            self.pack(p, matrix, column, g.out.columns, worker.scratch)
        g.starts, g.indirect, g.stride, g.offset = &start, False, p.left.strides[row_axis], 0
        g.segments, g.words, g.weights, g.residual_columns = 1, p.words, worker.scratch, 0
        g.bias, g.scales, g.clamp = self.epilogue.bias_at(p.addresses, 0), &self.epilogue.scales[0], self.epilogue.clamp
        g.upcoming, g.upcoming_bytes, g.cold, g.held = g.weights, 0, False, NULL
        self.gemm.multiply(&g)
