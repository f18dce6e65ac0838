"""The base of all that a chain runs."""


cdef class Link(Recorded):
    def __cinit__(self, Operands operands not None, *arguments, **options):
        self.operands, self.table = operands, operands.table

    cdef bint bind(self, const Setting* setting, const Geometry* geo, Tiling* tiling) noexcept nogil:
        return False  # abstract

    cdef void compute(self, const Job* job) noexcept nogil:
        pass  # abstract
