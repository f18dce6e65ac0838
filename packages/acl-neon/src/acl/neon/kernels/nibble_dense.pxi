# A dense layer of floats whose weights stay packed in 4 bits.


@cython.final
cdef class NibbleDense(Link):
    """The buffer `weights` has the `Nibbles` of each panel in turn. The second operand is a residual.

    A row or two meet the weights in registers. More rows share each slice of a panel, unpacked into the scratch.
    """

    cdef GemmRow gemm
    cdef Epilogue epilogue
    cdef index weights, blocks, words, width, panel_bytes

    def __init__(self, Operands operands, GemmKernel kernel not None, index weights, index blocks, index words,
                 Epilogue epilogue not None):
        operands.require(FLOAT32, FLOAT32)
        if kernel.row.left != FLOAT32 or min(blocks, words) < 1:
            raise ValueError("4-bit weights need the float tile, and a block")
        self.gemm, self.epilogue, self.weights, self.blocks, self.words = kernel.row, epilogue, weights, blocks, words
        self.width = self.table.lanes * max(kernel.tile_rows)
        self.panel_bytes = 4 * self.width * blocks * (2 + words)

    cdef inline index slice_blocks(self) noexcept nogil:
        return max(1, NEAR_SLICE_BYTES // (32 * self.words * self.width))

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        cdef index rows = geo.target.height, depth = 8 * self.words * self.blocks
        cdef index block = max(FEW_ROWS, setting.budget.cache_bytes // 2 // (4 * depth))
        tiling.block = round_up(ceil_div(rows, max(1, (rows + block // 2) // block)), ROW_MULTIPLE)
        tiling.granule, tiling.least_band = ROW_MULTIPLE, 2 * FEW_ROWS
        tiling.parts = ceil_div(geo.target.channels, self.width)
        tiling.cycles = (rows * self.gemm.cycles + 1) * geo.target.channels * depth / self.table.lanes
        tiling.scratch_bytes = 4 * self.width * (tiling.block + 8 * self.words * self.slice_blocks())
        return (has_shape(&geo.source, 1, rows, 1, depth) and has_shape(&geo.target, 1, rows, 1, geo.target.channels)
                and (not self.operands.has_second or has_pixels(&geo.second, &geo.target, geo.target.channels))
                and geo.source.address != NULL and geo.target.address != NULL and geo.second.address != NULL
                and tiling.parts * self.panel_bytes <= setting.buffer_bytes[self.weights]
                and self.epilogue.covers(setting, geo.target.channels))

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef index count = ceil_div(job.geo.target.channels, self.width), y = job.rows.first, panel
        while y < job.rows.end:
            for panel in range(count * job.part // job.tiling.parts, count * (job.part + 1) // job.tiling.parts):
                self.multiply(job, y, min(job.tiling.block, job.rows.end - y), panel)
            y += job.tiling.block

    cdef void multiply(self, const Job* job, index y, index rows, index panel) noexcept nogil:
        cdef Nibbles n = Nibbles(job.addresses[self.weights] + panel * self.panel_bytes, self.blocks, self.words)
        cdef index column = panel * self.width, row, done = 0
        cdef const char* start = row_of(job, &job.geo.source, y)
        cdef float* sums = <float*>job.scratch
        cdef float* unpacked = sums + job.tiling.block * self.width
        cdef Gemm g
        memset(&g, 0, sizeof(g))
        g.starts, g.stride, g.segments, g.weights = &start, job.geo.source.row_stride, 1, <const char*>unpacked
        g.bias, g.clamp, g.upcoming = job.scratch, Clamp(-INFINITY, INFINITY), n.data
        g.out = Block(job.scratch, 4 * self.width, rows, self.width)
        for row in range(rows):
            memcpy(sums + row * self.width, self.epilogue.bias_at(job.addresses, column), 4 * self.width)
            if rows <= IDLE_ROWS:
                self.table.multiply_nibbles(n, <const float*>(start + row * g.stride), sums + row * self.width)
        while rows > IDLE_ROWS and done < self.blocks:
            n.blocks = min(self.slice_blocks(), self.blocks - done)
            self.table.unpack_nibbles(n, unpacked)
            g.offset, g.words = 32 * self.words * done, 8 * self.words * n.blocks
            g.upcoming_bytes = self.panel_bytes // self.blocks * n.blocks
            g.upcoming = n.data = n.data + g.upcoming_bytes
            self.gemm.resume(&g)
            done += n.blocks
        self.store(job, y, column, g.out)

    cdef void store(self, const Job* job, index y, index column, Block sums) noexcept nogil:
        cdef float nothing = -0.0  # adding that changes no float
        cdef Binary b
        b.kind, b.element = ADD, FLOAT32
        b.left, b.right = Operand(sums.data, sums.stride, False), Operand(<const char*>&nothing, 0, True)
        if self.operands.has_second:
            b.right = Operand(row_of(job, &job.geo.second, y) + 4 * column, job.geo.second.row_stride, False)
        b.out = Block(row_of(job, &job.geo.target, y) + 4 * column, job.geo.target.row_stride, sums.rows,
                      min(self.width, job.geo.target.channels - column))
        b.clamp = self.epilogue.clamp
        self.table.binary(&b)
        self.epilogue.finish(self.table, b.out)
