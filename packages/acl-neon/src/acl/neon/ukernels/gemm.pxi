# The register tile behind every convolution, dense layer and matrix product.

cdef enum:
    MOST_ROWS = 8
    MOST_VECTORS = 4
    NEAR_BYTES = 512  # how far ahead a wide tile fetches its weights into the first-level cache

cdef enum Product:  # what a 32-bit word of the operands holds
    FLOATS
    HALF_PAIRS  # the only one whose sums are pairs too, so a word meets two vectors of weights for each of sums
    BFLOAT_PAIRS
    SHORT_PAIRS
    BYTE_QUADS
    BYTE_MATRICES  # four bytes too, of which two words of two rows meet two words of two filters
    SINGLE_BYTES  # four bytes too, but without a dot product: each product is an int16
    DOUBLED_BYTES  # the same with two products in each int16, which cannot overflow unless a weight is -128

cdef struct Sums:  # a specialisation uses one of the two, and the compiler drops the other
    vf real[MOST_ROWS][MOST_VECTORS]
    vi whole[MOST_ROWS][MOST_VECTORS]

include "gemm_products.pxi"
include "gemm_results.pxi"


cdef inline void prefetch_row(const char* start, int vectors) noexcept nogil:
    cdef int line
    for line in range((vectors * VECTOR_BYTES + 63) // 64):
        prefetch_near(start + 64 * line + 32)


cdef inline void prefetch_rows(const char* start, index stride, index row, int rows, int vectors) noexcept nogil:
    cdef int _
    start += opaque(row) * stride
    for _ in range(rows):
        prefetch_row(start, vectors)
        start = <const char*>opaque(<index>(start + stride))


cdef inline bint is_wide(int vectors) noexcept nogil:
    """Whether a tile reads weights faster than the processor fetches them from the second-level cache unasked."""
    return vectors * VECTOR_BYTES > 128


cdef inline int prefetch_count(int vectors) noexcept nogil:
    """Of upcoming bytes, for every four words."""
    return 4 if is_wide(vectors) else 2


cdef inline const char* gemm_tile(const Gemm* g, bint resumes, index row, const char* upcoming, index prefetch_step,
                                  int rows, int vectors, Product product) noexcept nogil:
    cdef Sums sums
    cdef const char* starts[MOST_ROWS]
    cdef words left[MOST_ROWS]
    cdef const char* weights = g.weights
    cdef const char** table = g.starts
    cdef const char** entry
    cdef const char* line
    cdef index segment, k, end
    cdef index last = g.out.columns - (vectors - 1) * LANES
    cdef bint halves = product == HALF_PAIRS
    # Only the tallest tile has code of its own for a whole last vector: the others are rare, and slow to compile.
    cdef bint is_whole = rows == tile_height(vectors, product) and last == LANES
    cdef int i, j, word, word_bytes = (1 + halves) * vectors * VECTOR_BYTES
    for i in range(rows + rows % 2 if product == BYTE_MATRICES else rows):
        for j in range(vectors):
            sums.real[i][j] = vf_load(g.bias + j * VECTOR_BYTES)
            sums.whole[i][j] = vi_load(g.bias + j * VECTOR_BYTES)
    if product == BYTE_MATRICES:
        swap_corners(&sums, rows, vectors)
    # Addresses that only one branch needs are opaque, or the compiler works them all out for every tile.
    if resumes:
        line = <const char*>opaque(<index>(g.bias + row * vectors * VECTOR_BYTES))
        for i in range(rows):
            for j in range(vectors):
                sums.real[i][j] = vf_load(line + (i * vectors + j) * VECTOR_BYTES)
    if g.cold:
        prefetch_rows(g.out.data, g.out.stride, row + rows, rows, vectors)
        if g.residual_columns > 0:
            prefetch_rows(g.residual, g.residual_stride, row + rows, rows, vectors)
    starts[0] = table[0] + row * g.stride
    for i in range(1, rows):
        starts[i] = <const char*>opaque(<index>(starts[i - 1] + g.stride))
    for segment in range(g.summed_segments if halves else g.segments):
        k = g.offset
        if g.indirect:
            entry = table + opaque(row) * g.segments + segment
            for i in range(rows):
                starts[i] = entry[0]
                entry = <const char**>opaque(<index>(entry + g.segments))
        else:
            k += table[segment] - table[0]
        end = k + 4 * (g.words & ~3)
        while k != end:
            for i in range(rows):
                left[i] = words_load(starts[i] + k)
            for word in range(4):
                if word * prefetch_count(vectors) % 8 == 0:
                    prefetch(upcoming)
                    prefetch(upcoming + prefetch_step)
                    upcoming = <const char*>opaque(<index>(upcoming + 2 * prefetch_step))
                if is_wide(vectors):
                    prefetch_row(weights + word * word_bytes + NEAR_BYTES, vectors)
                if product != BYTE_MATRICES:
                    add_word(&sums, left, word, weights + word * word_bytes, rows, vectors, product)
            if product == BYTE_MATRICES:
                add_matrices(&sums, starts, k, weights, 2, rows, vectors)
            weights = <const char*>opaque(<index>(weights + 4 * word_bytes))
            k = opaque(k + 16)
        end += 4 * (g.words & 3)
        if product == BYTE_MATRICES and k != end:
            add_matrices(&sums, starts, k, weights, 1, rows, vectors)
            weights += 2 * word_bytes
        while product != BYTE_MATRICES and k != end:
            for i in range(rows):
                left[i] = words_load_one(starts[i] + k)
            add_word(&sums, left, 0, weights, rows, vectors, product)
            weights = <const char*>opaque(<index>(weights + word_bytes))
            k = opaque(k + 4)
    if product == BYTE_MATRICES:
        swap_corners(&sums, rows, vectors)
    if product >= BYTE_QUADS and g.residual_columns > 0:
        subtract_row_terms(<const unsigned*>g.residual + opaque(row), &sums, rows, vectors)
    if product <= BFLOAT_PAIRS:
        if is_whole and g.residual_columns >= vectors * LANES:
            add_residual(g, &sums, row, rows, vectors, vectors * LANES, halves)
        elif g.residual_columns > 0:
            add_residual(g, &sums, row, rows, vectors, g.residual_columns, halves)
        if is_whole:
            store_floats(g, &sums, row, rows, vectors, LANES, halves)
        else:
            store_floats(g, &sums, row, rows, vectors, last, halves)
    elif g.scales == NULL:
        store_sums(g, &sums, row, rows, vectors, last)
    elif HOLDS_BYTES and g.held != NULL and is_whole:
        store_bytes(g, &sums, row, rows, vectors, LANES)
    elif HOLDS_BYTES and g.held != NULL:
        store_bytes(g, &sums, row, rows, vectors, last)
    elif is_whole:
        store_centred(g, &sums, row, rows, vectors, LANES)
    else:
        store_centred(g, &sums, row, rows, vectors, last)
    return upcoming


cdef inline int tile_height(int vectors, Product product) noexcept nogil:
    if vectors > TILE_VECTORS:
        return 0
    if product == BYTE_MATRICES:
        return TILE_ROWS(vectors) & ~1
    if product == HALF_PAIRS:  # whose words need registers from the lower half
        return min(TILE_ROWS(vectors), 6)
    return TILE_ROWS(vectors) - (product >= SINGLE_BYTES and vectors > 1)  # which need registers for their products


cdef inline void gemm_panel(const Gemm* g, bint resumes, int vectors, Product product) noexcept nogil:
    cdef int tallest = tile_height(vectors, product)
    cdef index row = 0, remaining = g.out.rows, height, step = 0
    cdef const char* upcoming = g.upcoming
    if g.upcoming_bytes and g.words >= 4:
        # Spread the prefetches evenly over all the tiles. Where they skip lines, the processor's own fill the gaps.
        step = prefetch_count(vectors) * (g.words // 4) * g.segments * ((remaining - 1) // tallest + 1)
        step = min(256, (g.upcoming_bytes + step - 1) // step)
    while remaining == tallest or remaining >= tallest + 3:
        upcoming = gemm_tile(g, resumes, row, upcoming, step, tallest, vectors, product)
        row += tallest
        remaining -= tallest
    while remaining > 0:
        # A tile of one or two rows waits on its own sums, so the last rows are shared between two tiles.
        height = min(5, remaining if remaining < tallest and remaining <= 5 else (remaining + 1) // 2)
        if height == 5 and tallest > 5:
            upcoming = gemm_tile(g, resumes, row, upcoming, step, 5, vectors, product)
        elif height == 4 and tallest > 4:
            upcoming = gemm_tile(g, resumes, row, upcoming, step, 4, vectors, product)
        elif height == 3:
            upcoming = gemm_tile(g, resumes, row, upcoming, step, 3, vectors, product)
        elif height == 2:
            upcoming = gemm_tile(g, resumes, row, upcoming, step, 2, vectors, product)
        else:
            height = 1
            upcoming = gemm_tile(g, resumes, row, upcoming, step, 1, vectors, product)
        row += height
        remaining -= height


cdef inline void gemm(const Gemm* g, bint resumes, Product product) noexcept nogil:
    if TILE_VECTORS >= 4 and g.out.columns > 3 * LANES:
        gemm_panel(g, resumes, 4, product)
    elif TILE_VECTORS >= 3 and g.out.columns > 2 * LANES:
        gemm_panel(g, resumes, 3, product)
    elif g.out.columns > LANES:
        gemm_panel(g, resumes, 2, product)
    else:
        gemm_panel(g, resumes, 1, product)
