# The register tile behind every convolution, dense layer and matrix product.

cdef enum:
    MOST_ROWS = 8
    MOST_VECTORS = 4
    HALF_SUM_WORDS = 128  # are added up apart, which keeps a long F16 sum accurate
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

cdef float NO_SUMS[MOST_VECTORS * LANES]


cdef inline void add_byte_products(vi* sums, const vi* weights, words left, int word, int vectors,
                                   bint doubled) noexcept nogil:
    """Step by step across the row, so that a core which runs in order does not wait for each product."""
    cdef vi products[MOST_VECTORS]
    cdef int j
    for j in range(vectors):
        products[j] = vi_first_products(weights[j], left, word)
    for j in range(vectors):
        if doubled:
            products[j] = vi_add_second_products(products[j], weights[j], left, word)
        else:
            sums[j] = vi_add_pairs(sums[j], products[j])
            products[j] = vi_second_products(weights[j], left, word)
    for j in range(vectors):
        sums[j] = vi_add_pairs(sums[j], products[j])


cdef inline void add_halves(Sums* sums, const words* left, int word, const char* weights, int rows,
                            int vectors) noexcept nogil:
    cdef vf column
    cdef int i, j
    for j in range(vectors):
        column = vf_load(weights + j * VECTOR_BYTES)
        for i in range(rows):
            sums.real[i][j] = vh_fma_first(sums.real[i][j], column, left[i], word)
    for j in range(vectors):
        column = vf_load(weights + (vectors + j) * VECTOR_BYTES)
        for i in range(rows):
            sums.real[i][j] = vh_fma_second(sums.real[i][j], column, left[i], word)


cdef inline void add_word(Sums* sums, const words* left, int word, const char* weights,
                          int rows, int vectors, Product product) noexcept nogil:
    cdef vf real[MOST_VECTORS]
    cdef vi whole[MOST_VECTORS]
    cdef int i, j
    if product == HALF_PAIRS:
        add_halves(sums, left, word, weights, rows, vectors)
        return
    for j in range(vectors):
        real[j] = vf_load(weights + j * VECTOR_BYTES)
        whole[j] = vi_load(weights + j * VECTOR_BYTES)
    for i in range(rows):
        if product == FLOATS and vectors == 3:
            vf_add_three_products(sums.real[i], real, left[i], word)
            continue
        if product >= SINGLE_BYTES:
            add_byte_products(sums.whole[i], whole, left[i], word, vectors, product == DOUBLED_BYTES)
            continue
        for j in range(vectors):
            if product == FLOATS and vectors > 1:
                sums.real[i][j] = vf_fma_word_in_order(sums.real[i][j], real[j], left[i], word)
            elif product == FLOATS:
                sums.real[i][j] = vf_fma_word(sums.real[i][j], real[j], left[i], word)
            elif product == BFLOAT_PAIRS:
                sums.real[i][j] = vf_dot2_word(sums.real[i][j], whole[j], left[i], word)
            elif product == SHORT_PAIRS:
                sums.whole[i][j] = vi_start_dot2_word(sums.whole[i][j], whole[j], left[i], word)
            else:
                sums.whole[i][j] = vi_dot4_word(sums.whole[i][j], whole[j], left[i], word)
    if product == SHORT_PAIRS:  # apart, so that a core which runs in order does not wait
        for i in range(rows):
            for j in range(vectors):
                sums.whole[i][j] = vi_finish_dot2_word(sums.whole[i][j], whole[j], left[i], word)


cdef inline void swap_corners(Sums* sums, int rows, int vectors) noexcept nogil:
    """Between the rows' own sums and those of BYTE_MATRICES, where a vector has two filters of two rows."""
    cdef vi upper, lower
    cdef int i, j
    for i in range(0, rows, 2):
        for j in range(vectors):
            upper, lower = sums.whole[i][j], sums.whole[i + 1][j]
            sums.whole[i][j], sums.whole[i + 1][j] = vi_zip_low(upper, lower), vi_zip_high(upper, lower)


cdef inline void add_matrices(Sums* sums, const char** starts, index k, const char* weights, int steps, int rows,
                              int vectors) noexcept nogil:
    """For one or two steps of two words. An odd last row is paired with itself."""
    cdef vi left[MOST_ROWS]
    cdef vi upper, lower
    cdef int i, j, step
    for i in range(0, rows, 2):
        upper, lower = vi_load(starts[i] + k), vi_load(starts[min(i + 1, rows - 1)] + k)
        left[i], left[i + 1] = vi_zip_low(upper, lower), vi_zip_high(upper, lower)
    for step in range(steps):
        for j in range(2 * vectors):
            upper = vi_load(weights + (2 * step * vectors + j) * VECTOR_BYTES)
            for i in range(0, rows, 2):
                sums.whole[i + j % 2][j // 2] = vi_add_matrices(sums.whole[i + j % 2][j // 2], left[i + step], upper)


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


cdef inline void store_bytes(const Gemm* g, Sums* sums, index row, int rows, int vectors, index last) noexcept nogil:
    cdef char* out = g.out.data + row * g.out.stride
    cdef index stride = g.out.stride
    cdef ByteRange held = g.held[0]
    cdef vf scales[MOST_VECTORS]
    cdef int i, j
    for j in range(vectors):
        scales[j] = vf_load(g.scales + j * LANES)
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


cdef void gemm_float_tiles(const Gemm* g, bint resumes) noexcept nogil:
    gemm(g, resumes, FLOATS)


cdef void gemm_floats(const Gemm* g) noexcept nogil:
    gemm_float_tiles(g, opaque(False))  # a plain constant would invite a second copy of every tile


cdef void resume_floats(const Gemm* g) noexcept nogil:
    gemm_float_tiles(g, opaque(True))


cdef void gemm_bfloat_tiles(const Gemm* g, bint resumes) noexcept nogil:
    if HAS_BFLOAT16:
        gemm(g, resumes, BFLOAT_PAIRS)


cdef void gemm_bfloats(const Gemm* g) noexcept nogil:
    gemm_bfloat_tiles(g, opaque(False))


cdef void resume_bfloats(const Gemm* g) noexcept nogil:
    gemm_bfloat_tiles(g, opaque(True))


cdef void gemm_half_tiles(const Gemm* g) noexcept nogil:
    if HAS_HALVES:
        gemm(g, False, HALF_PAIRS)


cdef void gemm_halves(const Gemm* whole) noexcept nogil:
    """Each slice of the sum starts from zero, and takes the results so far as its residual."""
    cdef index word_bytes = 2 * VECTOR_BYTES * ((whole.out.columns + LANES - 1) // LANES)
    cdef index segments = max(1, HALF_SUM_WORDS // whole.words), segment = 0, word = 0
    cdef Gemm g = whole[0]
    while segment < whole.segments:
        g.starts, g.summed_segments = whole.starts + segment, min(segments, whole.segments - segment)
        g.offset, g.words = whole.offset + 4 * word, min(<index>HALF_SUM_WORDS, whole.words - word)
        word += g.words
        if word == whole.words:
            segment, word = segment + segments, 0
        g.clamp = in_halves(whole.clamp if segment >= whole.segments else Clamp(-INFINITY, INFINITY))
        gemm_half_tiles(&g)
        g.weights += g.summed_segments * g.words * word_bytes
        g.bias, g.upcoming_bytes, g.cold = <const char*>NO_SUMS, 0, False
        g.residual, g.residual_stride, g.residual_columns = g.out.data, g.out.stride, g.out.columns


cdef void gemm_short_pairs(const Gemm* g) noexcept nogil:
    gemm(g, False, SHORT_PAIRS)


cdef void gemm_exact_sums(const Gemm* g) noexcept nogil:
    cdef Gemm unscaled = g[0]
    unscaled.scales = NULL
    (<void (*)(const Gemm*) noexcept nogil>opaque(<index>gemm_short_pairs))(&unscaled)  # shares its tiles


cdef void gemm_byte_quads(const Gemm* g) noexcept nogil:
    if BYTE_DOT_LOWEST <= 0:
        gemm(g, False, BYTE_QUADS)


cdef void gemm_byte_matrices(const Gemm* g) noexcept nogil:
    if HAS_BYTE_MATRICES:
        gemm(g, False, BYTE_MATRICES)


cdef void gemm_single_bytes(const Gemm* g) noexcept nogil:
    if HAS_BYTE_PRODUCTS:
        gemm(g, False, SINGLE_BYTES)


cdef void gemm_doubled_bytes(const Gemm* g) noexcept nogil:
    if HAS_BYTE_PRODUCTS:
        gemm(g, False, DOUBLED_BYTES)


cdef void list_gemms(Table* table) noexcept:
    """The kernel table. A layer takes the cheapest row that suits its types and holds its weights exactly."""
    cdef Element byte = INT8 if LOWEST_BYTE < 0 else UINT8
    cdef double pair_cycles = 0.25 if PAIRS_INTERLEAVED else 0.5
    cdef int[5] tile = [0, 0, 0, 0, 0]
    offer(table, FLOATS,
          GemmRow(FLOAT32, FLOAT32, FLOAT32, FLOAT32, WHOLE_WORDS, False, 0, 0.5, gemm_floats, resume_floats, tile,
                  False))
    offer(table, SHORT_PAIRS,
          GemmRow(CENTRED, CENTRED, CENTRED, CENTRED, table.pair_packer, True, 0, pair_cycles, gemm_short_pairs, NULL,
                  tile, False))
    if HAS_BFLOAT16:
        offer(table, BFLOAT_PAIRS,
              GemmRow(FLOAT32, BFLOAT16, BFLOAT16, FLOAT32, WHOLE_WORDS, False, 16, 0.25, gemm_bfloats, resume_bfloats,
                      tile, False))
    if HAS_HALVES:
        offer(table, HALF_PAIRS,
              GemmRow(HALF_PAIR, HALF_PAIR, HALF_PAIR, HALF_PAIR, WHOLE_WORDS, False, 0, 1, gemm_halves, NULL, tile,
                      False))
    if BYTE_DOT_LOWEST <= 0:
        offer(table, BYTE_QUADS,
              GemmRow(CENTRED, byte, INT8, CENTRED, WHOLE_WORDS, REGISTERS == 16, 16, 0.125, gemm_byte_quads, NULL,
                      tile, False))
    if HAS_BYTE_MATRICES:
        offer(table, BYTE_MATRICES,
              GemmRow(CENTRED, INT8, INT8, CENTRED, DOUBLE_WORDS, False, 32, 0.07, gemm_byte_matrices, NULL, tile,
                      False))
    if HAS_BYTE_PRODUCTS:
        offer(table, SINGLE_BYTES,
              GemmRow(CENTRED, INT8, INT8, CENTRED, SPLIT_PAIRS, False, 16, 0.49, gemm_single_bytes, NULL, tile, False))
        offer(table, DOUBLED_BYTES,
              GemmRow(CENTRED, INT8, INT8, CENTRED, SPLIT_PAIRS, False, 16, 0.42, gemm_doubled_bytes, NULL, tile, True))
    offer(table, SHORT_PAIRS,
          GemmRow(CENTRED, CENTRED, CENTRED, INT32, table.pair_packer, True, 0, pair_cycles, gemm_exact_sums, NULL,
                  tile, False))


cdef inline void offer(Table* table, Product product, GemmRow row) noexcept:
    cdef int vectors
    for vectors in range(1, MOST_VECTORS + 1):
        row.tile_rows[vectors] = tile_height(vectors, product)
    table.gemms[table.gemm_count] = row
    table.gemm_count += 1


cdef double spin_fma(index rounds) noexcept nogil:
    """Independent multiply-adds on registers alone: the peak that the tile is measured against."""
    cdef vf sums[24]
    cdef vf factor = vf_splat(<float>1 / rounds), other = vf_splat(rounds % 7 + 1), total = factor
    cdef int i, chains = TILE_VECTORS * TILE_ROWS(TILE_VECTORS)
    cdef index _
    for i in range(chains):
        sums[i] = vf_splat(i)
    for _ in range(rounds):
        for i in range(chains):
            sums[i] = vf_add_product(sums[i], factor, other)
    for i in range(chains):
        total = vf_add(total, sums[i])
    return 2.0 * rounds * chains * LANES if vf_lane(total, 0) > 0 else 0
