"""Resizing by tables of taps: each input row is resized across once, and output rows blend those."""

cimport cython
from libc.string cimport memcpy, memset

from acl.neon.kernels.chain cimport Job, Stage
from acl.neon.runtime.image cimport Image
from acl.neon.runtime.kernel cimport padded
from acl.neon.ukernels.table cimport InstructionSet, index


@cython.final
cdef class Resize(Stage):
    """Indices are (outputs, taps) and consecutive but for the edges; weights are the bits of float32 or of int32.

    One tap each way is a plain copy. The stage reads rows by its table, so it can only be the first of a chain.
    """

    cdef const int[:, ::1] rows, row_weights, columns, column_weights
    cdef float scale
    cdef index line_bytes, lines_offset

    def __init__(self, InstructionSet isa, Image source, Image target, down, across, float scale):
        self.setup(isa, source, target)
        source.require(target.batch, source.height, source.width, target.channels, target.itemsize)
        for (indices, weights), outputs, size in ((down, target.height, source.height),
                                                  (across, target.width, source.width)):
            if indices.shape != weights.shape or len(indices) != outputs or indices.min() < 0 or indices.max() >= size:
                raise ValueError("the taps do not fit the images")
        if source.memory is None:
            raise ValueError("a resize cannot read a ring")
        self.rows, self.row_weights = down
        self.columns, self.column_weights = across
        self.scale = scale
        # The scratch holds the row in each line, the pointers for one blend, and the lines.
        self.lines_offset = padded((2 * self.rows.shape[1] + self.columns.shape[1]) * sizeof(index))
        self.line_bytes = padded(4 * target.width * target.channels)
        self.scratch_bytes = self.lines_offset + self.rows.shape[1] * self.line_bytes

    cdef void copy_row(self, const Job* job, index y) noexcept nogil:
        cdef const char* row = self.source.row(NULL, job.image, self.rows[y, 0])
        cdef char* out = self.target.row(job.rings, job.image, y)
        cdef index x
        for x in range(self.target.width):
            memcpy(out + x * self.target.pixel_stride, row + self.columns[x, 0] * self.source.pixel_stride,
                   self.target.channels * self.target.itemsize)

    cdef const char* line(self, const Job* job, index y) noexcept nogil:
        cdef index lines = self.rows.shape[1], taps = self.columns.shape[1], channels = self.target.channels, x, tap
        cdef index* held = <index*>job.scratch
        cdef const char** runs = <const char**>job.scratch + 2 * lines
        cdef const char* row = self.source.row(NULL, job.image, y)
        cdef char* line = job.scratch + self.lines_offset + y % lines * self.line_bytes
        blend = self.table.blend if self.source.itemsize == 4 else self.table.blend_centred
        if held[y % lines] != y:
            held[y % lines] = y
            for x in range(self.target.width):
                for tap in range(taps):
                    runs[tap] = row + self.columns[x, tap] * self.source.pixel_stride
                blend(runs, <const char*>&self.column_weights[x, 0], taps, line + 4 * x * channels, channels)
        return line

    cdef void blend_row(self, const Job* job, index y) noexcept nogil:
        cdef index taps = self.rows.shape[1], count = self.target.channels, pieces = self.target.width, _, tap
        cdef const char** runs = <const char**>job.scratch + taps
        cdef const char* weights = <const char*>&self.row_weights[y, 0]
        cdef char* out = self.target.row(job.rings, job.image, y)
        if self.target.pixel_stride == count * self.target.itemsize:
            count, pieces = count * pieces, 1
        for tap in range(taps):
            runs[tap] = self.line(job, self.rows[y, tap])
        for _ in range(pieces):
            if self.target.itemsize == 4:
                self.table.blend(runs, weights, taps, out, count)
            else:
                self.table.blend_and_round(runs, weights, taps, self.scale, out, count)
            out += self.target.pixel_stride
            for tap in range(taps):
                runs[tap] += 4 * count

    cdef void compute(self, const Job* job) noexcept nogil:
        cdef index y
        if not job.resumes:
            memset(job.scratch, 0xFF, self.rows.shape[1] * sizeof(index))
        for y in range(job.rows.first, job.rows.end):
            if self.rows.shape[1] == 1 and self.columns.shape[1] == 1:
                self.copy_row(job, y)
            else:
                self.blend_row(job, y)
