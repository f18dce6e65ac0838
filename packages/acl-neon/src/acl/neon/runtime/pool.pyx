"""The thread pool.

Each member takes tiles from the front of its own range, then steals from the back of the others'. A step is over when
its tiles are, so a thread that is asleep or descheduled holds nobody up. Plans borrow a team for each run: models that
run in turn share threads, and models that run at once each get their own.
"""

import os

cimport cython
from libc.stdlib cimport calloc, free

from acl.neon.runtime.kernel cimport Worker
from acl.neon.runtime.threads cimport (atomic_add, atomic_load, atomic_store, pause, pthread_cond_broadcast,
                                       pthread_cond_init, pthread_cond_wait, pthread_create, pthread_join,
                                       pthread_mutex_init, pthread_mutex_lock, pthread_mutex_unlock, sched_yield,
                                       seconds, swap_if)

cdef enum:
    SPINS_BETWEEN_YIELDS = 256

cdef double SPIN_SECONDS = 300e-6  # after a run, so that the next one in a loop finds the threads awake

cdef list idle_teams = []  # like the two counters, guarded by the GIL
cdef long users = 0
cdef long generation = 0


cdef inline index claim(Member* member, bint from_front) noexcept nogil:
    cdef uint64_t seen = atomic_load(&member.tiles), first, end
    while True:
        first, end = seen >> 32, <unsigned int>seen
        if first >= end:
            return -1
        if swap_if(&member.tiles, &seen, seen + (<uint64_t>1 << 32) if from_front else seen - 1):
            return first if from_front else end - 1


cdef void* start_member(void* member) noexcept nogil:
    (<Team>(<Member*>member).team).serve(<Member*>member)
    return NULL


@cython.final
cdef class Team:
    def __cinit__(self, int size):
        self.wanted, self.generation = size, generation
        pthread_mutex_init(&self.lock, NULL)
        pthread_cond_init(&self.woken, NULL)
        self.members = <Member*>calloc(size, sizeof(Member))
        if self.members == NULL:
            raise MemoryError()
        self.size = 1
        while self.size < size:  # if the system refuses a thread, the team is just smaller
            self.members[self.size].team = <void*>self
            self.members[self.size].rank = self.size
            if pthread_create(&self.members[self.size].thread, NULL, start_member, &self.members[self.size]):
                break
            self.size += 1

    def __dealloc__(self):
        cdef int rank
        if self.generation == generation:  # a forked child has none of its parent's threads
            pthread_mutex_lock(&self.lock)
            atomic_store(&self.stopping, 1)
            pthread_cond_broadcast(&self.woken)
            pthread_mutex_unlock(&self.lock)
            for rank in range(1, self.size):
                pthread_join(self.members[rank].thread, NULL)
        free(self.members)

    cdef void begin(self, char* scratch, index scratch_stride) noexcept nogil:
        self.scratch, self.scratch_stride = scratch, scratch_stride
        pthread_mutex_lock(&self.lock)
        atomic_store(&self.running, 1)
        pthread_mutex_unlock(&self.lock)
        pthread_cond_broadcast(&self.woken)

    cdef void end(self) noexcept nogil:
        atomic_store(&self.running, 0)

    cdef void run(self, Kernel kernel) noexcept nogil:
        cdef uint64_t tiles = kernel.tiles, finished, first, end, spins = 0
        cdef int rank
        self.kernel = <void*>kernel
        self.issued += tiles
        for rank in range(self.size):
            first, end = (tiles * rank + self.size - 1) // self.size, (tiles * (rank + 1) + self.size - 1) // self.size
            atomic_store(&self.members[rank].tiles, first << 32 | end)
        self.work(self.members)
        while True:
            finished = 0
            for rank in range(self.size):
                finished += atomic_load(&self.members[rank].finished)
            if finished == self.issued:
                return
            spins += 1
            if spins % SPINS_BETWEEN_YIELDS == 0:
                sched_yield()
            pause()

    cdef void work(self, Member* member) noexcept nogil:
        # A tile that is claimed but not yet counted keeps its step open, so the team's fields are safe to read.
        cdef Worker worker = Worker(NULL, -1)
        cdef index tile, count = 0
        cdef int distance
        for distance in range(self.size):
            while True:
                tile = claim(&self.members[(member.rank + distance) % self.size], distance == 0)
                if tile < 0:
                    break
                worker.scratch = self.scratch + member.rank * self.scratch_stride
                (<Kernel>self.kernel).run_tile(tile, &worker)
                worker.previous = tile
                count += 1
        atomic_add(&member.finished, count)

    cdef void serve(self, Member* member) noexcept nogil:
        cdef uint64_t tiles, spins = 0
        cdef double idle_since = seconds()
        while not atomic_load(&self.stopping):
            tiles = atomic_load(&member.tiles)
            if tiles >> 32 < <unsigned int>tiles:
                self.work(member)
                spins = 0
                continue
            pause()
            spins += 1
            if spins % SPINS_BETWEEN_YIELDS:
                continue
            if spins == SPINS_BETWEEN_YIELDS or atomic_load(&self.running):
                idle_since = seconds()
            if seconds() - idle_since < SPIN_SECONDS:
                sched_yield()
                continue
            pthread_mutex_lock(&self.lock)
            while not (atomic_load(&self.running) or atomic_load(&self.stopping)):
                pthread_cond_wait(&self.woken, &self.lock)
            pthread_mutex_unlock(&self.lock)
            spins = 0


cdef Team borrow_team(int size):
    cdef index position
    for position in range(len(idle_teams) - 1, -1, -1):
        if (<Team>idle_teams[position]).wanted == size:
            return idle_teams.pop(position)
    return Team(size)


cdef int return_team(Team team) except -1:
    if users and team.generation == generation:
        idle_teams.append(team)
    return 0


cdef int count_users(int change) except -1:
    """Plans with several threads count themselves in and out; the threads end with the last of them."""
    global users
    users += change
    if users == 0 and idle_teams:
        del idle_teams[:]
    return 0


cdef long fork_generation() noexcept nogil:
    return generation


def _forget_threads():
    global generation
    generation += 1
    del idle_teams[:]


os.register_at_fork(after_in_child=_forget_threads)
