# How the tile adds one word of its operands to its sums, in each arithmetic.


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
