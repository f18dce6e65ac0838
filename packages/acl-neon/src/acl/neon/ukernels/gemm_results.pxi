# How the tile finishes its sums and stores them.


cdef inline void add_residual(const Gemm* g, Sums* sums, index row, int rows, int vectors, index count,
                              bint halves) noexcept nogil:
    cdef const char* residual = g.residual + row * g.residual_stride
    cdef vf term
    cdef int i, j
    for j in range(vectors):
        if count > j * LANES:
            for i in range(rows):
                term = fetch(residual + i * g.residual_stride + j * VECTOR_BYTES, count - j * LANES)
                sums.real[i][j] = vh_add(sums.real[i][j], term) if halves else vf_add(sums.real[i][j], term)


cdef inline void subtract_row_terms(const unsigned* terms, Sums* sums, int rows, int vectors) noexcept nogil:
    """A residual of byte products is one word for each row."""
    cdef int i, j
    for i in range(rows):
        for j in range(vectors):
            sums.whole[i][j] = vi_add(sums.whole[i][j], vi_splat(0 - terms[i]))


cdef inline void store_floats(const Gemm* g, Sums* sums, index row, int rows, int vectors, index last,
                              bint halves) noexcept nogil:
    cdef char* out = g.out.data + row * g.out.stride
    cdef index stride = g.out.stride
    cdef vf results[MOST_ROWS * MOST_VECTORS]
    cdef int i, j
    for i in range(rows):
        for j in range(vectors):
            results[i * vectors + j] = sums.real[i][j]
    clamp_lanes(results, rows * vectors, &g.clamp, halves)
    for i in range(rows):
        for j in range(vectors):
            put(out + j * VECTOR_BYTES, results[i * vectors + j], last if j == vectors - 1 else LANES)
        out += stride


cdef inline void store_centred(const Gemm* g, Sums* sums, index row, int rows, int vectors, index last) noexcept nogil:
    cdef char* out = g.out.data + row * g.out.stride
    cdef index stride = g.out.stride
    cdef Clamp clamp = g.clamp
    cdef vf scales[MOST_VECTORS]
    cdef vi first, both
    cdef int i, j
    for j in range(vectors):
        scales[j] = vf_load(g.scales + j * LANES)
    for i in range(rows):
        for j in range(0, vectors, 2):
            first = requantized(sums.whole[i][j], scales[j], clamp)
            if j == vectors - 1:
                put_shorts(out + j * 2 * LANES, first, last)
                continue
            both = vi_narrow(first, requantized(sums.whole[i][j + 1], scales[j + 1], clamp))
            if j + 2 == vectors and last < LANES:
                vi_store_bytes(out + j * 2 * LANES, both, 2 * (LANES + last))
            else:
                vi_store(out + j * 2 * LANES, both)
        out += stride


cdef inline void store_short_rows(char* out, Sums* sums, vf* scales, int rows, int vectors,
                                  const ByteRange* held) noexcept nogil:
    """Rows that follow each other fill vectors of bytes together."""
    cdef vi totals[4]
    cdef int group, j
    for j in range(vectors, 4):
        scales[j] = scales[j - vectors]
    for group in range(rows * vectors // 4):
        for j in range(4):
            totals[j] = sums.whole[(4 * group + j) // vectors][j % vectors]
        vi_store(out + group * VECTOR_BYTES, requantized_bytes(totals, scales, 4, held))


cdef inline void store_bytes(const Gemm* g, Sums* sums, index row, int rows, int vectors, index last) noexcept nogil:
    cdef char* out = g.out.data + row * g.out.stride
    cdef index stride = g.out.stride
    cdef ByteRange held = g.held[0]
    cdef vf scales[MOST_VECTORS]
    cdef int i, j
    for j in range(vectors):
        scales[j] = vf_load(g.scales + j * LANES)
    if vectors <= 2 and rows * vectors % 4 == 0 and stride == vectors * LANES and last == LANES:
        store_short_rows(out, sums, scales, rows, vectors, &held)
        return
    for i in range(rows):
        put_bytes(out, requantized_bytes(sums.whole[i], scales, vectors, &held), (vectors - 1) * LANES + last)
        out += stride


cdef inline void store_sums(const Gemm* g, Sums* sums, index row, int rows, int vectors, index last) noexcept nogil:
    cdef char* out = g.out.data + row * g.out.stride
    cdef index stride = g.out.stride
    cdef int i, j
    for i in range(rows):
        for j in range(vectors - 1):
            vi_store(out + j * VECTOR_BYTES, sums.whole[i][j])
        if last < LANES:
            vi_store_bytes(out + (vectors - 1) * VECTOR_BYTES, sums.whole[i][vectors - 1], 4 * last)
        else:
            vi_store(out + (vectors - 1) * VECTOR_BYTES, sums.whole[i][vectors - 1])
        out += stride
