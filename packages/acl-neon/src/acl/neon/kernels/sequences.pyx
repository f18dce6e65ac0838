"""Kernels that go through elements in their order: ranges, running sums, triangles and reductions of integers."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport INT64_MIN, int64_t, uint64_t
from libc.string cimport memcpy, memset

from acl.neon.kernels.walk cimport (Route, Run, Walk, data_at, is_consecutive, load_integer, own_size, own_stride,
                                    store_integer)
from acl.neon.runtime.kernel cimport Task
from acl.neon.ukernels.table cimport FLOAT16, FLOAT32, INT32, INT64, Element, index

cdef enum:
    TARGET
    SOURCE

cdef enum:
    LANES = 64  # lines that are summed side by side, so that whole cache lines are used

cpdef enum Summary:  # the first four are named as in core
    SUM
    MEAN
    MAX
    MIN
    FIRST_LARGEST
    LAST_LARGEST


@cython.final
cdef class Range(Walk):
    """`start` and `step` broadcast. Floats are computed as doubles."""

    def __init__(self, target, start, step):
        self.take((target, start, step), (0, 0, 0))
        if not target.element == start.element == step.element != FLOAT16:
            raise TypeError("the kernel does not take these element types")

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        task.cycles = 2
        return True

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef Element element = self.views[TARGET].element
        cdef index place
        cdef uint64_t start, step
        if element == FLOAT32:
            for place in range(run.count):
                (<float*>data_at(run, TARGET, place))[0] = <float>(
                    (<const float*>run.data[1])[0] + <double>(run.first + place) * (<const float*>run.data[2])[0])
        else:
            start, step = load_integer(run.data[1], element), load_integer(run.data[2], element)
            for place in range(run.count):
                store_integer(data_at(run, TARGET, place), element,
                              <int64_t>(start + <uint64_t>(run.first + place) * step))


@cython.final
cdef class CumSum(Walk):
    """Along the operands' own axis. Floats are summed as doubles."""

    cdef bint exclusive

    def __init__(self, target, source, bint exclusive):
        self.take((target, source), (1, 1))
        if not target.element == source.element != FLOAT16:
            raise TypeError("the kernel does not take these element types")
        self.exclusive = exclusive

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        task.cycles = 3 * own_size(route, SOURCE, 0)
        return own_size(route, TARGET, 0) == own_size(route, SOURCE, 0)

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef index first = 0, lanes = LANES if run.steps[SOURCE] == run.route.operands[SOURCE].itemsize else 4
        while first < run.count:
            self.sum_lines(run, first, min(lanes, run.count - first))
            first += lanes

    cdef void sum_lines(self, const Run* run, index first, index lanes) noexcept nogil:
        cdef Element element = self.views[TARGET].element
        cdef double[LANES] reals
        cdef uint64_t[LANES] integers
        cdef double real
        cdef uint64_t integer
        cdef const char* source
        cdef char* target
        cdef index i, lane
        for lane in range(lanes):
            reals[lane], integers[lane] = 0, 0
        for i in range(own_size(run.route, SOURCE, 0)):
            for lane in range(lanes):
                source = data_at(run, SOURCE, first + lane) + i * own_stride(run.route, SOURCE, 0)
                target = data_at(run, TARGET, first + lane) + i * own_stride(run.route, TARGET, 0)
                if element == FLOAT32:
                    real = reals[lane] + (<const float*>source)[0]
                    (<float*>target)[0], reals[lane] = <float>(reals[lane] if self.exclusive else real), real
                else:
                    integer = integers[lane] + <uint64_t>load_integer(source, element)
                    store_integer(target, element, <int64_t>(integers[lane] if self.exclusive else integer))
                    integers[lane] = integer


@cython.final
cdef class Trilu(Walk):
    """The last shared axis counts a matrix's rows, and a row is the own axis. `diagonal` broadcasts."""

    cdef bint upper

    def __init__(self, target, source, diagonal, bint upper):
        self.take((target, source, diagonal), (1, 1, 0))
        if target.element != source.element or diagonal.element not in (INT32, INT64) or self.shared < 1:
            raise TypeError("the kernel does not take these operands")
        self.upper = upper

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        task.cycles = 20 + own_size(route, SOURCE, 0) * route.operands[SOURCE].itemsize / 8.0
        return (own_size(route, TARGET, 0) == own_size(route, SOURCE, 0) and is_consecutive(route, TARGET, 0)
                and is_consecutive(route, SOURCE, 0))

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef index rows = own_size(run.route, SOURCE, -1), columns = own_size(run.route, SOURCE, 0)
        cdef index diagonal = max(-rows, min(columns, load_integer(run.data[2], self.views[2].element)))
        cdef index place, left, right, size = run.route.operands[SOURCE].itemsize
        cdef char* target
        for place in range(run.count):
            left = size * max(0, min(columns, (run.first + place) % rows + diagonal + (not self.upper)))
            right, target = size * columns - left, data_at(run, TARGET, place)
            if self.upper:
                memset(target, 0, left)
                memcpy(target + left, data_at(run, SOURCE, place) + left, right)
            else:
                memcpy(target, data_at(run, SOURCE, place), left)
                memset(target + left, 0, right)


cdef int64_t summarize(const char* line, index length, index stride, Element element, Summary kind) noexcept nogil:
    cdef int64_t value, best = load_integer(line, element)
    cdef uint64_t total = 0
    cdef index i, found = 0
    cdef double mean
    if kind == SUM or kind == MEAN:
        for i in range(length):
            total += <uint64_t>load_integer(line + i * stride, element)
        if kind == SUM:
            return <int64_t>total
        mean = <double><int64_t>total / length
        return <int64_t>mean if fabs(mean) < 9223372036854775808.0 else INT64_MIN
    for i in range(1, length):
        value = load_integer(line + i * stride, element)
        if value < best if kind == MIN else value >= best if kind == LAST_LARGEST else value > best:
            best, found = value, i
    return best if kind == MIN or kind == MAX else found


@cython.final
cdef class Summarize(Walk):
    """One number for each line of integers, which is the source's own axis."""

    cdef Summary kind

    def __init__(self, target, source, Summary kind):
        self.take((target, source), (0, 1))
        if {target.element, source.element} & {FLOAT32, FLOAT16}:
            raise TypeError("the kernel does not take these element types")
        self.kind = kind

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        task.cycles = 5 + own_size(route, SOURCE, 0)
        return own_size(route, SOURCE, 0) > 0

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef index place, length = own_size(run.route, SOURCE, 0), stride = own_stride(run.route, SOURCE, 0)
        for place in range(run.count):
            store_integer(data_at(run, TARGET, place), self.views[TARGET].element,
                          summarize(data_at(run, SOURCE, place), length, stride, self.views[SOURCE].element, self.kind))
