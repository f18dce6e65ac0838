"""The base of all kernels."""


cdef class Kernel:
    cdef void run_tile(self, index tile, Worker* worker) noexcept nogil:
        pass  # abstract

    cdef void run_window(self, index start, index end, Worker* worker) noexcept nogil:
        cdef index tile
        for tile in range(start, end):
            worker.previous = tile - 1 if tile > start else -1
            self.run_tile(tile, worker)
