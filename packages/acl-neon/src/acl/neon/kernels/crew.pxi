# Threads that share the products of one recurrence. The pool may run tiles in any order, or one after the other, so
# whoever comes first leads, and does any share that no helper has taken. Nobody waits for a tile that has not begun.

cdef enum:
    MOST_MEMBERS = 16
    SPINS_BETWEEN_YIELDS = 1024

cdef struct Share:  # the numbers of the last products for which it was taken and finished, in a cache line of its own
    uint64_t taken, finished
    char spare[48]

cdef struct Crew:  # zeros at the start of a run
    Share shares[MOST_MEMBERS]
    uint64_t arrived, announced, is_over
    const Table* table
    index members
    StepProduct product


cdef inline index join(Crew* crew) noexcept nogil:
    """The caller's rank. The leader's is 0."""
    cdef uint64_t rank = atomic_load(&crew.arrived)
    while not swap_if(&crew.arrived, &rank, rank + 1):
        pass
    return rank


cdef inline void wait_a_little(index* spins) noexcept nogil:
    spins[0] += 1
    if spins[0] % SPINS_BETWEEN_YIELDS == 0:
        sched_yield()
    pause()


cdef inline void take_share(Crew* crew, index rank, uint64_t number) noexcept nogil:
    """While a share is taken and not finished, the leader leaves the product as it is."""
    cdef uint64_t earlier = number - 1
    if swap_if(&crew.shares[rank].taken, &earlier, number):
        crew.table.multiply_state(&crew.product, rank, crew.members)
        atomic_store(&crew.shares[rank].finished, number)


cdef void lead_product(void* shared, const StepProduct* product) noexcept nogil:
    cdef Crew* crew = <Crew*>shared
    cdef uint64_t number = crew.announced + 1
    cdef index rank, spins = 0
    crew.product = product[0]
    atomic_store(&crew.announced, number)
    for rank in range(crew.members):
        take_share(crew, rank, number)
    for rank in range(crew.members):
        while atomic_load(&crew.shares[rank].finished) != number:
            wait_a_little(&spins)


cdef void help_out(Crew* crew, index rank) noexcept nogil:
    """A helper keeps to one share, whose weights then stay in its cache."""
    cdef uint64_t seen = 0, number
    cdef index spins = 0
    while not atomic_load(&crew.is_over):
        number = atomic_load(&crew.announced)
        if number == seen:
            wait_a_little(&spins)
        else:
            take_share(crew, rank, number)
            seen, spins = number, 0
