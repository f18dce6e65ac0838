cimport cython

from acl.neon.ukernels.table cimport index


# Bytes that kernels point into. Their address may be set later: by the arena, or by each run for inputs and outputs.
@cython.final
cdef class Memory:
    cdef char* data
    cdef readonly index nbytes
    cdef object owner

    cdef int require(self, index offset, shape, strides, index itemsize) except -1


# A strided NHWC view of a Memory or, between the stages of a chain, a ring of rows in each thread's scratch.
@cython.final
cdef class Image:
    cdef readonly Memory memory  # None for a ring
    cdef index offset
    cdef readonly index batch, height, width, channels, itemsize
    cdef readonly index batch_stride, row_stride, pixel_stride, channel_stride
    cdef index ring_rows

    cdef int require(self, index batch, index height, index width, index channels, index itemsize) except -1
    cdef int require_like(self, Image other, index itemsize) except -1

    cdef inline char* row(self, char* scratch, index n, index y) noexcept nogil:
        if self.ring_rows:
            return scratch + self.offset + <unsigned>y % <unsigned>self.ring_rows * self.row_stride
        return self.memory.data + self.offset + n * self.batch_stride + y * self.row_stride

    # How many of the rows from y to end follow each other as one run of evenly spaced pixels.
    cdef inline index run_of_rows(self, index y, index end) noexcept nogil:
        if self.ring_rows:
            return min(end - y, self.ring_rows - <index>(<unsigned>y % <unsigned>self.ring_rows))
        return end - y if self.row_stride == self.width * self.pixel_stride else 1
