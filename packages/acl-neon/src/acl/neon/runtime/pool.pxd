cimport cython
from libc.stdint cimport uint64_t

from acl.neon.runtime.kernel cimport Task
from acl.neon.runtime.threads cimport pthread_cond_t, pthread_mutex_t, pthread_t
from acl.neon.ukernels.table cimport index


cdef struct Member:
    uint64_t tiles  # those it has not started: the first in the high half, the end in the low half
    uint64_t finished  # how many it has ever run
    void* team
    int rank
    pthread_t thread
    char apart[192]  # keeps members off each other's cache lines


# Threads that serve one run at a time. Member 0 is the thread that called.
@cython.final
cdef class Team:
    cdef Member* members
    cdef double spin_seconds
    cdef int wanted, size
    cdef long generation
    cdef uint64_t running, stopping, issued
    cdef pthread_mutex_t lock
    cdef pthread_cond_t woken
    cdef Task* task
    cdef char* scratch
    cdef index scratch_stride

    cdef void begin(self, char* scratch, index scratch_stride) noexcept nogil
    cdef void run(self, Task* task) noexcept nogil
    cdef void end(self) noexcept nogil
    cdef void work(self, Member* member) noexcept nogil
    cdef void serve(self, Member* member) noexcept nogil


# A frame's request for a team, open during each of its runs.
@cython.final
cdef class TeamRequest:
    cdef int size, cores
    cdef Team team
    cdef uint64_t granted  # publishes `team` to the run, which does not hold the GIL
    cdef char* scratch
    cdef index scratch_stride

    cdef int open(self, char* scratch, index scratch_stride) except -1
    cdef bint run(self, Task* task) noexcept nogil
    cdef int close(self) except -1


cdef long fork_generation() noexcept nogil
