"""Replays kernels: one release of the GIL, one wake of the pool, and no allocation but the outputs."""

import numpy as np

from acl.core import StateError

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free

from acl.neon.runtime.image cimport Memory
from acl.neon.runtime.kernel cimport Kernel, Worker
from acl.neon.runtime.pool cimport Team, borrow_team, count_users, fork_generation, return_team
from acl.neon.runtime.threads cimport (pthread_mutex_init, pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock,
                                       seconds)
from acl.neon.ukernels.table cimport index

cdef double SIGNAL_SECONDS = 0.1
cdef object new_array = np.empty


cdef void** borrowed(tuple items) except NULL:
    cdef void** pointers = <void**>PyMem_Calloc(len(items) + 1, sizeof(void*))
    if pointers == NULL:
        raise MemoryError()
    for position, item in enumerate(items):
        pointers[position] = <void*>item
    return pointers


@cython.final
cdef class Plan:
    """`ports` are the memories of the inputs, then of the outputs, whose (shape, dtype) are `output_forms`."""

    cdef tuple kernels, ports, output_forms
    cdef void** kernel_pointers
    cdef void** port_pointers
    cdef index kernel_count, port_count, input_count
    cdef unsigned char[:, ::1] scratch
    cdef int threads
    cdef bint counted, closed
    cdef pthread_mutex_t lock
    cdef long generation

    def __init__(self, kernels, ports, output_forms, unsigned char[:, ::1] scratch not None):
        """`scratch` has a row for each thread."""
        cdef Kernel kernel
        self.kernels, self.ports, self.output_forms = tuple(kernels), tuple(ports), tuple(output_forms)
        self.kernel_pointers, self.port_pointers = borrowed(self.kernels), borrowed(self.ports)
        self.kernel_count, self.port_count = len(self.kernels), len(self.ports)
        self.input_count = self.port_count - len(self.output_forms)
        self.scratch, self.threads = scratch, 1
        for kernel in self.kernels:
            if kernel.scratch_bytes > scratch.shape[1] or kernel.tiles >> 32:
                raise ValueError("a kernel exceeds the plan's scratch or tile count")
            if kernel.shared:
                self.threads = scratch.shape[0]
        self.generation = -1
        if self.threads > 1:
            self.counted = True
            count_users(1)

    def __dealloc__(self):
        PyMem_Free(self.kernel_pointers)
        PyMem_Free(self.port_pointers)
        if self.counted:
            count_users(-1)

    def close(self):
        self.closed = True
        if self.counted:
            self.counted = False
            count_users(-1)

    def run(self, inputs, double[::1] timings=None):
        """New output arrays. `timings`, if given, receives each kernel's seconds."""
        outputs = [new_array(*form) for form in self.output_forms]
        if timings is not None and timings.shape[0] <= self.kernel_count:
            raise ValueError("too few timings")
        cdef Binding binding = Binding(self, (*inputs, *outputs))
        self.replay(binding.buffers, NULL if timings is None else &timings[0])
        return outputs

    cdef int replay(self, Py_buffer* buffers, double* timings) except -1:
        cdef Team team = None
        cdef int outcome
        if self.closed:
            raise StateError("this plan is closed")
        if self.generation != fork_generation():  # in a forked child, the lock may be held by a thread that is gone
            pthread_mutex_init(&self.lock, NULL)
            self.generation = fork_generation()
        if self.threads > 1:
            team = borrow_team(self.threads)
        try:
            with nogil:
                pthread_mutex_lock(&self.lock)
                try:
                    outcome = self.run_kernels(buffers, timings, team)
                finally:
                    if team is not None:
                        team.end()
                    pthread_mutex_unlock(&self.lock)
        finally:
            if team is not None:
                return_team(team)
        return outcome

    cdef int run_kernels(self, Py_buffer* buffers, double* timings, Team team) except -1 nogil:
        cdef Worker worker = Worker(<char*>&self.scratch[0, 0], -1)
        cdef index position
        cdef void* kernel
        cdef bint clocked = timings != NULL or self.kernel_count > 1
        cdef double now, checked = seconds() if clocked else 0, before = checked
        for position in range(self.port_count):
            (<Memory>self.port_pointers[position]).data = <char*>buffers[position].buf
        if team is not None:
            team.begin(worker.scratch, self.scratch.shape[1])
        for position in range(self.kernel_count):
            kernel = self.kernel_pointers[position]
            if team is not None and (<Kernel>kernel).shared:
                team.run(<Kernel>kernel)
            else:
                (<Kernel>kernel).run_window(0, (<Kernel>kernel).tiles, &worker)
            if clocked:
                now = seconds()
                if timings != NULL:
                    timings[position], before = now - before, now
                if now - checked > SIGNAL_SECONDS:
                    with gil:
                        PyErr_CheckSignals()
                    checked = now
        return 0


@cython.final
cdef class Binding:
    """A plan with the arrays that it reads and writes, held for as many calls as wanted."""

    cdef Plan plan
    cdef Py_buffer* buffers
    cdef index held

    def __cinit__(self, Plan plan not None, tuple arrays not None):
        self.plan = plan
        if len(arrays) != plan.port_count:
            raise ValueError(f"the plan takes {plan.port_count} inputs and outputs, not {len(arrays)}")
        self.buffers = <Py_buffer*>PyMem_Calloc(plan.port_count + 1, sizeof(Py_buffer))
        if self.buffers == NULL:
            raise MemoryError()
        for array in arrays:
            PyObject_GetBuffer(array, &self.buffers[self.held],
                               PyBUF_SIMPLE if self.held < plan.input_count else PyBUF_WRITABLE)
            self.held += 1
            if self.buffers[self.held - 1].len != (<Memory>plan.port_pointers[self.held - 1]).nbytes:
                raise ValueError(f"array {self.held - 1} has the wrong size for this plan")

    def __dealloc__(self):
        cdef index position
        for position in range(self.held):
            PyBuffer_Release(&self.buffers[position])
        PyMem_Free(self.buffers)

    def __call__(self):
        self.plan.replay(self.buffers, NULL)
