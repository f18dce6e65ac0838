"""The thread pool.

Each member takes tiles from the front of its own range, then steals from the back of the others'. A step is over when
its tiles are, so a thread that is asleep or descheduled holds nobody up. Each run borrows a team: runs that follow each
other share threads, and runs at once each get their own while there are cores for them. A run that finds none left
starts on its caller's thread, and is handed the next team that comes free.
"""

import os

cimport cython
from libc.stdlib cimport calloc, free

from acl.neon.runtime.kernel cimport Kernel, Worker
from acl.neon.runtime.threads cimport (atomic_add, atomic_load, atomic_store, pause, pthread_cond_broadcast,
                                       pthread_cond_init, pthread_cond_wait, pthread_create, pthread_join,
                                       pthread_mutex_init, pthread_mutex_lock, pthread_mutex_unlock, sched_yield,
                                       seconds, swap_if)

cdef enum:
    SPINS_BETWEEN_YIELDS = 256

cdef double SPIN_SECONDS = 300e-6  # after a run, so that the next one in a loop finds the threads awake

# These are guarded by the GIL.
cdef list idle_teams = [], waiting_requests = []
cdef long busy_threads = 0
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
    def __cinit__(self, int size, int cores):
        self.wanted, self.generation = size, generation
        self.spin_seconds = SPIN_SECONDS if size <= cores else 0  # or it would take the callers' cores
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

    cdef void run(self, Task* task) noexcept nogil:
        cdef uint64_t tiles = task.tiles, finished, first, end, spins = 0
        cdef int rank
        self.task = task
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
        cdef Worker worker = Worker(NULL, -1, NULL)
        cdef index tile, count = 0
        cdef int distance
        for distance in range(self.size):
            while True:
                tile = claim(&self.members[(member.rank + distance) % self.size], distance == 0)
                if tile < 0:
                    break
                worker.scratch, worker.fault = self.scratch + member.rank * self.scratch_stride, &self.task.fault
                (<Kernel>self.task.kernel).run_tile(self.task.state, tile, &worker)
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
            if atomic_load(&self.running) or seconds() - idle_since < self.spin_seconds:
                sched_yield()
                continue
            pthread_mutex_lock(&self.lock)
            while not (atomic_load(&self.running) or atomic_load(&self.stopping)):
                pthread_cond_wait(&self.woken, &self.lock)
            pthread_mutex_unlock(&self.lock)
            spins = 0


@cython.final
cdef class TeamRequest:
    """The pool's threads end with the last request."""

    def __cinit__(self, int size, int cores):
        global users
        self.size, self.cores, users = size, cores, users + 1

    def __dealloc__(self):
        global users
        users -= 1
        if users == 0 and idle_teams:
            del idle_teams[:]

    cdef int open(self, char* scratch, index scratch_stride) except -1:
        self.scratch, self.scratch_stride = scratch, scratch_stride
        waiting_requests.append(self)
        return grant_teams()

    cdef bint run(self, Task* task) noexcept nogil:
        """False, with nothing done, while it has no team."""
        if not atomic_load(&self.granted):
            return False
        self.team.run(task)
        return True

    cdef int close(self) except -1:
        global busy_threads
        if self.team is not None and self.team.generation == generation:
            self.team.end()
            idle_teams.append(self.team)
            busy_threads -= self.size
        elif self in waiting_requests:
            waiting_requests.remove(self)
        self.team, self.granted = None, 0
        return grant_teams()


cdef int grant_teams() except -1:
    global busy_threads
    cdef TeamRequest request
    while waiting_requests:
        request = waiting_requests[0]
        if busy_threads and busy_threads + request.size > request.cores:
            break
        del waiting_requests[0]
        request.team = take_team(request.size, request.cores)
        busy_threads += request.size
        request.team.begin(request.scratch, request.scratch_stride)
        atomic_store(&request.granted, 1)
    return 0


cdef Team take_team(int size, int cores):
    """An idle team or else a new one, to which the oldest idle ones give way if cores are short."""
    cdef index position
    for position in range(len(idle_teams) - 1, -1, -1):
        if (<Team>idle_teams[position]).wanted == size:
            return idle_teams.pop(position)
    while idle_teams and sum([(<Team>team).size for team in idle_teams]) > cores - busy_threads - size:
        del idle_teams[0]
    return Team(size, cores)


cdef long fork_generation() noexcept nogil:
    return generation


def _forget_threads():
    global generation, busy_threads
    generation, busy_threads = generation + 1, 0
    del idle_teams[:], waiting_requests[:]


os.register_at_fork(after_in_child=_forget_threads)
