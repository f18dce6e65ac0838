# The input and output transforms of Winograd F(2x2, 3x3) and F(4x4, 3x3), at the points 0, +-1, +-2 and infinity.

include "line_winograd.pxi"


cdef inline vf plus(vf a, vf b, int times, Element element) noexcept nogil:
    """a + b * times. The lanes hold floats, or the bits of integers."""
    if element != FLOAT32:
        return vf_add_shorts(a, b, times) if element == CENTRED else vf_add_ints(a, b, times)
    return vf_add(a, b) if times == 1 else vf_sub(a, b) if times == -1 else vf_fma(b, vf_splat(times), a)


cdef inline void spread(const vf* d, vf* t, int size, Element e) noexcept nogil:
    cdef vf even, odd
    if size == 2:
        t[0] = vf_sub(d[0], d[2])
        t[1] = vf_add(d[1], d[2])
        t[2] = vf_sub(d[2], d[1])
        t[3] = vf_sub(d[3], d[1])
        return
    even = plus(d[4], d[2], -4, e)
    odd = plus(d[3], d[1], -4, e)
    t[1] = plus(even, odd, 1, e)
    t[2] = plus(even, odd, -1, e)
    even = plus(d[4], d[2], -1, e)
    odd = plus(d[3], d[1], -1, e)
    t[3] = plus(even, odd, 2, e)
    t[4] = plus(even, odd, -2, e)
    t[0] = plus(even, plus(d[2], d[0], -1, e), -4, e)
    t[5] = plus(plus(d[5], d[3], -1, e), odd, -4, e)


cdef inline void gather(const vf* m, vf* y, int size, Element e) noexcept nogil:
    cdef vf near_sum = plus(m[1], m[2], 1, e), near_difference = plus(m[1], m[2], -1, e), far_sum, far_difference
    if size == 2:
        y[0] = vf_add(m[0], near_sum)
        y[1] = vf_add(near_difference, m[3])
        return
    far_sum = plus(m[3], m[4], 1, e)
    far_difference = plus(m[3], m[4], -1, e)
    y[0] = plus(plus(m[0], near_sum, 1, e), far_sum, 1, e)
    y[1] = plus(near_difference, far_difference, 2, e)
    y[2] = plus(near_sum, far_sum, 4, e)
    y[3] = plus(plus(near_difference, far_difference, 8, e), m[5], 1 if e == FLOAT32 else 4, e)


cdef inline vi exact_sums(vf scaled) noexcept nogil:
    """From 576 times sums of 26 bits, which wrapped around: 576 is 64 * 9, and 9 has an inverse."""
    return vi_shift_right(vi_mul(vi_bits(scaled), vi_splat(0x38E38E39)), 6)


cdef inline void transform_input(const char** pixels, Block out, index channel, index count, int size,
                                 Element element) noexcept nogil:
    cdef vf half_done[6][6]
    cdef vf line[6]
    cdef vf result[6]
    cdef char* target = out.data + 4 * channel
    cdef int i, j, span = size + 2
    for i in range(span):
        for j in range(span):
            line[j] = vf_held(fetch(pixels[j * span + i] + 4 * channel, count))
        spread(line, result, size, element)
        for j in range(span):
            half_done[j][i] = result[j]
    for i in range(span):
        spread(half_done[i], result, size, element)
        for j in range(span):
            vf_store(target, result[j])
            target += out.stride


cdef inline void transform_output(const WinogradOutput* w, index channel, index count, index height, index width,
                                  int size, Element element) noexcept nogil:
    cdef vf half_done[4][6]
    cdef vf line[6]
    cdef vf result[4]
    cdef vf x
    cdef vi total
    cdef const char* source = w.products + 4 * channel
    cdef int i, j, span = size + 2
    for i in range(span):
        for j in range(span):
            line[j] = vf_held(vf_load(source + (j * span + i) * w.point_stride))
        if i == 1 and element == FLOAT32:  # this point counts once in every output
            line[1] = vf_add(line[1], vf_load(w.bias + channel))
        gather(line, result, size, element)
        for j in range(size):
            half_done[j][i] = result[j]
    for i in range(size):
        if i < height:
            gather(half_done[i], result, size, element)
            for j in range(size):
                if j < width and element == INT32:
                    total = vi_add(exact_sums(result[j]), vi_load(w.bias + channel))
                    put_shorts(w.out.data + i * w.row_stride + j * w.out.stride + 2 * channel,
                               requantized(total, vf_load(w.scales + channel), w.clamp), count)
                elif j < width:
                    x = result[j]
                    if w.residual != NULL:
                        source = w.residual + i * w.residual_row_stride + j * w.residual_stride
                        x = vf_add(x, fetch(source + 4 * channel, count))
                    put(w.out.data + i * w.row_stride + j * w.out.stride + 4 * channel, clamped(x, w.clamp), count)


cdef inline void transform_inputs(const char** pixels, Block out, int size, Element element) noexcept nogil:
    cdef index channel = 0
    while channel + LANES <= out.columns:
        transform_input(pixels, out, channel, LANES, size, element)
        channel += LANES
    if channel < out.columns:
        transform_input(pixels, out, channel, out.columns - channel, size, element)


cdef inline void transform_outputs(const WinogradOutput* w, int size, Element element) noexcept nogil:
    cdef index channel = 0
    if w.height == size and w.out.rows == size:
        while channel + LANES <= w.out.columns:
            transform_output(w, channel, LANES, size, size, size, element)
            channel += LANES
    while channel < w.out.columns:
        transform_output(w, channel, w.out.columns - channel, w.height, w.out.rows, size, element)
        channel += LANES


cdef void winograd_input(int points, const char** pixels, Block out) noexcept nogil:
    if points == 16:
        transform_inputs(pixels, out, 2, FLOAT32)
    elif points == 36:
        transform_inputs(pixels, out, 4, FLOAT32)
    elif points == 5:
        transform_line_inputs(pixels, out, 5)
    elif points == 6:
        transform_line_inputs(pixels, out, 6)
    elif points == 7:
        transform_line_inputs(pixels, out, 7)
    else:
        transform_line_inputs(pixels, out, 8)


cdef void winograd_centred_input(const char** pixels, Block out) noexcept nogil:
    transform_inputs(pixels, out, 4, CENTRED)


cdef void winograd_output(int points, const WinogradOutput* call) noexcept nogil:
    cdef WinogradOutput w = call[0]
    if w.scales != NULL:
        transform_outputs(&w, 4, INT32)
    elif points == 16:
        transform_outputs(&w, 2, FLOAT32)
    elif points == 36:
        transform_outputs(&w, 4, FLOAT32)
    elif points == 5:
        transform_line_outputs(&w, 5)
    elif points == 6:
        transform_line_outputs(&w, 6)
    elif points == 7:
        transform_line_outputs(&w, 7)
    else:
        transform_line_outputs(&w, 8)
