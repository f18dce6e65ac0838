# The input and output transforms of Winograd F(2x2, 3x3) and F(4x4, 3x3), at the points 0, +-1, +-2 and infinity.

include "line_winograd.pxi"


cdef inline void spread(const vf* d, vf* t, int size) noexcept nogil:
    cdef vf even, odd
    if size == 2:
        t[0] = vf_sub(d[0], d[2])
        t[1] = vf_add(d[1], d[2])
        t[2] = vf_sub(d[2], d[1])
        t[3] = vf_sub(d[3], d[1])
        return
    even = vf_fma(d[2], vf_splat(-4), d[4])
    odd = vf_fma(d[1], vf_splat(-4), d[3])
    t[1] = vf_add(even, odd)
    t[2] = vf_sub(even, odd)
    even = vf_sub(d[4], d[2])
    odd = vf_sub(d[3], d[1])
    t[3] = vf_fma(odd, vf_splat(2), even)
    t[4] = vf_fma(odd, vf_splat(-2), even)
    t[0] = vf_fma(vf_sub(d[2], d[0]), vf_splat(-4), even)
    t[5] = vf_fma(odd, vf_splat(-4), vf_sub(d[5], d[3]))


cdef inline void gather(const vf* m, vf* y, int size) noexcept nogil:
    cdef vf near_sum = vf_add(m[1], m[2]), near_difference = vf_sub(m[1], m[2]), far_sum, far_difference
    if size == 2:
        y[0] = vf_add(m[0], near_sum)
        y[1] = vf_add(near_difference, m[3])
        return
    far_sum = vf_add(m[3], m[4])
    far_difference = vf_sub(m[3], m[4])
    y[0] = vf_add(vf_add(m[0], near_sum), far_sum)
    y[1] = vf_fma(far_difference, vf_splat(2), near_difference)
    y[2] = vf_fma(far_sum, vf_splat(4), near_sum)
    y[3] = vf_add(vf_fma(far_difference, vf_splat(8), near_difference), m[5])


cdef inline void transform_input(const char** pixels, Block out, index channel, index count, int size) noexcept nogil:
    cdef vf half_done[6][6]
    cdef vf line[6]
    cdef vf result[6]
    cdef char* target = out.data + 4 * channel
    cdef int i, j, span = size + 2
    for i in range(span):
        for j in range(span):
            line[j] = vf_held(fetch(pixels[j * span + i] + 4 * channel, count))
        spread(line, result, size)
        for j in range(span):
            half_done[j][i] = result[j]
    for i in range(span):
        spread(half_done[i], result, size)
        for j in range(span):
            vf_store(target, result[j])
            target += out.stride


cdef inline void transform_output(const WinogradOutput* w, index channel, index count, index height, index width,
                                  int size) noexcept nogil:
    cdef vf half_done[4][6]
    cdef vf line[6]
    cdef vf result[4]
    cdef vf x
    cdef const char* source = w.products + 4 * channel
    cdef int i, j, span = size + 2
    for i in range(span):
        for j in range(span):
            line[j] = vf_held(vf_load(source + (j * span + i) * w.point_stride))
        if i == 1:  # this point counts once in every output
            line[1] = vf_add(line[1], vf_load(w.bias + channel))
        gather(line, result, size)
        for j in range(size):
            half_done[j][i] = result[j]
    for i in range(size):
        if i < height:
            gather(half_done[i], result, size)
            for j in range(size):
                if j < width:
                    x = result[j]
                    if w.residual != NULL:
                        source = w.residual + i * w.residual_row_stride + j * w.residual_stride
                        x = vf_add(x, fetch(source + 4 * channel, count))
                    put(w.out.data + i * w.row_stride + j * w.out.stride + 4 * channel, clamped(x, w.clamp), count)


cdef inline void transform_inputs(const char** pixels, Block out, int size) noexcept nogil:
    cdef index channel = 0
    while channel + LANES <= out.columns:
        transform_input(pixels, out, channel, LANES, size)
        channel += LANES
    if channel < out.columns:
        transform_input(pixels, out, channel, out.columns - channel, size)


cdef inline void transform_outputs(const WinogradOutput* w, int size) noexcept nogil:
    cdef index channel = 0
    if w.height == size and w.out.rows == size:
        while channel + LANES <= w.out.columns:
            transform_output(w, channel, LANES, size, size, size)
            channel += LANES
    while channel < w.out.columns:
        transform_output(w, channel, w.out.columns - channel, w.height, w.out.rows, size)
        channel += LANES


cdef void winograd_input(int points, const char** pixels, Block out) noexcept nogil:
    if points == 16:
        transform_inputs(pixels, out, 2)
    elif points == 36:
        transform_inputs(pixels, out, 4)
    elif points == 5:
        transform_line_inputs(pixels, out, 5)
    elif points == 6:
        transform_line_inputs(pixels, out, 6)
    elif points == 7:
        transform_line_inputs(pixels, out, 7)
    else:
        transform_line_inputs(pixels, out, 8)


cdef void winograd_output(int points, const WinogradOutput* call) noexcept nogil:
    cdef WinogradOutput w = call[0]
    if points == 16:
        transform_outputs(&w, 2)
    elif points == 36:
        transform_outputs(&w, 4)
    elif points == 5:
        transform_line_outputs(&w, 5)
    elif points == 6:
        transform_line_outputs(&w, 6)
    elif points == 7:
        transform_line_outputs(&w, 7)
    else:
        transform_line_outputs(&w, 8)
