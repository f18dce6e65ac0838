# The 3x3 depthwise kernel for centred images. It slides along a row, and interleaves each column of the input into
# int16 pairs once for all the outputs that use it.

cdef enum:
    WINDOW_VECTORS = 10  # of a block's weights


cdef inline vi weight_vector(const vi* held, const char* weights, int position) noexcept nogil:
    return held[position] if REGISTERS > 16 else vi_load(weights + position * VECTOR_BYTES)


cdef inline vi zipped(vi a, vi b, int half) noexcept nogil:
    return vi_zip_high(a, b) if half else vi_zip_low(a, b)


cdef inline void slide_block(const CentredDepthwise* d, index pixel, index block, int pixels,
                             int stride) noexcept nogil:
    cdef vi sums[3][2]  # of the pixels that have had one, two and all three columns
    cdef vi held[10]
    cdef vi x[3]
    cdef vi upper, lower, total, before = vi_splat(0)
    cdef int i, tap, half, column, columns = (pixels - 1) * stride + 3
    cdef index first = pixel * stride - d.padding, channel = min(2 * LANES * block, d.out.columns - 2 * LANES)
    cdef index at = first * d.pixel_stride + 2 * channel
    cdef const char* weights = d.weights + block * WINDOW_VECTORS * VECTOR_BYTES
    cdef const char* bias = d.bias + block * 2 * VECTOR_BYTES
    cdef const float* scales = d.scales + block * 2 * LANES
    cdef char* out = d.out.data + pixel * d.out.stride + 2 * channel
    for i in range(WINDOW_VECTORS):
        held[i] = vi_load(weights + i * VECTOR_BYTES)
    for column in range(columns):
        if column == 0 and first < 0 or column == columns - 1 and first + column >= d.width:
            for i in range(3):
                x[i] = vi_splat(0)
        else:
            for i in range(3):
                x[i] = vi_held(vi_load(d.rows[i] + at))
        at = opaque(at + d.pixel_stride)
        for half in range(2):
            upper = zipped(x[0], x[1], half)
            lower = zipped(before, x[2], half)
            for tap in range(2, -1, -1):
                if column >= tap and (column - tap) % stride == 0 and (column - tap) // stride < pixels:
                    total = sums[tap - 1][half] if tap else vi_load(bias + half * VECTOR_BYTES)
                    total = vi_dot2(total, weight_vector(held, weights, 2 * tap + half), upper)
                    if tap == 1:
                        total = vi_dot2(total, weight_vector(held, weights, 6 + half), lower)
                    elif tap == 2:
                        total = vi_dot_seconds(total, weight_vector(held, weights, 8 + half), lower)
                    sums[tap][half] = total
        before = x[2]
        if column >= 2 and (column - 2) % stride == 0:
            vi_store(out, vi_unzip(requantized(sums[2][0], vf_load(scales), d.clamp),
                                   requantized(sums[2][1], vf_load(scales + LANES), d.clamp)))
            out = <char*>opaque(<index>(out + d.out.stride))


cdef inline void slide_blocks(const CentredDepthwise* d, index pixel, int pixels, int stride) noexcept nogil:
    cdef index block = 0
    while 2 * LANES * block < d.out.columns:
        slide_block(d, pixel, block, pixels, stride)
        block = opaque(block + 1)


cdef inline void slide_centred_row(const CentredDepthwise* d, int stride) noexcept nogil:
    # As for floats, a last run that is too long is moved back, and computes some pixels again.
    cdef index pixel = 0, width = d.out.rows, remaining
    while pixel < width:
        remaining = width - pixel
        if remaining >= 8 and remaining % 7 != 0:
            slide_blocks(d, pixel, 8, stride)
            pixel += 8
        elif remaining > 4 and width >= 7:
            slide_blocks(d, min(pixel, width - 7), 7, stride)
            pixel += 7
        elif remaining > 1 and width >= 3:
            slide_blocks(d, min(pixel, width - 3), 3, stride)
            pixel += 3
        else:
            slide_blocks(d, pixel, 1, stride)
            pixel += 1


cdef void slide_pairs(const CentredDepthwise* call) noexcept nogil:
    cdef CentredDepthwise d = call[0]
    if d.stride == 1:
        slide_centred_row(&d, 1)
    else:
        slide_centred_row(&d, 2)
