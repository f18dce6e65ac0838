"""Attention on strided views. A tile is a block of one head's queries, which passes over that head's keys."""

cimport cython

from acl.neon.runtime.image cimport Strided, View, bind_view, view_of
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, round_up
from acl.neon.ukernels.table cimport (BOOLEAN, FLOAT32, MASK, MOST_ATTENDED_KEYS, Attending, Block, InstructionSet,
                                      Table, Terms, index)


cdef enum:
    QUERY, KEY, VALUE, TARGET, FIRST_TERM
    OPERANDS = 7
    LEAST_GATHERING_BLOCKS = 4  # so many passes over a head's keys and values repay a copy that has them side by side
    MOST_GATHERED_BYTES = 32 << 20  # by all threads

cdef struct BoundAttention:
    Strided operands[OPERANDS]  # one that is left out has no address
    index visible, vectors, blocks
    index gathered_at  # in the scratch, or 0 where keys and values are read in place


cdef inline index from_end(const index* sizes, const Strided* operand, index axis) noexcept nogil:
    return sizes[operand.rank - axis]


cdef inline index stride_of(const Strided* operand, index axis) noexcept nogil:
    return from_end(operand.strides, operand, axis) if from_end(operand.shape, operand, axis) > 1 else 0


cdef bint holds(const Strided* operand, const Strided* target, index heads, index rows, index columns) noexcept nogil:
    cdef index axis
    for axis in range(target.rank - 3):
        if operand.shape[axis] != target.shape[axis]:
            return False
    return (from_end(operand.shape, operand, 3) == heads and from_end(operand.shape, operand, 2) == rows
            and from_end(operand.shape, operand, 1) == columns)


cdef char* row_of(const Strided* operand, const Strided* target, index matrix, index row) noexcept nogil:
    """`matrix` counts the target's. Several of its heads may share one of the operand's."""
    cdef index axis, heads = from_end(target.shape, target, 3), offset = operand.offset + row * stride_of(operand, 2)
    offset += matrix % heads // (heads // from_end(operand.shape, operand, 3)) * stride_of(operand, 3)
    matrix //= heads
    for axis in range(target.rank - 4, -1, -1):
        offset += matrix % target.shape[axis] * operand.strides[axis]
        matrix //= target.shape[axis]
    return operand.address[0] + offset


@cython.final
cdef class Attention(Kernel):
    """`terms` are the bias, the mask and the late bias, each None or a view with the scores' shape.

    `causal_slot` is where the table of sizes has the causal offset, or -1.
    """

    cdef const Table* table
    cdef View views[OPERANDS]
    cdef bint present[OPERANDS]
    cdef index causal_slot, widest
    cdef float scale, fill
    cdef bint zeroes_undefined

    def __init__(self, InstructionSet isa, query, key, value, target, terms, op, index causal_slot):
        self.table, self.causal_slot, self.state_bytes = isa.table, causal_slot, sizeof(BoundAttention)
        self.scale, self.fill, self.zeroes_undefined = op.scale, op.fill, op.zeroes_undefined
        self.widest = max(isa.gemm_kernels[0].tile_rows)
        bias, mask, late_bias = terms
        for position, view in enumerate((query, key, value, target, bias, mask, late_bias)):
            self.present[position] = view is not None or position < FIRST_TERM
            if self.present[position]:
                self.views[position] = view_of(view)
                if (self.views[position].element != (BOOLEAN if position == FIRST_TERM + MASK else FLOAT32)
                        or not self.views[position].rank == self.views[QUERY].rank >= 3):
                    raise TypeError("the operands do not suit the kernel")

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef BoundAttention* bound = <BoundAttention*>task.state
        cdef Strided* operands = bound.operands
        cdef Strided* target = &operands[TARGET]
        cdef index position, stride
        for position in range(OPERANDS):
            if self.present[position]:
                if not bind_view(self.views[position], setting, &operands[position]):
                    return False
                stride = from_end(operands[position].strides, &operands[position], 1)
                if (stride != operands[position].itemsize and stride_of(&operands[position], 1)
                        or stride == 0 and position < FIRST_TERM and operands[position].count
                        and from_end(operands[position].shape, &operands[position], 1) > 1):
                    return False
        if target.count == 0:
            return True
        cdef index heads = from_end(target.shape, target, 3), queries = from_end(target.shape, target, 2)
        cdef index width = from_end(target.shape, target, 1), lanes = self.table.lanes
        cdef index shared = from_end(operands[KEY].shape, target, 3), keys = from_end(operands[KEY].shape, target, 2)
        cdef index depth = from_end(operands[KEY].shape, target, 1)
        bound.visible = keys if self.causal_slot < 0 else min(max(setting.sizes[self.causal_slot], -queries) + 1, keys)
        bound.vectors = ceil_div(queries, lanes)
        bound.blocks = ceil_div(bound.vectors, self.widest)
        task.tiles = target.count // (queries * width) * bound.blocks
        task.cycles = <double>target.count / width * keys * (depth + width + 16) / (2 if queries > 2 else 0.25) / lanes
        task.scratch_bytes = 4 * max(lanes * self.widest * (depth + width + MOST_ATTENDED_KEYS),
                                     round_up(depth, lanes) + round_up(keys, lanes))
        cdef index gathered = 4 * keys * (round_up(depth, lanes) + round_up(width, lanes))
        if bound.blocks >= LEAST_GATHERING_BLOCKS and gathered * setting.budget.threads <= MOST_GATHERED_BYTES:
            bound.gathered_at = task.scratch_bytes
            task.scratch_bytes += gathered
        for position in range(FIRST_TERM, OPERANDS):
            if self.present[position] and not holds(&operands[position], target, heads, queries, keys):
                return False
        return (shared > 0 and heads % shared == 0 and holds(&operands[QUERY], target, heads, queries, depth)
                and holds(&operands[KEY], target, shared, keys, depth)
                and holds(&operands[VALUE], target, shared, keys, width))

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const BoundAttention* bound = <const BoundAttention*>state
        cdef const Strided* operands = &bound.operands[0]
        cdef const Strided* target = &operands[TARGET]
        cdef const Strided* term
        cdef index matrix = tile // bound.blocks, block = tile % bound.blocks, which
        cdef index first = bound.vectors * block // bound.blocks * self.table.lanes
        cdef index end = min(bound.vectors * (block + 1) // bound.blocks * self.table.lanes,
                             from_end(target.shape, target, 2))
        cdef Attending a
        a.query, a.query_stride = row_of(&operands[QUERY], target, matrix, first), stride_of(&operands[QUERY], 2)
        a.key, a.key_stride = row_of(&operands[KEY], target, matrix, 0), stride_of(&operands[KEY], 2)
        a.value, a.value_stride = row_of(&operands[VALUE], target, matrix, 0), stride_of(&operands[VALUE], 2)
        a.out = Block(row_of(target, target, matrix, first), stride_of(target, 2), end - first,
                      from_end(target.shape, target, 1))
        a.keys, a.depth = from_end(operands[KEY].shape, target, 2), from_end(operands[KEY].shape, target, 1)
        a.visible, a.scale, a.fill, a.scratch = bound.visible + first, self.scale, self.fill, worker.scratch
        a.zeroes_undefined = self.zeroes_undefined
        for which in range(3):
            term = &operands[FIRST_TERM + which]
            a.terms[which] = Terms(NULL, 0, 0)
            if self.present[FIRST_TERM + which]:
                a.terms[which] = Terms(row_of(term, target, matrix, first), stride_of(term, 2), stride_of(term, 1))
        if bound.gathered_at:
            self.gather(&a, worker.scratch + bound.gathered_at,
                        worker.previous >= 0 and worker.previous // bound.blocks == matrix)
        self.table.attend(&a)

    cdef void gather(self, Attending* a, char* start, bint is_there) noexcept nogil:
        cdef Block keys = Block(start, 4 * round_up(a.depth, self.table.lanes), a.keys, a.depth)
        cdef Block values = Block(start + a.keys * keys.stride, 4 * round_up(a.out.columns, self.table.lanes), a.keys,
                                  a.out.columns)
        if not is_there:
            self.table.gather_rows(a.key, a.key_stride, keys)
            self.table.gather_rows(a.value, a.value_stride, values)
        a.key, a.key_stride, a.value, a.value_stride = keys.data, keys.stride, values.data, values.stride
