# The tile's entry points, and the kernel table that offers them.

cdef enum:
    HALF_SUM_WORDS = 128  # are added up apart, which keeps a long F16 sum accurate

cdef float NO_SUMS[MOST_VECTORS * LANES]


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
