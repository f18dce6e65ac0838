"""The base of all kernels."""


cdef class Recorded:
    is_restorer = True

    def __cinit__(self, *arguments, **keywords):
        self.arguments, self.keywords = arguments, keywords or None


cdef class Kernel(Recorded):
    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        return False  # abstract

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        pass  # abstract

    def error(self, fault):
        """The exception for the fault that a tile reported."""
        raise NotImplementedError
