from acl.neon.ukernels.table cimport index


cdef struct Budget:  # as machine.py describes it
    index threads
    index cores
    index cache_bytes
    index least_tile_cycles
    index band_pixels

cdef struct Setting:  # all that binding reads
    Budget budget
    const index* sizes  # the table in which operands find their extents
    const index* buffer_bytes
    char** addresses  # of the buffers; those of inputs and outputs change with each run

cdef struct Task:  # a kernel in one frame
    void* kernel
    void* state  # the kernel's `state_bytes`, which only `bind` writes
    index tiles
    index scratch_bytes
    double cycles  # a rough estimate, which only decides how finely the work is shared
    bint shared  # whether it is worth more than one thread
    index fault

cdef struct Worker:
    char* scratch  # 64-byte aligned, and at least the task's scratch_bytes
    index previous  # the tile of this task and run whose state the scratch still holds, or -1
    index* fault  # a tile that meets bad data sets it to any number but 0; the run then raises `Kernel.error` of that


# A compiled file makes it again from its constructor's arguments, so they must decide all that it holds.
cdef class Recorded:
    cdef readonly tuple arguments
    cdef readonly dict keywords


# Work cut into tiles that any threads may run in any order, with the same result. It never changes once it is made.
cdef class Kernel(Recorded):
    cdef index state_bytes

    # Sets the task's state, tiles, scratch and cycles, which all start as zeros. False if the sizes do not fit.
    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil
    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil


cdef inline index ceil_div(index a, index b) noexcept nogil:
    return (a + b - 1) // b


cdef inline index round_up(index a, index b) noexcept nogil:
    return ceil_div(a, b) * b


cdef inline index padded(index nbytes) noexcept nogil:
    """Whole cache lines, with one to spare for micro-kernels that read past the end."""
    return (nbytes + 127) // 64 * 64


cdef inline index uneven_stride(index floats) noexcept nogil:
    """An odd number of cache lines, so that rows this far apart spread over all the cache's sets."""
    return 64 * (ceil_div(floats, 16) | 1)


cdef inline index tiles_for(const Setting* setting, double cycles) noexcept nogil:
    """How many tiles work of this size should have: one, or the same number for each thread, up to ten."""
    cdef index threads = setting.budget.threads
    cdef index tiles = <index>min(cycles / setting.budget.least_tile_cycles, 10.0 * threads)
    return 1 if threads == 1 or tiles < 2 else tiles - tiles % threads or tiles
