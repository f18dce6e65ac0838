# Attention. Each lane holds a query, so keys and values are read where they lie, and the softmax never crosses lanes.

from libc.float cimport FLT_MAX
from libc.string cimport memset


cdef enum:
    ATTENDED_KEYS = 48  # at a time, so that their scores stay in the first-level cache
    FEW_QUERIES = 6  # those that fill less than one lane in so many go one by one


cdef inline index vectors_for(index count) noexcept nogil:
    return (count + LANES - 1) // LANES


cdef inline vf softmax_term(vf x) noexcept nogil:
    """exp(x) within 2e-7, for x of at most 0. It is exactly 0 from -88 down, so a hidden key adds nothing."""
    cdef vf shifter = vf_splat(12582912 + 127), log2e = vf_splat(1.44269504), bounded = vf_max(vf_splat(-88), x)
    cdef vf biased = vf_fma(bounded, log2e, shifter), rest = vf_fma(bounded, log2e, vf_sub(shifter, biased))
    cdef vf series = vf_fma(rest, vf_splat(1.32647239e-3), vf_splat(9.67151287e-3))
    series = vf_fma(rest, series, vf_splat(5.55073375e-2))
    series = vf_fma(rest, vf_fma(rest, series, vf_splat(0.240222421)), vf_splat(0.693146978))
    return vf_mul(vf_fma(rest, series, vf_splat(1)), vf_power_of_two(biased))


cdef inline void transpose(vf* square) noexcept nogil:
    cdef vf zipped[LANES]
    cdef int _, i
    for _ in range(4 if LANES == 16 else 3 if LANES == 8 else 2):
        for i in range(LANES // 2):
            zipped[2 * i] = vf_zip(square[i], square[i + LANES // 2], 0)
            zipped[2 * i + 1] = vf_zip(square[i], square[i + LANES // 2], 1)
        for i in range(LANES):
            square[i] = zipped[i]


cdef inline vf fetch_terms(const Terms* terms, bint is_mask, index query, index key, index count) noexcept nogil:
    cdef const char* start = terms.data + query * terms.query_stride + key * terms.key_stride
    cdef char truths[VECTOR_BYTES]
    if terms.key_stride == 0:
        return vf_splat(start[0] != 0 if is_mask else (<const float*>start)[0])
    if not is_mask:
        return fetch(start, count)
    if count < LANES:
        memset(truths, 0, LANES)
        copy_short(truths, start, count)
        start = truths
    return vf_from_ints(vi_load_uint8(start))


cdef inline vf with_term(vf score, vf term, bint is_mask, float fill) noexcept nogil:
    return vf_select(vf_greater(term, vf_splat(0)), score, vf_splat(fill)) if is_mask else vf_add(score, term)


cdef void load_turned(const Terms* rows, bint is_mask, index first, index end, index column, index count,
                      vf* square) noexcept nogil:
    """Lane i of square[j] gets column + j of row first + i. The last row before `end` stands in for later ones."""
    cdef vf held[LANES]
    cdef const char* start = rows.data + first * rows.query_stride + 4 * column
    cdef index stride = rows.query_stride
    cdef int i
    if is_mask or rows.key_stride == 0 or count < LANES or first + LANES > end:
        for i in range(opaque(LANES)):  # not unrolled
            square[i] = fetch_terms(rows, is_mask, min(first + i, end - 1), column, count)
        start, stride = <const char*>square, VECTOR_BYTES
    for i in range(LANES):
        held[i] = vf_load(start + i * stride)
    transpose(held)
    for i in range(LANES):
        square[i] = held[i]


cdef struct LaneProduct:  # out[row] = factors * out[row] + the sum over k of left[row, k] * right[k], all in vectors
    const char* left
    index row_stride, step, rows, depth
    const vf* right
    const vf* factors  # NULL to start from zero
    vf* out


cdef inline void lane_tile(const LaneProduct* p, index row, int rows, int vectors) noexcept nogil:
    cdef vf sums[MOST_ROWS][MOST_VECTORS]
    cdef vf right[MOST_VECTORS]
    cdef vf left
    cdef vf* out = p.out + row * vectors
    cdef const vf* column = p.right
    cdef const char* start = p.left + row * p.row_stride
    cdef index _, row_stride = p.row_stride, step = p.step
    cdef int i, j
    for i in range(rows):
        for j in range(vectors):
            sums[i][j] = vf_splat(0) if p.factors == NULL else vf_mul(out[i * vectors + j], p.factors[j])
    for _ in range(p.depth):
        for j in range(vectors):
            right[j] = vf_held(column[j])
        for i in range(rows):
            left = vf_splat((<const float*>(start + i * row_stride))[0])
            for j in range(vectors):
                sums[i][j] = vf_add_product(sums[i][j], right[j], left)
        column += vectors
        start += step
    for i in range(rows):
        for j in range(vectors):
            out[i * vectors + j] = sums[i][j]


cdef inline void lane_tiles(const LaneProduct* p, int vectors) noexcept nogil:
    cdef int tallest = min(6, TILE_ROWS(vectors)) if vectors > 2 else TILE_ROWS(vectors)
    cdef index row = 0
    while p.rows - row >= tallest and not (tallest == 6 and p.rows - row == 8):
        lane_tile(p, row, tallest, vectors)
        row += tallest
    while tallest > 4 and p.rows - row >= 4:
        lane_tile(p, row, 4, vectors)
        row += 4
    while row < p.rows:
        lane_tile(p, row, 1, vectors)
        row += 1


cdef void lane_product(const LaneProduct* p, index vectors) noexcept nogil:
    if TILE_VECTORS >= 4 and vectors == 4:
        lane_tiles(p, 4)
    elif TILE_VECTORS >= 3 and vectors == 3:
        lane_tiles(p, 3)
    elif vectors == 2:
        lane_tiles(p, 2)
    else:
        lane_tiles(p, 1)


cdef void apply_terms(const Attending* a, vf* scores, index vectors, index first, index count) noexcept nogil:
    """`scores` has `vectors` for each of `count` keys from `first` on."""
    cdef vf square[LANES]
    cdef vf term, places
    cdef vf* score
    cdef Terms splats
    cdef index which, j, key_vector, key, i
    cdef bint is_mask
    for which in range(3):
        splats, is_mask = a.terms[which], which == MASK
        if splats.data == NULL:
            continue
        if splats.query_stride == 0:
            splats.query_stride, splats.key_stride = splats.key_stride, 0
            for key in range(count):
                term = fetch_terms(&splats, is_mask, first + key, 0, LANES)
                for j in range(key * vectors, (key + 1) * vectors):
                    scores[j] = with_term(scores[j], term, is_mask, a.fill)
            continue
        for j in range(vectors):
            for key_vector in range(vectors_for(count)):
                key = key_vector * LANES
                load_turned(&splats, is_mask, j * LANES, a.out.rows, first + key, count - key, square)
                for i in range(min(<index>LANES, count - key)):
                    score = scores + (key + i) * vectors + j
                    score[0] = with_term(score[0], square[i], is_mask, a.fill)
    for key in range(max(0, a.visible - first), count):
        for j in range(vectors):
            places = vf_splat(first + key - a.visible + 1 - j * LANES)  # how many of these queries come too early
            scores[key * vectors + j] = vf_select(vf_greater(places, vf_from_ints(vi_lane_numbers())),
                                                  vf_splat(-INFINITY), scores[key * vectors + j])


cdef inline vf exponentiate(vf* scores, index step, index count, vf* largest, vf* total) noexcept nogil:
    """Updates a running softmax. Returns the factor by which earlier terms shrink."""
    cdef vf peak = largest[0], added = vf_splat(0), factor
    cdef const vf* four = scores
    cdef index key
    for key in range(count // 4):
        peak = vf_max(peak, vf_max(vf_max(four[0], four[step]), vf_max(four[2 * step], four[3 * step])))
        four += 4 * step
    for key in range(count % 4):
        peak = vf_max(peak, four[key * step])
    for key in range(count):
        scores[key * step] = softmax_term(vf_sub(scores[key * step], peak))
        added = vf_add(added, scores[key * step])
    factor = softmax_term(vf_sub(largest[0], peak))
    largest[0], total[0] = peak, vf_fma(total[0], factor, added)
    return factor


cdef inline vf normalized(vf sums, vf total, bint zeroes_undefined) noexcept nogil:
    sums = vf_mul(sums, vf_div(vf_splat(1), total))
    return vf_select(vf_greater(total, vf_splat(0)), sums, vf_splat(0)) if zeroes_undefined else sums


cdef void attend_by_lanes(const Attending* a) noexcept nogil:
    cdef index vectors = vectors_for(a.out.rows), width = a.out.columns, first = 0, count
    cdef index j, column_vector, column, i
    cdef index keys = min(a.keys, a.visible + a.out.rows - 1)
    cdef vf* queries = <vf*>a.scratch
    cdef vf* sums = queries + a.depth * vectors
    cdef vf* scores = sums + width * vectors
    cdef vf largest[MOST_VECTORS]
    cdef vf total[MOST_VECTORS]
    cdef vf factors[MOST_VECTORS]
    cdef vf square[LANES]
    cdef Terms rows = Terms(a.query, a.query_stride, 4)
    cdef LaneProduct product
    for j in range(vectors):
        largest[j], total[j] = vf_splat(-FLT_MAX), vf_splat(0)
        for column_vector in range(vectors_for(a.depth)):
            column = column_vector * LANES
            load_turned(&rows, False, j * LANES, a.out.rows, column, a.depth - column, square)
            for i in range(min(<index>LANES, a.depth - column)):
                queries[(column + i) * vectors + j] = vf_mul(square[i], vf_splat(a.scale))
    for i in range(width * vectors):
        sums[i] = vf_splat(0)
    while first < keys:
        count = keys - first if keys - first <= MOST_ATTENDED_KEYS else ATTENDED_KEYS
        product = LaneProduct(a.key + first * a.key_stride, a.key_stride, 4, count, a.depth, queries, NULL, scores)
        lane_product(&product, vectors)
        apply_terms(a, scores, vectors, first, count)
        for j in range(vectors):
            factors[j] = exponentiate(scores + j, vectors, count, &largest[j], &total[j])
        product = LaneProduct(a.value + first * a.value_stride, 4, a.value_stride, width, count, scores, &factors[0],
                              sums)
        lane_product(&product, vectors)
        first += count
    for j in range(vectors):
        for column_vector in range(vectors_for(width)):
            column = column_vector * LANES
            for i in range(LANES):
                square[i] = normalized(sums[min(column + i, width - 1) * vectors + j], total[j],
                                       a.zeroes_undefined or a.keys == 0)
            transpose(square)
            for i in range(min(<index>LANES, a.out.rows - j * LANES)):
                put(a.out.data + (j * LANES + i) * a.out.stride + 4 * column, square[i], width - column)


cdef inline vf scores_along_lanes(const Attending* a, const vf* query, index first, index keys) noexcept nogil:
    cdef vf square[LANES]
    cdef const char* row
    cdef index column_vector, column
    cdef vf total
    cdef int i, half = LANES // 2
    for i in range(opaque(LANES)):
        total, row = vf_splat(0), a.key + min(first + i, keys - 1) * a.key_stride
        for column_vector in range(vectors_for(a.depth)):
            column = column_vector * LANES
            prefetch(row + LANES * a.key_stride + 4 * column)
            total = vf_fma(query[column_vector], fetch(row + 4 * column, a.depth - column), total)
        square[i] = total
    while half:
        for i in range(half):
            square[i] = vf_add(vf_zip(square[i], square[i + half], 0), vf_zip(square[i], square[i + half], 1))
        half //= 2
    return square[0]


cdef void attend_alone(const Attending* a, index row) noexcept nogil:
    """For too few queries to fill a vector, as in a decoder's step. Here the lanes hold keys."""
    cdef index keys = max(0, min(a.keys, a.visible + row)), vectors = vectors_for(keys)
    cdef index column_vector, column, key_vector, key, which, left
    cdef vf* query = <vf*>a.scratch
    cdef vf* scores = query + vectors_for(a.depth)
    cdef vf largest = vf_splat(-FLT_MAX), total = vf_splat(0), score
    cdef vf sums[4]
    cdef const char* values
    cdef float peak = -FLT_MAX, whole = 0
    cdef int j
    for column_vector in range(vectors_for(a.depth)):
        column = column_vector * LANES
        query[column_vector] = vf_mul(fetch(a.query + row * a.query_stride + 4 * column, a.depth - column),
                                      vf_splat(a.scale))
    for key_vector in range(vectors_for(keys)):
        key = key_vector * LANES
        score = scores_along_lanes(a, query, key, keys)
        for which in range(3):
            if a.terms[which].data != NULL:
                score = with_term(score, fetch_terms(&a.terms[which], which == MASK, row, key, keys - key),
                                  which == MASK, a.fill)
        scores[key_vector] = vf_select(vi_first_lanes(min(keys - key, <index>LANES)), score, vf_splat(-INFINITY))
        largest = vf_max(largest, scores[key_vector])
    for j in range(LANES):
        peak = max(peak, vf_lane(largest, j))
    largest = vf_splat(peak)
    exponentiate(scores, 1, vectors, &largest, &total)
    for j in range(LANES):
        whole += vf_lane(total, j)
    for column_vector in range((vectors_for(a.out.columns) + 3) // 4):
        column = 4 * LANES * column_vector
        left, values = a.out.columns - column, a.value + 4 * column
        for j in range(4):
            sums[j] = vf_splat(0)
        for key in range(keys):
            for j in range(4):
                if left > j * LANES:
                    prefetch(values + LANES * a.value_stride + j * VECTOR_BYTES)
                    sums[j] = vf_fma(vf_splat((<const float*>scores)[key]),
                                     fetch(values + j * VECTOR_BYTES, left - j * LANES), sums[j])
            values += a.value_stride
        for j in range(4):
            if left > j * LANES:
                put(a.out.data + row * a.out.stride + 4 * column + j * VECTOR_BYTES,
                    normalized(sums[j], vf_splat(whole), a.zeroes_undefined or a.keys == 0), left - j * LANES)


cdef void attend(const Attending* a) noexcept nogil:
    cdef Attending most = a[0]
    cdef index row
    if a.out.rows % LANES <= max(1, LANES // FEW_QUERIES):
        most.out.rows -= a.out.rows % LANES
    if most.out.rows:
        attend_by_lanes(&most)
    for row in range(most.out.rows, a.out.rows):
        attend_alone(a, row)


cdef void gather_rows(const char* source, index stride, Block out) noexcept nogil:
    cdef index row, vector
    for row in range(out.rows):
        for vector in range(vectors_for(out.columns)):
            prefetch(source + (row + 16) * stride + vector * VECTOR_BYTES)
            vf_store(out.data + row * out.stride + vector * VECTOR_BYTES,
                     fetch(source + row * stride + vector * VECTOR_BYTES, out.columns - vector * LANES))
