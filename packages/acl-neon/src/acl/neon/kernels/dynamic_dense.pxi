# A dense layer on a dynamically quantized input, in three kernels. They pass on a vector of floats: the scale, what
# was added to the centred steps, and then the range of each share of the input.

cdef enum:
    MOST_SHARES = 64
    SURVEYED_COLUMNS = 64  # ranges that are kept side by side, so that no comparison waits for the one before
    SURVEYED_ROWS = 128
    ROUNDED_AT_ONCE = 1024
    FINISHED_COLUMNS = 192  # are rescaled together while they are in cache: whole panels of any width
    WIDEST_PANEL = 64
    ROW_MULTIPLE = 12  # suits tiles of 4 and of 6 rows

cdef enum:  # the columns of the panel table
    COLUMN
    WIDTH
    CHANNEL
    WEIGHTS

cdef struct Range:
    float least, largest

cdef struct Findings:
    float scale
    int32_t offset
    Range ranges[MOST_SHARES]

cdef struct Shares:
    Strided source, steps
    char** addresses
    index count, size

FINDINGS_BYTES = sizeof(Findings)


cdef inline void include_all(Range* span, const float* values, index count) noexcept nogil:
    """A NaN stays."""
    cdef float value
    cdef index i
    for i in range(count):
        value = values[i]
        if value < span.least or value != value:
            span.least = value
        if value > span.largest:
            span.largest = value


cdef class InputPass(Kernel):
    """Over a vector of floats, in shares that are the same for both passes."""

    cdef const Table* table
    cdef View source, steps
    cdef index findings

    def __init__(self, InstructionSet isa, source, steps, index findings):
        self.table, self.state_bytes = isa.table, sizeof(Shares)
        self.source, self.steps, self.findings = view_of(source), view_of(steps), findings
        if (self.source.element != FLOAT32 or self.steps.element not in (CENTRED, UINT8, INT8)
                or not self.source.rank == self.steps.rank == 1):
            raise TypeError("the kernel does not take these vectors")

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef Shares* s = <Shares*>task.state
        if not (bind_view(self.source, setting, &s.source) and bind_view(self.steps, setting, &s.steps)):
            return False
        if s.source.count == 0:
            return True
        task.cycles = 0.5 * s.source.count
        s.size = round_up(ceil_div(s.source.count, min(<index>MOST_SHARES, tiles_for(setting, task.cycles))),
                          SURVEYED_COLUMNS)
        task.tiles = s.count = ceil_div(s.source.count, s.size)
        s.addresses = setting.addresses
        return (s.steps.count == s.source.count and setting.buffer_bytes[self.findings] >= <index>sizeof(Findings)
                and (s.source.count == 1 or s.source.strides[0] == 4 and s.steps.strides[0] == s.steps.itemsize))


@cython.final
cdef class FindRanges(InputPass):
    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Shares* s = <const Shares*>state
        cdef const char* start = s.source.address[0] + s.source.offset + 4 * tile * s.size
        cdef index remaining = min(s.size, s.source.count - tile * s.size)
        cdef float extremes[SURVEYED_COLUMNS]
        cdef Range span = Range(0, 0)
        cdef Pooling p
        memset(&p, 0, sizeof(p))
        p.element, p.rows, p.row_count, p.stride = FLOAT32, &start, 1, sizeof(extremes)
        p.out = Block(<char*>extremes, 0, 1, SURVEYED_COLUMNS)
        while remaining >= SURVEYED_COLUMNS:
            p.kind, p.count = MINIMUM, min(<index>SURVEYED_ROWS, remaining // SURVEYED_COLUMNS)
            self.table.pool(&p)
            include_all(&span, extremes, SURVEYED_COLUMNS)
            p.kind = MAXIMUM
            self.table.pool(&p)
            include_all(&span, extremes, SURVEYED_COLUMNS)
            start += p.count * p.stride
            remaining -= p.count * SURVEYED_COLUMNS
        include_all(&span, <const float*>start, remaining)
        (<Findings*>s.addresses[self.findings]).ranges[tile] = span


@cython.final
cdef class RoundToSteps(InputPass):
    """The steps are centred, or fill the range of their bytes."""

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Shares* s = <const Shares*>state
        cdef Findings* findings = <Findings*>s.addresses[self.findings]
        cdef index at = tile * s.size, end = min(at + s.size, s.source.count), count
        cdef float quotients[ROUNDED_AT_ONCE]
        cdef short centred[2 * ROUNDED_AT_ONCE]  # with the slack that centred tensors have
        cdef bint narrows = s.steps.element != CENTRED
        cdef Range span = Range(0, 0)
        cdef Conversion rounding, narrowing
        cdef Binary b
        cdef char* out
        include_all(&span, <const float*>findings.ranges, 2 * s.count)
        cdef float scale = scale_of(span.least, span.largest)
        cdef int zero_point = zero_point_of(span.least, scale)
        cdef int offset = zero_point - 128 * (s.steps.element == INT8) if narrows else 0
        if tile == 0:
            findings.scale, findings.offset = scale, offset
        rounding = Conversion(FLOAT32, CENTRED, 0, 1, Clamp(-zero_point, 255 - zero_point))
        narrowing = Conversion(CENTRED, s.steps.element, offset, 1, Clamp(-INFINITY, INFINITY))
        memset(&b, 0, sizeof(b))
        b.kind, b.element, b.clamp = DIV, FLOAT32, Clamp(-INFINITY, INFINITY)
        b.right = Operand(<const char*>&scale, 0, True)
        while at < end:
            count = min(<index>ROUNDED_AT_ONCE, end - at)
            out = s.steps.address[0] + s.steps.offset + at * s.steps.itemsize
            b.left.data, b.out = s.source.address[0] + s.source.offset + 4 * at, Block(<char*>quotients, 0, 1, count)
            self.table.binary(&b)
            self.table.convert(&rounding, b.out.data, <char*>centred if narrows else out, count)
            if narrows:
                self.table.convert(&narrowing, <const char*>centred, out, count)
            at += count


cdef void rescale(char* row, const float* scales, float scale, const float* bias, const float* residual,
                  index count) noexcept nogil:
    """Turns sums into floats where they lie, with the roundings of the separate operators."""
    cdef index i
    if residual == NULL:
        for i in range(count):
            (<float*>row)[i] = <float>(<int32_t*>row)[i] * (scale * scales[i]) + bias[i]
    else:
        for i in range(count):
            (<float*>row)[i] = <float>(<int32_t*>row)[i] * (scale * scales[i]) + bias[i] + residual[i]


@cython.final
cdef class RescaledProduct(Link):
    """Rows of steps times packed weights, as floats. The second operand is a residual.

    `panels` are as `Filters` takes them, and `totals` are the sums of each filter's weights. The epilogue has the
    weights' scales, and leaves any clamp to its activation.
    """

    cdef GemmRow gemm
    cdef Epilogue epilogue
    cdef const int64_t[:, ::1] panels
    cdef const uint32_t[::1] totals
    cdef index weights, findings, depth, words

    def __init__(self, Operands operands, GemmKernel kernel not None, index weights,
                 const int64_t[:, ::1] panels not None, const uint32_t[::1] totals not None, index depth,
                 index findings, Epilogue epilogue not None):
        cdef index panel, lanes = self.table.lanes
        self.gemm, self.epilogue, self.panels, self.totals = kernel.row, epilogue, panels, totals
        self.weights, self.findings, self.depth = weights, findings, depth
        self.words = run_words(&self.gemm, depth)
        if (operands.source.element != self.gemm.left or self.gemm.left == FLOAT32 or operands.target.element != FLOAT32
                or operands.has_second and operands.second.element != FLOAT32):
            raise TypeError("the kernel does not take these element types")
        for panel in range(panels.shape[0]):
            if (ceil_div(panels[panel, WIDTH], lanes) not in kernel.tile_rows
                    or panels[panel, COLUMN] + panels[panel, WIDTH] > totals.shape[0]):
                raise ValueError(f"panel {panel} suits no tile, or has no filters")
            self.weight_bytes = max(self.weight_bytes,
                                    panels[panel, WEIGHTS] + 4 * self.words * round_up(panels[panel, WIDTH], lanes))

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        # A block's steps must stay in cache while it goes through all the panels.
        cdef index cache = setting.budget.cache_bytes, rows = geo.target.height, columns = self.totals.shape[0]
        cdef index block = max(48, cache // 2 // (4 * (self.words + FINISHED_COLUMNS)))
        tiling.block = round_up(ceil_div(rows, max(1, (rows + block // 2) // block)), ROW_MULTIPLE)
        tiling.granule, tiling.parts = ROW_MULTIPLE, self.panels.shape[0]
        tiling.least_band = 48 if self.weight_bytes > cache // 8 else 2 * ROW_MULTIPLE
        tiling.cycles = (<double>rows * columns * (self.depth * self.gemm.cycles / self.table.lanes + 0.5)
                         + self.weight_bytes / 8.0)
        return (has_shape(&geo.source, 1, rows, 1, self.depth) and has_shape(&geo.target, 1, rows, 1, columns)
                and (not self.operands.has_second or has_shape(&geo.second, 1, rows, 1, columns))
                and geo.source.address != NULL and geo.target.address != NULL and geo.second.address != NULL
                and self.weight_bytes <= setting.buffer_bytes[self.weights] and self.epilogue.covers(setting, columns)
                and setting.buffer_bytes[self.findings] >= <index>sizeof(Findings))

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef index y = job.rows.first
        while y < job.rows.end:
            self.multiply(job, y, min(job.tiling.block, job.rows.end - y))
            y += job.tiling.block

    cdef void multiply(self, const Job* job, index y, index rows) noexcept nogil:
        cdef index count = self.panels.shape[0], panel, column, upcoming, i
        cdef index first = count * job.part // job.tiling.parts, end = count * (job.part + 1) // job.tiling.parts
        cdef index finished = self.panels[first, COLUMN]
        cdef uint32_t offset = (<const Findings*>job.addresses[self.findings]).offset
        cdef uint32_t corrections[WIDEST_PANEL]
        cdef const char* steps = row_of(job, &job.geo.source, y)
        cdef const char* weights = job.addresses[self.weights]
        cdef char* out = row_of(job, &job.geo.target, y)
        cdef Gemm g
        memset(&g, 0, sizeof(g))  # without scales, a tile stores its sums
        memset(corrections, 0, sizeof(corrections))
        g.starts, g.stride, g.segments, g.words = &steps, job.geo.source.row_stride, 1, self.words
        g.bias = <const char*>corrections
        for panel in range(first, end):
            column, upcoming = self.panels[panel, COLUMN], panel + 1 if panel + 1 < count else 0
            g.out = Block(out + 4 * column, job.geo.target.row_stride, rows, self.panels[panel, WIDTH])
            g.weights, g.upcoming = weights + self.panels[panel, WEIGHTS], weights + self.panels[upcoming, WEIGHTS]
            g.upcoming_bytes = (4 if rows > 2 else 1) * self.words * self.panels[upcoming, WIDTH]
            if offset:
                for i in range(g.out.columns):
                    corrections[i] = (0 - offset) * self.totals[column + i]
            self.gemm.multiply(&g)
            column += g.out.columns
            if column - finished >= FINISHED_COLUMNS or panel == end - 1:
                self.finish(job, y, finished, Block(out + 4 * finished, g.out.stride, rows, column - finished))
                finished = column

    cdef void finish(self, const Job* job, index y, index column, Block sums) noexcept nogil:
        cdef float scale = (<const Findings*>job.addresses[self.findings]).scale
        cdef const float* bias = <const float*>self.epilogue.bias_at(job.addresses, column)
        cdef const float* residual = NULL
        cdef index row
        for row in range(sums.rows):
            if self.operands.has_second:
                residual = <const float*>row_of(job, &job.geo.second, y + row) + column
            rescale(sums.data + row * sums.stride, &self.epilogue.scales[column], scale, bias, residual, sums.columns)
        self.epilogue.finish(self.table, sums)
