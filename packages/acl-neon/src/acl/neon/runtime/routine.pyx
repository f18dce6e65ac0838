"""Runs kernels: one release of the GIL, one wake of the pool, and no allocation but the outputs."""

import contextlib

import numpy as np

from acl.core import LimitError, StateError, limits
from acl.neon.runtime.allocation import allocate

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport ceilf, floorf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from acl.neon.runtime.kernel cimport Budget, Kernel, Recorded, Setting, Task, Worker, round_up, tiles_for
from acl.neon.runtime.pool cimport TeamRequest, fork_generation
from acl.neon.runtime.threads cimport seconds
from acl.neon.ukernels.table cimport index

include "sizes.pxi"
include "workspace.pxi"
include "frame.pxi"

cdef object new_array = np.empty


@cython.final
cdef class Routine:
    """A program's kernels, sizes and constants, which no run changes, and the frames that it lends to its runs."""

    cdef readonly tuple kernels
    cdef readonly object buffers
    cdef readonly SizeTable table
    cdef const index[:, ::1] lifetimes
    cdef Budget budget
    cdef index input_count, port_count
    cdef public list workspaces  # those that no run is using; routines may share the list
    cdef list idle, waiting  # like the counts, guarded by the GIL
    cdef index frames, most_frames
    cdef long generation
    cdef bint closed

    def __init__(self, kernels, sizes, buffers, budget):
        self.kernels, self.buffers = tuple(kernels), buffers
        self.table = sizes if isinstance(sizes, SizeTable) else table_of(sizes)
        self.lifetimes, self.budget = np.array(buffers.lifetimes, np.intp).reshape(-1, 3), budget._asdict()
        self.input_count, self.port_count = buffers.input_count, buffers.input_count + len(buffers.outputs)
        cdef Frame frame = Frame(self)
        frame.bind(self.table.planned)
        self.idle, self.generation, self.workspaces = [frame], -1, []
        # More runs at once than the cores can serve would only cost memory.
        self.most_frames = max(1, self.budget.cores // (self.budget.threads if frame.shared else 1))

    def close(self):
        """Runs that have begun finish."""
        self.closed, self.workspaces = True, []
        del self.idle[:]

    def arena_bytes(self, tuple numbers=None):
        cdef Frame frame = self.borrow_frame()
        try:
            frame.bind(self.numbers_for(numbers))
            return frame.arena_bytes
        finally:
            self.return_frame(frame)

    def run(self, inputs, tuple numbers=None, double[::1] timings=None, provide=None):
        """The outputs, at the planned sizes unless there are `numbers`. `timings` gets each kernel's seconds.

        They are new arrays, or what `provide(position, shape, dtype)` returns.
        """
        cdef PreparedRun prepared
        if timings is not None and timings.shape[0] <= len(self.kernels):
            raise ValueError("too few timings")
        cdef Frame frame = self.borrow_frame()
        try:
            frame.bind(self.numbers_for(numbers))
            if provide is None:
                outputs = [new_array(*form) for form in frame.output_forms]
            else:
                outputs = [provide(position, *form) for position, form in enumerate(frame.output_forms)]
            prepared = PreparedRun(self, (*inputs, *outputs))
            frame.run(prepared.ports, prepared.held, self.workspaces, NULL if timings is None else &timings[0])
        finally:
            self.return_frame(frame)
        return outputs

    cdef inline tuple numbers_for(self, tuple numbers):
        return numbers if numbers and self.table.planned else self.table.planned

    cdef Frame borrow_frame(self):
        if self.closed:
            raise StateError("this program is closed")
        if self.generation != fork_generation():  # a forked child lacks the threads that held frames or waited
            self.generation, self.frames, self.waiting = fork_generation(), len(self.idle), []
        if self.idle:
            return self.idle.pop()
        if self.frames < self.most_frames:
            self.frames += 1
            try:
                return Frame(self)
            except BaseException:
                self.frames -= 1
                raise
        from queue import SimpleQueue  # slow to import, and few runs wait

        mailbox = SimpleQueue()
        self.waiting.append(mailbox)
        try:
            return mailbox.get()
        except BaseException:  # such as Ctrl-C
            if mailbox.empty():
                self.waiting.remove(mailbox)
            else:
                self.return_frame(mailbox.get())
            raise

    cdef int return_frame(self, Frame frame) except -1:
        if self.waiting:
            self.waiting.pop(0).put(frame)
        elif not self.closed:
            self.idle.append(frame)
        return 0


@cython.final
cdef class PreparedRun:
    """A routine with the arrays that it reads and writes, held for as many calls as wanted."""

    cdef Routine routine
    cdef Py_buffer* ports
    cdef index held

    def __cinit__(self, Routine routine not None, tuple arrays not None):
        self.routine = routine
        if len(arrays) != routine.port_count:
            raise ValueError(f"the program takes {routine.port_count} inputs and outputs, not {len(arrays)}")
        self.ports = <Py_buffer*>PyMem_Calloc(routine.port_count + 1, sizeof(Py_buffer))
        if self.ports == NULL:
            raise MemoryError()
        for array in arrays:
            PyObject_GetBuffer(array, &self.ports[self.held],
                               PyBUF_SIMPLE if self.held < routine.input_count else PyBUF_WRITABLE)
            self.held += 1

    def __dealloc__(self):
        cdef index position
        for position in range(self.held):
            PyBuffer_Release(&self.ports[position])
        PyMem_Free(self.ports)

    def __call__(self):
        cdef Frame frame = self.routine.borrow_frame()
        try:
            frame.bind(self.routine.table.planned)
            frame.run(self.ports, self.held, self.routine.workspaces, NULL)
        finally:
            self.routine.return_frame(frame)
