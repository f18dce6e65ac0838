"""Python's view of one instruction set's micro-kernels."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer


@cython.final
cdef class InstructionSet:
    def __init__(self, str name, capsule):
        self.name = name
        self.table = <const Table*>PyCapsule_GetPointer(capsule, b"acl.neon.table")

    @property
    def lanes(self):
        return self.table.lanes

    @property
    def tile_rows(self):
        """The GEMM tile's height for each width in vectors."""
        return {vectors: self.table.tile_rows[vectors] for vectors in range(1, self.table.tile_vectors + 1)}

    @property
    def pairs_interleaved(self):
        return self.table.pairs_interleaved

    @property
    def byte_dot_lowest(self):
        """The lowest input of the four-byte dot product, or None where there is no such instruction."""
        return self.table.byte_dot_lowest if self.table.byte_dot_lowest <= 0 else None

    def spin_fma(self, index rounds):
        return self.table.spin_fma(rounds)
