# Depthwise convolution: a general kernel over a list of taps, and one that slides along a row and reuses its loads.


cdef inline void depthwise_float_pixels(const Depthwise* d, index pixel, index channel, index count,
                                        int pixels) noexcept nogil:
    cdef vf sums[4]
    cdef vf weight
    cdef const char* source
    cdef index tap
    cdef int p
    for p in range(pixels):
        sums[p] = vf_load(d.bias + 4 * channel)
    for tap in range(d.tap_count):
        weight = vf_load(d.weights + tap * d.weight_stride + 4 * channel)
        source = d.taps[tap] + pixel * d.step + 4 * channel
        for p in range(pixels):
            sums[p] = vf_fma(fetch(source + p * d.step, count), weight, sums[p])
    for p in range(pixels):
        put(d.out.data + (pixel + p) * d.out.stride + 4 * channel, clamped(sums[p], d.clamp), count)


cdef inline void depthwise_float_run(const Depthwise* d, index pixel, int pixels) noexcept nogil:
    cdef index channel = 0
    while channel + LANES <= d.out.columns:
        depthwise_float_pixels(d, pixel, channel, LANES, pixels)
        channel += LANES
    if channel < d.out.columns:
        depthwise_float_pixels(d, pixel, channel, d.out.columns - channel, pixels)


cdef inline void depthwise_centred_run(const Depthwise* d, index pixel, index tap_count, int pixels) noexcept nogil:
    cdef vi low[4]
    cdef vi high[4]
    cdef vi first, second, low_weights, high_weights, result
    cdef const char* weights = d.weights
    cdef char* out
    cdef index channel = 0, pair, offset
    cdef int p
    while channel < d.out.columns:
        for p in range(pixels):
            low[p] = vi_load(d.bias + 4 * channel)
            high[p] = vi_load(d.bias + 4 * channel + VECTOR_BYTES)
        offset = pixel * d.step + 2 * channel
        for pair in range(tap_count // 2):
            low_weights = vi_load(weights)
            high_weights = vi_load(weights + VECTOR_BYTES)
            weights += 2 * VECTOR_BYTES
            for p in range(pixels):
                first = vi_held(vi_load(d.taps[2 * pair] + (offset + p * d.step)))
                second = vi_held(vi_load(d.taps[2 * pair + 1] + (offset + p * d.step)))
                low[p] = vi_dot2(low[p], low_weights, vi_zip_low(first, second))
                high[p] = vi_dot2(high[p], high_weights, vi_zip_high(first, second))
        for p in range(pixels):
            result = vi_unzip(requantized(low[p], vf_load(d.scales + channel), d.clamp),
                              requantized(high[p], vf_load(d.scales + channel + LANES), d.clamp))
            out = d.out.data + (pixel + p) * d.out.stride + 2 * channel
            if channel + 2 * LANES <= d.out.columns:
                vi_store(out, result)
            else:
                vi_store_bytes(out, result, 2 * (d.out.columns - channel))
        channel += 2 * LANES


cdef void depthwise_floats(const Depthwise* call) noexcept nogil:
    cdef Depthwise d = call[0]
    cdef index pixel = 0
    while pixel + 4 <= d.out.rows:
        depthwise_float_run(&d, pixel, 4)
        pixel += 4
    for pixel in range(pixel, d.out.rows):
        depthwise_float_run(&d, pixel, 1)


cdef void depthwise_centred(const Depthwise* call) noexcept nogil:
    cdef Depthwise d = call[0]
    cdef index pixel = 0
    while pixel + 4 <= d.out.rows:
        depthwise_centred_run(&d, pixel, d.tap_count, 4)
        pixel += 4
    for pixel in range(pixel, d.out.rows):
        depthwise_centred_run(&d, pixel, d.tap_count, 1)


cdef inline void slide(const SlidingDepthwise* d, index pixel, int pixels, int kernel, int stride,
                       bint halves) noexcept nogil:
    cdef vf sums[8]
    cdef vf weights[7]
    cdef vf x
    cdef const char* source
    cdef const char* row_weights
    cdef char* out
    cdef int p, tap, column, columns = (pixels - 1) * stride + kernel
    cdef index first = pixel * stride - d.padding, channel = 0, row
    cdef index lowest = -first, end = d.width - first
    while channel < d.out.columns:
        channel = min(channel, d.out.columns - LANES)  # the last vector overlaps the one before
        for p in range(pixels):
            sums[p] = vf_load(d.bias + 4 * channel)
        row_weights = d.weights + 4 * channel
        for row in range(d.row_count):
            for tap in range(kernel):
                weights[tap] = vf_load(row_weights)
                row_weights += d.weight_stride
            source = d.rows[row] + (first * d.pixel_stride + 4 * channel)
            for column in range(columns):
                # Only the outer half kernels can lie in the padding.
                if (column >= kernel // 2 or column >= lowest) and (column < columns - kernel // 2 or column < end):
                    x = vf_held(vf_load(source))
                    for p in range(pixels):
                        tap = column - p * stride
                        if 0 <= tap < kernel:
                            sums[p] = (vh_add_product(sums[p], x, weights[tap]) if halves
                                       else vf_add_product(sums[p], x, weights[tap]))
                source += d.pixel_stride
        out = d.out.data + pixel * d.out.stride + 4 * channel
        clamp_lanes(sums, pixels, &d.clamp, halves)
        for p in range(pixels):
            vf_store(out, sums[p])
            out += d.out.stride
        channel += LANES


cdef inline void slide_row(const SlidingDepthwise* d, int kernel, int stride, bint halves) noexcept nogil:
    # A last block that is too long is moved back, and computes some pixels again.
    cdef index pixel = 0, width = d.out.rows, remaining
    while pixel < width:
        remaining = width - pixel
        if remaining >= 8 and remaining % 7 != 0:
            slide(d, pixel, 8, kernel, stride, halves)
            pixel += 8
        elif remaining > 4 and width >= 7:
            slide(d, min(pixel, width - 7), 7, kernel, stride, halves)
            pixel += 7
        elif remaining > 1 and width >= 4:
            slide(d, min(pixel, width - 4), 4, kernel, stride, halves)
            pixel += 4
        else:
            slide(d, pixel, 1, kernel, stride, halves)
            pixel += 1


cdef inline void slide_any_row(SlidingDepthwise d, bint halves) noexcept nogil:
    if d.kernel_width == 7:
        slide_row(&d, 7, 1, halves)
    elif d.kernel_width == 5 and d.stride == 1:
        slide_row(&d, 5, 1, halves)
    elif d.kernel_width == 5:
        slide_row(&d, 5, 2, halves)
    elif d.stride == 1:
        slide_row(&d, 3, 1, halves)
    else:
        slide_row(&d, 3, 2, halves)


cdef void sliding_depthwise(const SlidingDepthwise* call) noexcept nogil:
    slide_any_row(call[0], False)


cdef void slide_halves(const SlidingDepthwise* call) noexcept nogil:
    cdef SlidingDepthwise d = call[0]
    if HAS_HALVES:
        d.clamp = in_halves(d.clamp)
        slide_any_row(d, True)
