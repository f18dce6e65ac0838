from acl.neon.ukernels.table cimport index


cdef struct Worker:
    char* scratch  # 64-byte aligned, and at least the kernel's scratch_bytes
    index previous  # the tile of this kernel and run whose state the scratch still holds, or -1


# Work cut into tiles that any threads may run in any order, with the same result.
cdef class Kernel:
    cdef readonly index tiles
    cdef readonly index scratch_bytes
    cdef public bint shared  # whether it is large enough to be worth more than one thread

    cdef void run_tile(self, index tile, Worker* worker) noexcept nogil
    cdef void run_window(self, index start, index end, Worker* worker) noexcept nogil


cdef inline index ceil_div(index a, index b) noexcept nogil:
    return (a + b - 1) // b


cdef inline index padded(index nbytes) noexcept nogil:
    """Whole cache lines, with one to spare for micro-kernels that read past the end."""
    return (nbytes + 127) // 64 * 64
