# The working memory of one run. A model's routines pass it on to each other, so it follows the largest of their needs.

cdef index ROOM_TO_GROW = 4  # pages that are never touched cost nothing, and those that were need not be again


cdef char* start_of(const unsigned char[::1] block) except NULL:
    return <char*>&block[0]


@cython.final
@cython.internal
cdef class Stretch:
    cdef object block
    cdef char* start
    cdef index nbytes

    cdef int reserve(self, index nbytes, bint may_grow) except -1:
        if nbytes < self.nbytes:
            return 0
        self.block, self.nbytes = None, 0
        if may_grow:
            with contextlib.suppress(LimitError):
                self.block = allocate(ROOM_TO_GROW * nbytes + 1)
        if self.block is None:
            self.block = allocate(nbytes + 1)
        self.start, self.nbytes = start_of(self.block), len(self.block)
        return 0


@cython.final
@cython.internal
cdef class Workspace:
    cdef Stretch arena, scratch

    def __init__(self):
        self.arena, self.scratch = Stretch(), Stretch()
