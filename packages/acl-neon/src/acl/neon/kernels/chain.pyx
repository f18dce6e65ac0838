"""Stages, and the kernel that runs one of them, or several depth first over rings of rows that stay in cache."""

cimport cython

from acl.neon.runtime.kernel cimport Kernel, Worker, ceil_div, padded

cdef enum:
    MOST_STAGES = 8

LONGEST_CHAIN = MOST_STAGES


cdef class Stage:
    cdef int setup(self, InstructionSet isa, Image source, Image target, window=((1, 1, 0, 1), (1, 1, 0, 1))) except -1:
        """`window` is (kernel, stride, padding before, dilation), down and across."""
        self.table, self.source, self.target, self.parts = isa.table, source, target, 1
        self.down.kernel, self.down.stride, self.down.padding, self.down.dilation = window[0]
        self.across.kernel, self.across.stride, self.across.padding, self.across.dilation = window[1]
        target.require_like(target, target.itemsize)
        if source.batch != target.batch:
            raise ValueError("a stage keeps the batch")
        return 0

    cdef Span source_rows(self, Span rows) noexcept nogil:
        cdef index first = min(max(0, tap_position(self.down, rows.first, 0)), self.source.height)
        cdef index end = min(tap_position(self.down, rows.end - 1, self.down.kernel - 1) + 1, self.source.height)
        return Span(first, max(first, end) if rows.first < rows.end else first)

    cdef Span unpadded_columns(self) noexcept nogil:
        """The output columns whose windows lie wholly inside the source."""
        cdef index first = min(ceil_div(self.across.padding, self.across.stride), self.target.width)
        cdef index slack = self.source.width - 1 - tap_position(self.across, 0, self.across.kernel - 1)
        return Span(first, first if slack < 0 else max(first, min(slack // self.across.stride + 1, self.target.width)))

    cdef Span part_channels(self, index part) noexcept nogil:
        """An even share of the target's channels, cut at multiples of 32."""
        cdef index channels = self.target.channels, groups = ceil_div(channels, 32)
        if self.parts == 1:
            return Span(0, channels)
        return Span(groups * part // self.parts * 32, min(channels, groups * (part + 1) // self.parts * 32))

    cdef void compute(self, const Job* job) noexcept nogil:
        pass  # abstract

    def split(self, index parts):
        """Ask for about `parts` parts. A stage that cannot be split keeps one."""


@cython.final
cdef class Chain(Kernel):
    """A tile is one of `bands` even shares of the last stage's rows, cut at multiples of `granule`.

    Each earlier stage computes the rows that the band needs. A thread that goes on to the next tile keeps what is in
    its rings; one that jumps computes the overlap again.
    """

    cdef tuple owned
    cdef void* stages[MOST_STAGES]
    cdef index scratch_offsets[MOST_STAGES]
    cdef index count, bands, granule, granules, height, parts

    def __init__(self, stages, index bands, index granule=1):
        cdef Stage stage, last = stages[len(stages) - 1]
        cdef Span needed[MOST_STAGES]
        cdef index position, first
        self.owned, self.count = tuple(stages), len(stages)
        if not 1 <= self.count <= MOST_STAGES or min(bands, granule) < 1 or last.target.memory is None:
            raise ValueError("a chain needs stages, rows, and memory for its result")
        for position, stage in enumerate(self.owned):
            self.stages[position] = <void*>stage
            if self.count > 1 and stage.parts > 1 or (stage is last) == (stage.target.memory is None):
                raise ValueError("stages of a chain are whole, and joined by rings")
        self.granule, self.height, self.parts = granule, last.target.height, last.parts
        self.granules = ceil_div(self.height, granule)
        self.bands = min(bands, self.granules)
        self.tiles = last.target.batch * self.bands * self.parts
        for first in range(self.bands if self.count > 1 else 0):
            self.trace(first, needed)
            for position in range(self.count - 1):
                stage = self.owned[position]
                stage.target.ring_rows = max(stage.target.ring_rows, needed[position].end - needed[position].first, 1)
        self.scratch_bytes = padded(MOST_STAGES * sizeof(index))  # how far each stage has come
        for position, stage in enumerate(self.owned):
            self.scratch_offsets[position] = self.scratch_bytes
            self.scratch_bytes += padded(stage.scratch_bytes)
            if stage is not last:
                stage.target.offset = self.scratch_bytes
                self.scratch_bytes += padded(stage.target.ring_rows * stage.target.row_stride)

    cdef inline void trace(self, index band, Span* needed) noexcept nogil:
        cdef index position
        needed[self.count - 1] = Span(self.granules * band // self.bands * self.granule,
                                      min(self.granules * (band + 1) // self.bands * self.granule, self.height))
        for position in range(self.count - 1, 0, -1):
            needed[position - 1] = (<Stage>self.stages[position]).source_rows(needed[position])

    cdef void run_tile(self, index tile, Worker* worker) noexcept nogil:
        cdef Span needed[MOST_STAGES]
        cdef index* reached = <index*>worker.scratch
        cdef index position, band = tile // self.parts % self.bands
        cdef Job job
        job.rings, job.image, job.part = worker.scratch, tile // self.parts // self.bands, tile % self.parts
        self.trace(band, needed)
        for position in range(self.count):
            job.rows, job.scratch = needed[position], worker.scratch + self.scratch_offsets[position]
            if worker.previous != tile - 1 or band == 0 and job.part == 0:
                reached[position] = 0
            job.resumes = reached[position] > 0
            if position < self.count - 1:
                job.rows.first = max(job.rows.first, reached[position])
            if job.rows.first < job.rows.end:
                (<Stage>self.stages[position]).compute(&job)
                reached[position] = job.rows.end
