# Pooling, reductions along an outer axis, and the weighted sums of resizing.

cdef enum:
    SUM_BLOCK = 128  # terms that are added up apart, which keeps a long float sum accurate


cdef inline void pool_vectors(const Pooling* p, index pixel, index channel, index count, int vectors, Arithmetic kind,
                              bint centred) noexcept nogil:
    cdef vf total[4]
    cdef vf part[4]
    cdef vi whole[4]
    cdef vf x, neutral = vf_splat(0 if kind == ADD else INFINITY if kind == MIN else -INFINITY)
    cdef const char* source
    cdef index row, start, _, size = 2 if centred else 4
    cdef char* out = p.out.data + pixel * p.out.stride + size * channel
    cdef int j
    for j in range(vectors):
        total[j] = neutral
        whole[j] = vi_splat(0)
    for row in range(p.row_count):
        source = p.rows[row] + (p.offset + pixel * p.step + size * channel)
        start = 0
        while start < p.count:
            for j in range(vectors):
                part[j] = neutral if kind == ADD else total[j]
            for _ in range(min(SUM_BLOCK, p.count - start) if kind == ADD else p.count):
                for j in range(vectors):
                    if centred and kind == ADD:
                        whole[j] = vi_add(whole[j], vi_load_shorts(source + j * 2 * LANES))
                    else:
                        x = (vf_from_ints(vi_load_shorts(source + j * 2 * LANES)) if centred
                             else vf_held(fetch(source + j * VECTOR_BYTES, count)))
                        part[j] = combine(kind, x, part[j])
                source += p.stride
            for j in range(vectors):
                total[j] = vf_add(total[j], part[j]) if kind == ADD else part[j]
            start += SUM_BLOCK if kind == ADD else p.count
    for j in range(vectors):
        if not centred:
            put(out + j * VECTOR_BYTES, vf_mul(total[j], vf_splat(p.scale)) if kind == ADD else total[j], count)
        elif kind == ADD:
            put_shorts(out + j * 2 * LANES, requantized(whole[j], vf_splat(p.scale), p.clamp), count)
        else:
            put_shorts(out + j * 2 * LANES, vi_round(clamped(total[j], p.clamp)), count)


cdef inline void pool_block(Pooling p, Arithmetic kind, bint centred, int fixed_count) noexcept nogil:
    cdef index pixel, channel
    if fixed_count:
        p.count = fixed_count
    for pixel in range(p.out.rows):
        channel = 0
        while channel + 4 * LANES <= p.out.columns:
            pool_vectors(&p, pixel, channel, LANES, 4, kind, centred)
            channel += 4 * LANES
        if channel + 3 * LANES == p.out.columns:
            pool_vectors(&p, pixel, channel, LANES, 3, kind, centred)
            continue
        if channel + 2 * LANES <= p.out.columns:
            pool_vectors(&p, pixel, channel, LANES, 2, kind, centred)
            channel += 2 * LANES
        while channel < p.out.columns:
            pool_vectors(&p, pixel, channel, p.out.columns - channel, 1, kind, centred)
            channel += LANES


cdef void pool(const Pooling* p) noexcept nogil:
    cdef bint centred = p.element == CENTRED
    if HOLDS_BYTES and size_of(p.element) == 1:
        pool_bytes(p[0])
    elif centred and p.kind == SUM:
        pool_block(p[0], ADD, True, 0)
    elif centred and p.kind == MAXIMUM:
        pool_block(p[0], MAX, True, 0)
    elif centred:
        pool_block(p[0], MIN, True, 0)
    elif p.kind == SUM:
        pool_block(p[0], ADD, False, 0)
    elif p.kind == MAXIMUM and p.count == 3:
        pool_block(p[0], MAX, False, 3)
    elif p.kind == MAXIMUM and p.count == 2:
        pool_block(p[0], MAX, False, 2)
    elif p.kind == MAXIMUM:
        pool_block(p[0], MAX, False, 0)
    else:
        pool_block(p[0], MIN, False, 0)


cdef void blend(const char** runs, const char* weights, index taps, char* out, index count) noexcept nogil:
    cdef index i = 0, tap
    cdef vf total
    while i < count:
        total = vf_splat(0)
        for tap in range(taps):
            total = vf_fma(fetch(runs[tap] + 4 * i, count - i), vf_splat((<const float*>weights)[tap]), total)
        put(out + 4 * i, total, count - i)
        i += LANES


cdef void blend_centred(const char** runs, const char* weights, index taps, char* out, index count) noexcept nogil:
    cdef index i = 0, tap
    cdef vi total
    while i < count:
        total = vi_splat(0)
        for tap in range(taps):
            total = vi_add(total, vi_mul(vi_load_shorts(runs[tap] + 2 * i), vi_splat((<const int*>weights)[tap])))
        if count - i >= LANES:
            vi_store(out + 4 * i, total)
        else:
            vi_store_bytes(out + 4 * i, total, 4 * (count - i))
        i += LANES


cdef inline void round_blend(const char** runs, const int* weights, index taps, float scale, char* out,
                             index count) noexcept nogil:
    cdef index i = 0, tap
    cdef vi total
    while i < count:
        total = vi_splat(0)
        for tap in range(taps):
            total = vi_add(total, vi_mul(vi_load(runs[tap] + 4 * i), vi_splat(weights[tap])))
        put_shorts(out + 2 * i, vi_round(vf_mul(vf_from_ints(total), vf_splat(scale))), count - i)
        i += LANES


cdef void blend_and_round(const char** runs, const char* weights, index taps, float scale, char* out,
                          index count) noexcept nogil:
    cdef const char* two_runs[2]
    cdef int two_weights[2]
    if taps == 2:  # as copies, they stay in registers
        memcpy(two_runs, runs, sizeof(two_runs))
        memcpy(two_weights, weights, sizeof(two_weights))
        round_blend(two_runs, two_weights, 2, scale, out, count)
    else:
        round_blend(runs, <const int*>weights, taps, scale, out, count)
