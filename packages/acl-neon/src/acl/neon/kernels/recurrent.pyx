"""Recurrent layers. A job takes some of the sequences through all their steps in one direction.

It is one tile, or where threads are left over and the weights are large, one for each member of its crew.
"""

import math

from acl.core import ShapeError
from acl.core.ops import recurrent

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from acl.neon.kernels.dense_views cimport bind_dense, floats_at
from acl.neon.runtime.image cimport Strided, View, view_of
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, round_up
from acl.neon.runtime.threads cimport atomic_load, atomic_store, pause, sched_yield, swap_if
from acl.neon.ukernels.table cimport (FLOAT32, FORGET_FROM_INPUT, INPUT_FROM_FORGET, INT32, RECURRENT_VECTORS,
                                      UNCOUPLED, Activation, InstructionSet, Recurrence, StepProduct, Table, index)

include "crew.pxi"

cdef enum:
    SUMS, WEIGHTS, SEQUENCE, LAST_STATE, CREWS
    LAST_CELL, LENGTHS, STATE, CELL, SECOND, SECOND_BIAS, PEEPHOLES, NORM_SCALES, NORM_OFFSETS
    OPERANDS

cdef enum:
    MOST_SEQUENCES = 48  # of a tile, whose sums should stay in the cache
    FEW_SEQUENCES = 6  # a job of fewer waits for large weights, so threads had better share those out
    LEAST_SHARE = 1 << 16  # of a step's weights: the time for fewer would not repay a meeting of threads

PANEL_VECTORS = RECURRENT_VECTORS
CREW_FLOATS = round_up(sizeof(Crew), 64) // 4

cdef struct BoundRecurrent:
    Strided operands[OPERANDS]
    index steps, batch, units, width, blocks, members, scratch_stride


cdef inline void start_from(float* state, const float* given, index count) noexcept nogil:
    if given == NULL:
        memset(state, 0, 4 * count)
    else:
        memcpy(state, given, 4 * count)


@cython.final
cdef class Recurrent(Kernel):
    """`views` are in the order of the names above; those from LAST_CELL on may be None. `functions` has each
    direction's three activations.

    The weights are (directions, panels, depth, panel). The second ones are a GRU's candidate's, or the projection.
    The crews are (most jobs that may have one, CREW_FLOATS) zeros.
    """

    cdef const Table* table
    cdef View views[OPERANDS]
    cdef bint present[OPERANDS]
    cdef Recurrence common
    cdef const double[:, :, ::1] functions
    cdef const unsigned char[::1] backward

    def __init__(self, InstructionSet isa, op, views, const double[:, :, ::1] functions not None):
        self.table, self.state_bytes, self.functions = isa.table, sizeof(BoundRecurrent), functions
        self.backward = bytes([direction.backward for direction in op.directions])
        if len(views) != OPERANDS or functions.shape[0] != len(op.directions) or functions.shape[1] != 3:
            raise TypeError("the operands do not suit the kernel")
        for position, view in enumerate(views):
            self.present[position] = view is not None or position < LAST_CELL
            if self.present[position]:
                self.views[position] = view_of(view)
                if self.views[position].element != (INT32 if position == LENGTHS else FLOAT32):
                    raise TypeError("the operands do not suit the kernel")
        cdef Recurrence* r = &self.common
        r.gates, r.resets_product, r.norm_epsilon = op.cell.value, op.resets_product, recurrent.NORM_EPSILON
        r.clip, r.cell_clip, r.projection_clip = op.clip, op.cell_clip, op.projection_clip
        r.coupling = {"FORGET_FROM_INPUT": FORGET_FROM_INPUT, "INPUT_FROM_FORGET": INPUT_FROM_FORGET}.get(
            op.coupling.name, UNCOUPLED)
        usual = type(op.directions[0])()
        r.is_plain = (op.clip == math.inf and r.coupling == UNCOUPLED and not self.present[PEEPHOLES]
                      and not self.present[NORM_SCALES]
                      and all([(each.gate, each.candidate) == (usual.gate, usual.candidate) for each in op.directions]))

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef BoundRecurrent* bound = <BoundRecurrent*>task.state
        cdef Strided* operands = bound.operands
        cdef index position, jobs, gates = self.common.gates, count = self.backward.shape[0]
        cdef index panel = RECURRENT_VECTORS * self.table.lanes
        for position in range(OPERANDS):
            if self.present[position] and not bind_dense(self.views[position], setting, &operands[position]):
                return False
        if operands[SUMS].rank != 4 or operands[SEQUENCE].rank != 4:
            return False
        cdef index steps = operands[SUMS].shape[0], batch = operands[SUMS].shape[1]
        cdef index units = operands[SUMS].shape[3] // gates, width = operands[SEQUENCE].shape[3]
        cdef index[OPERANDS] each = [
            steps * batch * gates * units, round_up((2 if gates == 3 else gates) * units, panel) * width,
            steps * batch * width, batch * width, 0, batch * units, 0, batch * width, batch * units,
            round_up(width, panel) * units, width, 3 * units, 4 * units, 4 * units]
        for position in range(OPERANDS):
            if self.present[position] and position != CREWS and operands[position].count != (
                    batch if position == LENGTHS else count * each[position]):
                return False
        bound.steps, bound.batch, bound.units, bound.width = steps, batch, units, width
        bound.scratch_stride = round_up(max(gates * units, width), panel) + 16
        cdef index shares = gates * units * width // LEAST_SHARE
        bound.blocks = min(ceil_div(setting.budget.threads, count), batch if shares < 2 else batch // FEW_SEQUENCES)
        bound.blocks = max(bound.blocks, ceil_div(batch, MOST_SEQUENCES))
        if batch:
            jobs = count * bound.blocks
            bound.members = min(min(setting.budget.threads, setting.budget.cores) // jobs, MOST_MEMBERS, shares)
            if bound.members < 2 or 4 * operands[CREWS].count < jobs * round_up(sizeof(Crew), 64):
                bound.members = 1
            task.tiles = jobs * bound.members
            task.scratch_bytes = 4 * ceil_div(batch, bound.blocks) * (2 * bound.scratch_stride + units + width)
            task.cycles = <double>steps * max(batch, 4) * count * gates * units * (width + 16) / (2 * self.table.lanes)
        return ((self.present[SECOND] or gates != 3) and self.present[LAST_CELL] == (gates == 4)
                and (width == units or gates == 4 and self.present[SECOND]))

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const BoundRecurrent* bound = <const BoundRecurrent*>state
        cdef index job = tile // bound.members, rank
        if bound.members == 1:
            self.run_job(bound, job, NULL, worker)
            return
        cdef Crew* crew = <Crew*>floats_at(&bound.operands[CREWS], job * round_up(sizeof(Crew), 64) // 4)
        rank = join(crew)
        if rank:
            help_out(crew, rank)
        else:
            crew.table, crew.members = self.table, bound.members
            self.run_job(bound, job, crew, worker)
            atomic_store(&crew.is_over, 1)

    cdef void run_job(self, const BoundRecurrent* bound, index job, Crew* crew, Worker* worker) noexcept nogil:
        cdef const Strided* operands = &bound.operands[0]
        cdef index direction = job // bound.blocks, block = job % bound.blocks, count = self.backward.shape[0]
        cdef index first = bound.batch * block // bound.blocks, place = direction * bound.batch + first, row
        cdef Recurrence r = self.common
        r.crew, r.share_product = crew, lead_product
        r.steps, r.batch, r.rows = bound.steps, bound.batch, bound.batch * (block + 1) // bound.blocks - first
        r.units, r.width, r.backward = bound.units, bound.width, self.backward[direction]
        r.lengths = <const int*>floats_at(&operands[LENGTHS], first)
        for row in range(r.rows if r.lengths != NULL else 0):
            if not 0 <= r.lengths[row] <= r.steps:
                worker.fault[0] = r.steps + 1
                return
        r.sums_stride, r.sequence_stride = count * r.gates * r.units, count * r.width
        r.sums = floats_at(&operands[SUMS], (first * count + direction) * r.gates * r.units)
        r.sequence = floats_at(&operands[SEQUENCE], (first * count + direction) * r.width)
        r.weights, r.second = self.own(operands, WEIGHTS, direction), self.own(operands, SECOND, direction)
        r.second_bias = self.own(operands, SECOND_BIAS, direction)
        r.peepholes = self.own(operands, PEEPHOLES, direction)
        r.norm_scales = self.own(operands, NORM_SCALES, direction)
        r.norm_offsets = self.own(operands, NORM_OFFSETS, direction)
        r.gate, r.candidate = self.function(direction, 0), self.function(direction, 1)
        r.output = self.function(direction, 2)
        r.scratch, r.scratch_stride = <float*>worker.scratch, bound.scratch_stride
        r.state = r.scratch + 2 * r.rows * r.scratch_stride
        r.cell = r.state + r.rows * r.width
        start_from(r.state, floats_at(&operands[STATE], place * r.width), r.rows * r.width)
        start_from(r.cell, floats_at(&operands[CELL], place * r.units), r.rows * r.units)
        self.table.recur(&r)
        memcpy(floats_at(&operands[LAST_STATE], place * r.width), r.state, 4 * r.rows * r.width)
        if self.present[LAST_CELL]:
            memcpy(floats_at(&operands[LAST_CELL], place * r.units), r.cell, 4 * r.rows * r.units)

    cdef const float* own(self, const Strided* operands, index which, index direction) noexcept nogil:
        return floats_at(&operands[which], operands[which].count // self.backward.shape[0] * direction)

    cdef Activation function(self, index direction, index which) noexcept nogil:
        return Activation(<int>self.functions[direction, which, 0], self.functions[direction, which, 1],
                          self.functions[direction, which, 2])

    def error(self, fault):
        return ShapeError(f"a sequence's length lies outside 0..{fault - 1}")
