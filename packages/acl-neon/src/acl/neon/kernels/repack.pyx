"""The loops of weight packing that take NumPy longest. Their sources are views of a file, and may be unaligned."""

from libc.string cimport memcpy, memset

cdef enum:
    RUN = 32  # words that are read of one filter before the next, whose lines often share a cache set with its own
    STRIP = 16  # filters that are transformed side by side


def interleave(const int[:, :, :, :, :] source, int[:, :, :, :, :] target):
    """From (groups, panels, filters, taps, words) to the first lanes of (groups, panels, taps, words, lanes)."""
    cdef Py_ssize_t filters = source.shape[2], taps = source.shape[3], words = source.shape[4]
    cdef Py_ssize_t group, panel, run, first, lane, tap
    if ((target.shape[0], target.shape[1], target.shape[2], target.shape[3])
            != (source.shape[0], source.shape[1], taps, words) or target.shape[4] < filters):
        raise ValueError("the panels do not fit their filters")
    with nogil:
        for group in range(source.shape[0]):
            for panel in range(source.shape[1]):
                for run in range((words + RUN - 1) // RUN):
                    first = run * RUN
                    for lane in range(filters):
                        for tap in range(taps):
                            copy_words(<const char*>&source[group, panel, lane, tap, first], source.strides[4],
                                       <char*>&target[group, panel, tap, first, lane], target.strides[3],
                                       min(<Py_ssize_t>RUN, words - first))


cdef inline void copy_words(const char* source, Py_ssize_t source_stride, char* target, Py_ssize_t target_stride,
                            Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t word
    for word in range(count):
        memcpy(target + word * target_stride, source + word * source_stride, 4)


def transform_filters(const float[:, :, :] source, const float[:, ::1] matrix, float[:, :, :] target):
    """From each g in (filters, 9, channels) to `matrix @ g @ matrix.T` in (points, channels, lanes)."""
    cdef Py_ssize_t filters = source.shape[0], side = matrix.shape[0]
    cdef Py_ssize_t channel, strip, first, count, tap, lane, y, x
    cdef float taps[9][STRIP]
    cdef float rows[3][STRIP]
    cdef float point[STRIP]
    if (source.shape[1] != 9 or matrix.shape[1] != 3 or target.shape[0] != side * side
            or target.shape[1] != source.shape[2] or target.shape[2] < filters or target.strides[2] != 4):
        raise ValueError("the transformed filters do not fit their place")
    memset(taps, 0, sizeof(taps))
    with nogil:
        for channel in range(source.shape[2]):
            for strip in range((filters + STRIP - 1) // STRIP):
                first = strip * STRIP
                count = min(<Py_ssize_t>STRIP, filters - first)
                for lane in range(count):
                    for tap in range(9):
                        memcpy(&taps[tap][lane], <const char*>&source[first + lane, tap, channel], 4)
                for y in range(side):
                    for x in range(3):
                        combine(rows[x], taps[x], taps[3 + x], taps[6 + x], &matrix[y, 0])
                    for x in range(side):
                        combine(point, rows[0], rows[1], rows[2], &matrix[x, 0])
                        if count == STRIP:  # with a constant size, the copy is a few moves
                            memcpy(&target[y * side + x, channel, first], point, sizeof(point))
                        else:
                            memcpy(&target[y * side + x, channel, first], point, 4 * count)


cdef inline void combine(float* result, const float* a, const float* b, const float* c,
                         const float* factors) noexcept nogil:
    cdef float first = factors[0], second = factors[1], third = factors[2]
    cdef int lane
    for lane in range(STRIP):
        result[lane] = first * a[lane] + second * b[lane] + third * c[lane]
