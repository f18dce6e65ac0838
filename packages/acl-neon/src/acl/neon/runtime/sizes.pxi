# The table of sizes that kernels read, with the formulas that fill in its free entries.

cdef enum Opcode:  # as in acl.core.sizes
    ADD, MULTIPLY, FLOOR_DIVIDE, LESSER, GREATER
    TO_F32, FROM_F32, F32_ADD, F32_SUBTRACT, F32_MULTIPLY, F32_DIVIDE, F32_FLOOR, F32_CEIL, F32_SQRT
    F32_LESSER, F32_GREATER

cdef union Word:
    int32_t bits
    float real


cdef int64_t compute(int64_t opcode, int64_t left, int64_t right) noexcept nogil:
    """Where the guards hold nothing overflows. Elsewhere any result will do, since kernels check their extents."""
    cdef Word a, b
    if opcode == ADD:
        return <int64_t>(<uint64_t>left + <uint64_t>right)
    if opcode == MULTIPLY:
        return <int64_t>(<uint64_t>left * <uint64_t>right)
    if opcode == FLOOR_DIVIDE:
        return left // right - (left % right < 0) if right > 0 else 0
    if opcode == LESSER or opcode == GREATER:
        return min(left, right) if opcode == LESSER else max(left, right)
    a.bits, b.bits = <int32_t>left, <int32_t>right
    if opcode == FROM_F32:
        return <int64_t>a.real if -9e18 < a.real < 9e18 else 0
    if opcode == F32_LESSER or opcode == F32_GREATER:
        return right if (b.real < a.real if opcode == F32_LESSER else b.real > a.real) or b.real != b.real else left
    if opcode == TO_F32:
        a.real = <float>left
    elif opcode == F32_ADD:
        a.real += b.real
    elif opcode == F32_SUBTRACT:
        a.real -= b.real
    elif opcode == F32_MULTIPLY:
        a.real *= b.real
    elif opcode == F32_DIVIDE:
        a.real /= b.real
    else:
        a.real = floorf(a.real) if opcode == F32_FLOOR else ceilf(a.real) if opcode == F32_CEIL else sqrtf(a.real)
    return a.bits


@cython.final
cdef class SizeTable(Recorded):
    cdef tuple planned
    cdef object entries, registers  # each frame has copies
    cdef const int64_t[:, ::1] instructions
    cdef const index[:, ::1] free  # each free entry's slot and register

    def __init__(self, tuple planned, entries, registers, instructions, free):
        self.planned, self.entries, self.registers = planned, entries, registers
        self.instructions, self.free = instructions, free

    cdef int fill(self, tuple numbers, int64_t* registers, index* entries) except -1:
        cdef const int64_t* step
        cdef index row
        if len(numbers) < len(self.planned):
            raise ValueError(f"the sizes follow from {len(self.planned)} numbers, not {len(numbers)}")
        for row in range(len(self.planned)):
            registers[row] = numbers[row]
        for row in range(self.instructions.shape[0]):
            step = &self.instructions[row, 0]
            registers[step[1]] = compute(step[0], registers[step[2]], registers[step[3]])
        for row in range(self.free.shape[0]):
            entries[self.free[row, 0]] = registers[self.free[row, 1]]
        return 0


cdef SizeTable table_of(sizes):
    from acl.core.sizes import Formulas, Size, estimate  # a stored routine needs none of them

    slots = [slot for slot, size in enumerate(sizes) if type(size) is Size]
    formulas = Formulas([sizes[slot] for slot in slots])
    return SizeTable(
        formulas.planned,
        np.array([*map(estimate, sizes), 0], np.intp),
        np.array([number % 2**64 for number in (*formulas.planned, *formulas.constants, 0)], np.uint64),
        np.array(formulas.instructions, np.int64).reshape(-1, 4),
        np.array(list(zip(slots, formulas.results)), np.intp).reshape(-1, 2),
    )
