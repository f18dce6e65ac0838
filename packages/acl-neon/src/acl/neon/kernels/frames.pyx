"""Turns a camera's frame into a network's input, row by row. The compiler vectorizes all but the gathering.

For each pixel, two words are gathered from the row above it and two from the row below. They start with its left and
its right neighbour there. From NV12, the first starts with both neighbours' Y and the second is two pairs of U and V.
"""

cimport cython
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from acl.neon.runtime.image cimport Strided, View, bind_view, view_of
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, round_up, tiles_for
from acl.neon.ukernels.table cimport FLOAT32, INT8, UINT8, index

cdef extern from *:
    """
    #define BYTE_SHIFT(position) (8 * (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? (position) : 3 - (position)))
    #if defined(__x86_64__)
    static void acl_frame_row_avx2(void const *, Py_ssize_t, char *) __attribute__((target("avx2"), flatten));
    #endif
    """
    int BYTE_SHIFT(int position) noexcept nogil

cdef enum:  # the columns of the table of channels, after a weight for each stored number
    ADDED = 3
    SCALE = 4
    OFFSET = 5
    CHANNEL_COLUMNS = 6

cdef enum:
    SCRATCH_LINES = 8  # of words: two for each row of neighbours, three of their blends, and one of a channel's values

cdef struct Sampling:  # along one axis
    index extent, start, count
    const int32_t* places
    const float* shares

cdef struct Work:
    Strided source, target
    Sampling rows, columns, seconds
    bint is_nv12
    const float* channels
    float fill
    index band, line

ctypedef fused stored:
    float
    uint8_t
    int8_t


cdef inline void gather(uint32_t* upper, uint32_t* lower, const uint8_t* above, const uint8_t* below,
                        const int32_t* offsets, index count, index row_bytes) noexcept nogil:
    """Copies a word from each offset of two rows, or as much of one as the rows have left."""
    cdef index x, offset
    while count > 0 and offsets[count - 1] + 4 > row_bytes:
        count -= 1
        offset = offsets[count]
        memcpy(upper + count, above + offset, row_bytes - offset)
        memcpy(lower + count, below + offset, row_bytes - offset)
    for x in range(count):
        offset = offsets[x]
        memcpy(upper + x, above + offset, 4)
        memcpy(lower + x, below + offset, 4)


cdef inline float between(const uint32_t* words, index line, int left, int right, float share) noexcept nogil:
    """From one to another of the eight bytes in a word and in the same place of the next line."""
    cdef int32_t start = words[left // 4 * line] >> BYTE_SHIFT(left % 4) & 255
    cdef int32_t end = words[right // 4 * line] >> BYTE_SHIFT(right % 4) & 255
    return <float>start + <float>(end - start) * share


cdef inline void blend(float* blends, const uint32_t* words, index line, int left, int right, const float* across,
                       float down, index count) noexcept nogil:
    cdef index x
    cdef float top, bottom
    for x in range(count):
        top = between(words + x, line, left, right, across[x])
        bottom = between(words + 2 * line + x, line, left, right, across[x])
        blends[x] = top + (bottom - top) * down


cdef inline void sample_row(const Work* work, index y, uint32_t* words, float* blends) noexcept nogil:
    cdef const uint8_t* frame = <const uint8_t*>(work.source.address[0] + work.source.offset)
    cdef index line = work.line, stride = work.source.strides[0], count = work.columns.count
    cdef index above = work.rows.places[y], below = min(above + 1, work.rows.extent - 1), size = work.source.shape[1]
    cdef const float* across = work.columns.shares
    cdef float down = work.rows.shares[y]
    gather(words, words + 2 * line, frame + above * stride, frame + below * stride, work.columns.places, count, size)
    if work.is_nv12:
        above, below = work.rows.extent + above // 2, work.rows.extent + below // 2
    gather(words + line, words + 3 * line, frame + above * stride, frame + below * stride, work.seconds.places, count,
           size)
    if work.is_nv12:
        blend(blends, words, line, 0, 1, across, down, count)
        blend(blends + line, words, line, 4, 6, work.seconds.shares, down, count)
        blend(blends + 2 * line, words, line, 5, 7, work.seconds.shares, down, count)
    else:
        blend(blends, words, line, 0, 4, across, down, count)
        blend(blends + line, words, line, 1, 5, across, down, count)
        blend(blends + 2 * line, words, line, 2, 6, across, down, count)


cdef inline float clamped(float value, float low, float high) noexcept nogil:
    value = value if value > low else low
    return value if value < high else high


cdef inline void normalize(float* values, const float* blends, index line, const float* channel,
                           index count) noexcept nogil:
    cdef float a = channel[0], b = channel[1], c = channel[2], added = channel[ADDED]
    cdef float level, scale = channel[SCALE], offset = channel[OFFSET]
    cdef index x, position
    for position in range(3):
        if channel[position] == 1 and (a != 0) + (b != 0) + (c != 0) == 1 and added == 0:
            for x in range(count):
                values[x] = blends[position * line + x] * scale + offset
            return
    for x in range(count):
        level = a * blends[x] + b * blends[line + x] + c * blends[2 * line + x] + added
        values[x] = clamped(level, 0, 255) * scale + offset


cdef inline void round_into(float* values, index count, float low, float high) noexcept nogil:
    cdef float shift = 12582912  # at 1.5 * 2**23 a float has no fraction, so adding it rounds halves to even
    cdef index x
    for x in range(count):
        values[x] = clamped(values[x] + shift - shift, low, high)


cdef inline void store(stored* target, index stride, const float* values, index count) noexcept nogil:
    cdef index x
    for x in range(count):
        target[x * stride] = <stored>values[x]


cdef inline void write_row(const Work* work, index channel, index y, float* blends, index shown) noexcept nogil:
    cdef const Strided* target = &work.target
    cdef const float* numbers = work.channels + channel * CHANNEL_COLUMNS
    cdef char* row = target.address[0] + target.offset + channel * target.strides[0] + y * target.strides[1]
    cdef index x, left = work.columns.start, width = target.shape[2], stride = target.strides[2] // target.itemsize
    cdef bint is_direct = target.element == FLOAT32 and stride == 1
    cdef float* values = <float*>row if is_direct else blends + 3 * work.line
    cdef float border = work.fill * numbers[SCALE] + numbers[OFFSET]
    for x in range(left):
        values[x] = border
    normalize(values + left, blends, work.line, numbers, shown)
    for x in range(left + shown, width):
        values[x] = border
    if target.element == UINT8:
        round_into(values, width, 0, 255)
        store(<uint8_t*>row, stride, values, width)
    elif target.element == INT8:
        round_into(values, width, -128, 127)
        store(<int8_t*>row, stride, values, width)
    elif not is_direct:
        store(<float*>row, stride, values, width)


cdef inline void make_row(const void* state, index y, char* scratch) noexcept nogil:
    cdef const Work* work = <const Work*>state
    cdef float* blends = <float*>scratch + 4 * work.line
    cdef bint is_shown = 0 <= y - work.rows.start < work.rows.count
    cdef index channel
    if is_shown:
        sample_row(work, y - work.rows.start, <uint32_t*>scratch, blends)
    for channel in range(work.target.shape[0]):
        write_row(work, channel, y, blends, work.columns.count * is_shown)


cdef void make_row_avx2 "acl_frame_row_avx2"(const void* state, Py_ssize_t y, char* scratch) noexcept nogil:
    """The same loops in wider vectors, as the declaration above asks."""
    make_row(state, y, scratch)


cdef Sampling sampling_of(index extent, index start, const int32_t[::1] places, const float[::1] shares) except *:
    cdef index i, count = places.shape[0]
    if start < 0 or count == 0 or shares.shape[0] != count:
        raise ValueError("the places and their shares do not fit")
    for i in range(count):
        if not (places[i - 1] if i else 0) <= places[i] < extent:
            raise ValueError("the places do not rise within the frame")
    return Sampling(extent, start, count, &places[0], &shares[0])


@cython.final
cdef class SampleFrame(Kernel):
    """`source` is rows of bytes, and `target` is (channels, rows, columns) at any strides.

    `rows` is the picture's height, the first shown row, the picture's row at or above each shown one, and the share of
    the row below that. `columns` is the same in bytes for the first words, and `seconds` for the second ones.
    """

    cdef View source, target
    cdef Work work
    cdef tuple tables
    cdef index channel_count
    cdef bint has_avx2

    def __init__(self, target, source, rows, columns, seconds, bint is_nv12, const float[:, ::1] channels,
                 float fill, bint has_avx2):
        self.source, self.target, self.has_avx2 = view_of(source), view_of(target), has_avx2
        if self.source.element != UINT8 or self.target.element not in (FLOAT32, UINT8, INT8):
            raise TypeError("the kernel does not take these element types")
        if self.source.rank != 2 or self.target.rank != 3 or channels.shape[1] != CHANNEL_COLUMNS:
            raise ValueError("the operands do not suit the kernel")
        self.tables, self.state_bytes = (rows, columns, seconds, channels), sizeof(Work)
        self.work.rows = sampling_of(rows[0], rows[1], rows[2], rows[3])
        self.work.columns = sampling_of(columns[0], columns[1], columns[2], columns[3])
        self.work.seconds, self.work.is_nv12 = sampling_of(seconds[0], seconds[1], seconds[2], seconds[3]), is_nv12
        self.work.channels, self.channel_count, self.work.fill = &channels[0, 0], channels.shape[0], fill

    cdef bint bind(self, const Setting* setting, Task* task) noexcept nogil:
        cdef Work* work = <Work*>task.state
        work[0] = self.work
        if not (bind_view(self.source, setting, &work.source) and bind_view(self.target, setting, &work.target)
                and work.source.shape[0] == work.rows.extent + ceil_div(work.rows.extent, 2) * work.is_nv12
                and work.source.shape[1] == work.columns.extent == work.seconds.extent and work.source.strides[1] == 1
                and work.columns.count == work.seconds.count and work.target.shape[0] == self.channel_count
                and work.target.shape[1] >= work.rows.start + work.rows.count
                and work.target.shape[2] >= work.columns.start + work.columns.count):
            return False
        task.cycles = 2.0 * work.target.count
        work.band = ceil_div(work.target.shape[1], tiles_for(setting, task.cycles))
        work.line = round_up(work.target.shape[2], 32) + 16  # so that the lines do not share cache sets
        task.tiles, task.scratch_bytes = ceil_div(work.target.shape[1], work.band), SCRATCH_LINES * 4 * work.line
        return True

    cdef void run_tile(self, const void* state, index tile, Worker* worker) noexcept nogil:
        cdef const Work* work = <const Work*>state
        cdef index y
        for y in range(tile * work.band, min((tile + 1) * work.band, work.target.shape[1])):
            if self.has_avx2:
                make_row_avx2(state, y, worker.scratch)
            else:
                make_row(state, y, worker.scratch)
