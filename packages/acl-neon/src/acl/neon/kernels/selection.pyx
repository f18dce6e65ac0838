"""Kernels that search: for the best elements, for those that are not zero, and for a detector's best boxes."""

from acl.core import ArgumentError

cimport cython
from libc.math cimport NAN
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from acl.neon.kernels.walk cimport (MOST_WALKED_AXES, Route, Run, Walk, data_at, is_consecutive, load_integer,
                                    own_size, own_stride, report)
from acl.neon.runtime.kernel cimport Task, round_up
from acl.neon.ukernels.table cimport FLOAT16, FLOAT32, INT32, INT64, Element, index

cdef extern from * nogil:
    void __builtin_prefetch(const void* address)

cdef enum:
    GROUP = 32  # elements that are tested at once, by a loop that the compiler turns into vectors
    AHEAD = 1024  # elements: the processor's own prefetching stops at the end of each page

cdef struct Entry:  # ordered by its key, and then by its position
    int64_t key, position

cdef struct Box:
    float top, left, bottom, right, area

cdef struct Boxes:
    float top[GROUP]
    float left[GROUP]
    float bottom[GROUP]
    float right[GROUP]
    float area[GROUP]


cdef inline bint exceeds(Entry first, Entry second) noexcept nogil:
    return (first.key > second.key) | ((first.key == second.key) & (first.position > second.position))


cdef void sink(Entry* heap, index count, index hole, Entry entry) noexcept nogil:
    """Puts `entry` at or below `hole`, in a heap with the greatest on top."""
    cdef index child = 2 * hole + 1
    while child < count:
        if child + 1 < count:
            child += exceeds(heap[child + 1], heap[child])
        if not exceeds(heap[child], entry):
            break
        heap[hole], hole, child = heap[child], child, 2 * child + 1
    heap[hole] = entry


cdef void make_heap(Entry* heap, index count) noexcept nogil:
    cdef index hole
    for hole in range(count // 2 - 1, -1, -1):
        sink(heap, count, hole, heap[hole])


cdef inline int64_t pop_position(Entry* heap, index count) noexcept nogil:
    cdef int64_t position = heap[0].position
    sink(heap, count - 1, 0, heap[count - 1])
    return position


cdef inline int64_t order_of(const char* data, Element element) noexcept nogil:
    """An integer that sorts as the element does, with NaN last. It is zero only for a zero."""
    if element != FLOAT32:
        return load_integer(data, element)
    cdef int32_t bits = (<const int32_t*>data)[0], magnitude = bits & INT32_MAX
    return INT32_MAX if magnitude > 0x7F800000 else -magnitude if bits < 0 else magnitude


cdef inline bint any_above(const float* group, float threshold) noexcept nogil:
    """NaN counts too."""
    cdef int i, below = 0
    __builtin_prefetch(group + AHEAD)
    __builtin_prefetch(group + AHEAD + GROUP // 2)
    for i in range(GROUP):
        below += group[i] <= threshold
    return below != GROUP


@cython.final
cdef class TopK(Walk):
    """Along the operands' own axis. A heap holds the best so far, with the worst of them on top."""

    cdef bint largest

    def __init__(self, values, positions, source, bint largest):
        self.take((values, positions, source), (1, 1, 1))
        if not values.element == source.element != FLOAT16 or positions.element != INT64:
            raise TypeError("the kernel does not take these element types")
        self.largest = largest

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        cdef index count = own_size(route, 0, 0), length = own_size(route, 2, 0)
        task.cycles, task.scratch_bytes = 2 * length + 100 * count, count * sizeof(Entry)
        return 0 < count <= length and own_size(route, 1, 0) == count

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef Entry* heap = <Entry*>run.worker.scratch
        cdef index place, i, found, count = own_size(run.route, 0, 0), stride = own_stride(run.route, 2, 0)
        for place in range(run.count):
            self.find_best(data_at(run, 2, place), own_size(run.route, 2, 0), stride, heap, count)
            for i in range(count - 1, -1, -1):
                found = pop_position(heap, i + 1)
                (<int64_t*>(data_at(run, 1, place) + i * own_stride(run.route, 1, 0)))[0] = found
                memcpy(data_at(run, 0, place) + i * own_stride(run.route, 0, 0),
                       data_at(run, 2, place) + found * stride, run.route.operands[0].itemsize)

    cdef void find_best(self, const char* line, index length, index stride, Entry* heap, index count) noexcept nogil:
        cdef Element element = self.views[2].element
        cdef bint skips = self.largest and element == FLOAT32 and stride == 4
        cdef const float* floats = <const float*>line
        cdef int64_t key, flip = -self.largest
        cdef index i, first = count
        for i in range(count):
            heap[i] = Entry(order_of(line + i * stride, element) ^ flip, i)
        make_heap(heap, count)
        while first < length:
            if not skips or first + GROUP > length or any_above(floats + first, floats[heap[0].position]):
                for i in range(first, min(first + GROUP, length)):
                    key = order_of(line + i * stride, element) ^ flip
                    if key < heap[0].key:
                        sink(heap, count, 0, Entry(key, i))
            first += GROUP


@cython.final
cdef class NonZero(Walk):
    """All axes are the operands' own. `coordinates` has a row for each axis of the source."""

    cdef bint zero_fill

    def __init__(self, coordinates, count, source, bint zero_fill):
        self.take((coordinates, count, source), (2, 0, source.rank))
        if not coordinates.element == count.element == INT64 or source.element == FLOAT16:
            raise TypeError("the kernel does not take these element types")
        self.zero_fill = zero_fill

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        return (own_size(route, 0, 0) == route.operands[2].rank <= MOST_WALKED_AXES
                and own_size(route, 0, 1) == route.operands[2].count and is_consecutive(route, 0, 1))

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef const Route* route = run.route
        cdef Element element = self.views[2].element
        cdef index last = self.views[2].rank - 1, size = route.operands[2].count, pitch = own_stride(route, 0, 0)
        if last < 0:
            (<int64_t*>run.data[1])[0] = order_of(run.data[2], element) != 0
            return
        cdef index length = own_size(route, 2, last), stride = own_stride(route, 2, last)
        cdef int64_t* columns = <int64_t*>(run.data[0] + last * pitch)
        cdef index[MOST_WALKED_AXES] position
        cdef index _, axis, i, before, found = 0
        cdef const char* line
        memset(position, 0, sizeof(position))
        for _ in range(size // length if size else 0):
            line, before = run.data[2], found
            for axis in range(last):
                line += position[axis] * own_stride(route, 2, axis)
            for i in range(length):  # with no branch: a zero's column is overwritten by the next
                columns[found] = i
                found += order_of(line + i * stride, element) != 0
            for axis in range(last):
                for i in range(before, found):
                    (<int64_t*>(run.data[0] + axis * pitch))[i] = position[axis]
            for axis in range(last - 1, -1, -1):
                position[axis] += 1
                if position[axis] < own_size(route, 2, axis):
                    break
                position[axis] = 0
        for axis in range(last + 1 if self.zero_fill else 0):
            memset(run.data[0] + axis * pitch + 8 * found, 0, 8 * (size - found))
        (<int64_t*>run.data[1])[0] = found


cdef index list_candidates(const float* scores, index count, float threshold, Entry* entries) noexcept nogil:
    cdef index i, first = 0, found = 0
    while first < count:
        if first + GROUP > count or any_above(scores + first, threshold):
            for i in range(first, min(first + GROUP, count)):
                entries[found].position = -i  # so that the first of equal scores is the greatest
                found += scores[i] > threshold
        first += GROUP
    for i in range(found):
        entries[i].key = order_of(<const char*>(scores - entries[i].position), FLOAT32)
    return found


cdef inline Box box_at(const float* numbers, bint centred) noexcept nogil:
    cdef float y = numbers[0], x = numbers[1], other_y = numbers[2], other_x = numbers[3], half = 0.5
    if centred:
        y, x, other_y, other_x = y - other_y * half, x - other_x * half, y + other_y * half, x + other_x * half
    cdef Box box = Box(min(y, other_y), min(x, other_x), max(y, other_y), max(x, other_x), NAN)
    if y == y and x == x and other_y == other_y and other_x == other_x:
        box.area = (box.bottom - box.top) * (box.right - box.left)
    return box


cdef inline bint overlaps_any(Box box, const Boxes* others, index count, float threshold) noexcept nogil:
    cdef float height, width, shared, zero = 0
    cdef int found = 0
    cdef index i
    for i in range(count):
        height = min(box.bottom, others.bottom[i]) - max(box.top, others.top[i])
        width = min(box.right, others.right[i]) - max(box.left, others.left[i])
        shared = height * width
        found += (height > zero) & (width > zero) & (shared / (box.area + others.area[i] - shared) > threshold)
    return found != 0


@cython.final
cdef class Suppress(Walk):
    """Sifts the boxes of each image and class. `kept` receives their number, and then their indices."""

    cdef bint centred

    def __init__(self, kept, boxes, scores, overlap, least_score, bint centred):
        self.take((kept, boxes, scores, overlap, least_score), (1, 2, 1, 0, 0))
        if kept.element != INT32 or {boxes.element, scores.element, overlap.element, least_score.element} != {FLOAT32}:
            raise TypeError("the kernel does not take these element types")
        self.centred = centred

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        cdef index count = own_size(route, 2, 0), most = own_size(route, 0, 0) - 1
        task.cycles = count
        task.scratch_bytes = count * sizeof(Entry) + round_up(most, GROUP) * sizeof(Box)
        return (most >= 0 and own_size(route, 1, 0) == count <= INT32_MAX and own_size(route, 1, 1) == 4
                and is_consecutive(route, 0, 0) and is_consecutive(route, 1, 1) and is_consecutive(route, 2, 0))

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef index place
        for place in range(run.count):
            self.sift(run, place)

    cdef void sift(self, const Run* run, index place) noexcept nogil:
        cdef float overlap = (<const float*>run.data[3])[0], least_score = (<const float*>run.data[4])[0]
        cdef int32_t* kept = <int32_t*>data_at(run, 0, place)
        cdef index count = own_size(run.route, 2, 0), found = 0, first, position, lane
        cdef Entry* heap = <Entry*>run.worker.scratch
        cdef Boxes* groups = <Boxes*>(heap + count)
        cdef Boxes* group
        cdef Box box
        count = list_candidates(<const float*>data_at(run, 2, place), count, least_score, heap)
        make_heap(heap, count)
        while count and found + 1 < own_size(run.route, 0, 0):
            position, count, first = -pop_position(heap, count), count - 1, 0
            box = box_at(<const float*>(data_at(run, 1, place) + position * own_stride(run.route, 1, 0)), self.centred)
            while first < found and not overlaps_any(box, &groups[first // GROUP], min(<index>GROUP, found - first),
                                                     overlap):
                first += GROUP
            if first >= found:
                group, lane = &groups[found // GROUP], found % GROUP
                group.top[lane], group.left[lane], group.area[lane] = box.top, box.left, box.area
                group.bottom[lane], group.right[lane] = box.bottom, box.right
                found += 1
                kept[found] = <int32_t>position
        kept[0] = <int32_t>found


@cython.final
cdef class ListKept(Walk):
    """Rows of (image, class, box) from what `Suppress` kept. It also checks the threshold of the overlap."""

    cdef bint zero_fill

    def __init__(self, rows, count, kept, overlap, bint zero_fill):
        self.take((rows, count, kept, overlap), (2, 0, 3, 0))
        if not rows.element == count.element == INT64 or kept.element != INT32 or overlap.element != FLOAT32:
            raise TypeError("the kernel does not take these element types")
        self.zero_fill = zero_fill

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        cdef index most = own_size(route, 2, 0) * own_size(route, 2, 1) * (own_size(route, 2, 2) - 1)
        return (own_size(route, 0, 0) == most and own_size(route, 0, 1) == 3 and is_consecutive(route, 0, 1)
                and (most <= 1 or own_stride(route, 0, 0) == 24) and is_consecutive(route, 2, 2))

    cdef void apply(self, const Run* run) noexcept nogil:
        cdef const Route* route = run.route
        cdef int64_t* row = <int64_t*>run.data[0]
        cdef const int32_t* kept
        cdef index image, category, i, found = 0
        if not 0 <= (<const float*>run.data[3])[0] <= 1:
            report(run.worker, (<const uint32_t*>run.data[3])[0])
        for image in range(own_size(route, 2, 0)):
            for category in range(own_size(route, 2, 1)):
                kept = <const int32_t*>(run.data[2] + image * own_stride(route, 2, 0)
                                        + category * own_stride(route, 2, 1))
                for i in range(kept[0]):
                    row[0], row[1], row[2] = image, category, kept[1 + i]
                    row += 3
                found += kept[0]
        if self.zero_fill:
            memset(row, 0, 24 * (own_size(route, 0, 0) - found))
        (<int64_t*>run.data[1])[0] = found

    def error(self, uint32_t fault):
        """The fault is the threshold's bits."""
        return ArgumentError(f"the IoU threshold must be between 0 and 1, not {(<const float*>&fault)[0]}")
