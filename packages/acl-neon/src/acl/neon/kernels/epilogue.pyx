"""Bias, activation and requantization."""

cimport cython

from acl.neon.ukernels.table cimport FLOAT16, FLOAT32, Conversion

cdef enum:
    OVERREAD = 64
    WIDENED_AT_ONCE = 1024

SLACK = OVERREAD  # channels of bias and scales that the widest tile may read beyond the last


@cython.final
cdef class Epilogue(Recorded):
    def __init__(self, index bias, const float[::1] scales not None, bounds, activation=None,
                 bint on_halves=False, offset=None):
        """`activation` is (function, a, b), or None if clamping to `bounds` is all. Only floats may have one.

        With an `offset`, 8-bit results are held as bytes.
        """
        self.bias, self.scales, self.activates = bias, scales, activation is not None
        self.on_halves, self.to_bytes = on_halves, offset is not None
        if self.to_bytes:
            self.held = ByteRange(offset, bounds[0] + offset, bounds[1] + offset)
        self.clamp.lowest, self.clamp.highest = bounds
        if self.activates:
            self.activation.function, self.activation.a, self.activation.b = activation

    cdef bint covers(self, const Setting* setting, index channels) noexcept nogil:
        return min(setting.buffer_bytes[self.bias] // 4, self.scales.shape[0]) >= channels + OVERREAD

    cdef void activate_halves(self, const Table* table, Block pairs) noexcept nogil:
        cdef Conversion widening = Conversion(FLOAT16, FLOAT32, 0, 1, self.clamp)
        cdef Conversion narrowing = Conversion(FLOAT32, FLOAT16, 0, 1, self.clamp)
        cdef float floats[WIDENED_AT_ONCE]
        cdef index row, done, count
        cdef char* halves
        if pairs.stride == 4 * pairs.columns:
            pairs.rows, pairs.columns = 1, pairs.rows * pairs.columns
        for row in range(pairs.rows):
            done = 0
            while done < 2 * pairs.columns:
                halves = pairs.data + row * pairs.stride + 2 * done
                count = min(<index>WIDENED_AT_ONCE, 2 * pairs.columns - done)
                table.convert(&widening, halves, <char*>floats, count)
                table.activate(&self.activation, <char*>floats, 0, Block(<char*>floats, 0, 1, count))
                table.convert(&narrowing, <char*>floats, halves, count)
                done += count
