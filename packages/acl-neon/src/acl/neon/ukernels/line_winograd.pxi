# The transforms of Winograd F(4, 2) to F(4, 5) along one axis. The points are 0, then the pairs +-1, +-2 and, from
# seven points on, +-1/2, and last infinity if their number is even.


cdef inline void spread_line(const vf* d, vf* t, int points) noexcept nogil:
    """Each point's row is the polynomial that has all the other points as roots."""
    cdef vf even, odd
    cdef float root, square
    cdef int pair, pairs = (points - 1) // 2
    for pair in range(pairs):
        root = 1 if pair == 0 else 2 if pair == 1 else 0.5
        square = root * root
        if pairs == 2:
            even, odd = vf_fma(d[2], vf_splat(square - 5), d[4]), vf_fma(d[1], vf_splat(square - 5), d[3])
        else:
            even = vf_fma(d[2], vf_splat(1 / square), vf_fma(d[4], vf_splat(square - 5.25), d[6]))
            odd = vf_fma(d[1], vf_splat(1 / square), vf_fma(d[3], vf_splat(square - 5.25), d[5]))
        t[2 * pair + 1], t[2 * pair + 2] = vf_fma(odd, vf_splat(root), even), vf_fma(odd, vf_splat(-root), even)
    t[0] = vanishing_at_pairs(d, pairs)
    if points % 2 == 0:
        t[points - 1] = vanishing_at_pairs(d + 1, pairs)


cdef inline vf vanishing_at_pairs(const vf* d, int pairs) noexcept nogil:
    if pairs == 2:
        return vf_fma(d[0], vf_splat(4), vf_fma(d[2], vf_splat(-5), d[4]))
    return vf_fma(vf_sub(d[2], d[4]), vf_splat(5.25), vf_sub(d[6], d[0]))


cdef inline void gather_line(const vf* m, vf* y, int points) noexcept nogil:
    cdef vf total = vf_add(m[1], m[2]), difference = vf_sub(m[1], m[2])
    cdef float root
    cdef int pair
    y[0], y[1], y[2], y[3] = vf_add(m[0], total), difference, total, difference
    for pair in range(1, (points - 1) // 2):
        root = 2 if pair == 1 else 0.5
        total, difference = vf_add(m[2 * pair + 1], m[2 * pair + 2]), vf_sub(m[2 * pair + 1], m[2 * pair + 2])
        y[0], y[1] = vf_add(y[0], total), vf_fma(difference, vf_splat(root), y[1])
        y[2], y[3] = vf_fma(total, vf_splat(root * root), y[2]), vf_fma(difference, vf_splat(root * root * root), y[3])
    if points % 2 == 0:
        y[3] = vf_add(y[3], m[points - 1])


cdef inline void transform_line_input(const char** pixels, Block out, index channel, index count,
                                      int points) noexcept nogil:
    cdef vf line[8]
    cdef vf result[8]
    cdef int i
    for i in range(points):
        line[i] = vf_held(fetch(pixels[i] + 4 * channel, count))
    spread_line(line, result, points)
    for i in range(points):
        vf_store(out.data + 4 * channel + i * out.stride, result[i])


cdef inline void transform_line_output(const WinogradOutput* w, index channel, index count, index width,
                                       int points) noexcept nogil:
    cdef vf line[8]
    cdef vf result[4]
    cdef int i
    for i in range(points):
        line[i] = vf_held(vf_load(w.products + 4 * channel + i * w.point_stride))
    line[1] = vf_add(line[1], vf_load(w.bias + channel))  # this point counts once in every output
    gather_line(line, result, points)
    for i in range(4):
        if i < width:
            if w.residual != NULL:
                result[i] = vf_add(result[i], fetch(w.residual + i * w.residual_stride + 4 * channel, count))
            put(w.out.data + i * w.out.stride + 4 * channel, clamped(result[i], w.clamp), count)


cdef inline void transform_line_inputs(const char** pixels, Block out, int points) noexcept nogil:
    cdef index channel = 0
    while channel + LANES <= out.columns:
        transform_line_input(pixels, out, channel, LANES, points)
        channel += LANES
    if channel < out.columns:
        transform_line_input(pixels, out, channel, out.columns - channel, points)


cdef inline void transform_line_outputs(const WinogradOutput* w, int points) noexcept nogil:
    cdef index channel = 0
    while w.out.rows == 4 and channel + LANES <= w.out.columns:
        transform_line_output(w, channel, LANES, 4, points)
        channel += LANES
    while channel < w.out.columns:
        transform_line_output(w, channel, w.out.columns - channel, w.out.rows, points)
        channel += LANES
