"""Python's view of one instruction set's micro-kernels."""

import numpy as np

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer


cdef GemmKernel describe(GemmRow row):
    cdef GemmKernel kernel = GemmKernel()
    kernel.row, kernel.packer, kernel.prefers_tall = row, row.packer, row.prefers_tall
    kernel.source, kernel.left, kernel.weights, kernel.target = row.source, row.left, row.weights, row.target
    kernel.least_depth, kernel.cycles, kernel.symmetric = row.least_depth, row.cycles, row.symmetric
    kernel.tile_rows = {vectors: rows for vectors, rows in enumerate(row.tile_rows) if rows}
    return kernel


@cython.final
cdef class GemmKernel:
    """A `GemmRow`."""


@cython.final
cdef class InstructionSet:
    """`byte` is the kind of bytes that it multiplies, if any."""

    def __init__(self, str name, module, lacking=(), has_matrices=False):
        """`lacking` are the elements whose products the module has, and the processor has not.

        `has_matrices` is whether it multiplies small matrices of bytes.
        """
        self.table = <const Table*>PyCapsule_GetPointer(module.TABLE, b"acl.neon.table")
        self.name, self.lanes, self.pair_packer = name, self.table.lanes, self.table.pair_packer
        self.gemm_kernels = [describe(self.table.gemms[position]) for position in range(self.table.gemm_count)
                             if self.table.gemms[position].left not in lacking
                             and (has_matrices or self.table.gemms[position].packer != DOUBLE_WORDS)]
        self.byte = max([kernel.left for kernel in self.gemm_kernels if kernel.weights == INT8], default=None)
        self.slides_bytes = self.table.has_byte_dot and self.byte is not None

    def as_bfloat16(self, floats):
        """The bits of an array's nearest values. Only for a set that has such a row."""
        cdef Conversion conversion = Conversion(FLOAT32, BFLOAT16, 0, 1, Clamp(0, 0))
        rounded = np.empty(floats.shape, np.uint16)
        cdef const float[::1] source = np.ravel(floats)
        cdef unsigned short[::1] target = rounded.reshape(-1)
        if source.shape[0]:
            with nogil:
                self.table.convert(&conversion, <const char*>&source[0], <char*>&target[0], source.shape[0])
        return rounded

    def spin_fma(self, index rounds):
        return self.table.spin_fma(rounds)
