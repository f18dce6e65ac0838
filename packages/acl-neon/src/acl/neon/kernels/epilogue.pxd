cimport cython

from acl.neon.runtime.kernel cimport Recorded, Setting
from acl.neon.ukernels.table cimport Activation, Block, ByteRange, Clamp, Table, index


# What happens to a sum before it is stored. Tiles clamp; any other activation follows while the block is in cache.
@cython.final
cdef class Epilogue(Recorded):
    cdef index bias  # a buffer of float32, int32 or pairs of halves
    cdef const float[::1] scales  # for 8-bit results
    cdef Clamp clamp
    cdef Activation activation
    cdef ByteRange held
    cdef bint activates, on_halves, to_bytes

    cdef bint covers(self, const Setting* setting, index channels) noexcept nogil
    cdef void activate_halves(self, const Table* table, Block pairs) noexcept nogil

    cdef inline void finish(self, const Table* table, Block out) noexcept nogil:
        if self.activates and self.on_halves:
            self.activate_halves(table, out)
        elif self.activates:
            table.activate(&self.activation, out.data, out.stride, out)

    cdef inline const char* bias_at(self, char** addresses, index channel) noexcept nogil:
        return addresses[self.bias] + 4 * channel
