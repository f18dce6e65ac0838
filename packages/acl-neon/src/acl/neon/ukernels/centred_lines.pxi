# Tables, softmax and arg max on runs of centred values.


cdef inline void hold_table(const int* table, vi* held) noexcept nogil:
    cdef int i
    for i in range(256 // LANES if LOOKS_UP_VECTORS else 0):
        held[i] = vi_held(vi_load(table + i * LANES))


cdef void look_up(const int* table, int lowest, const char* source, char* target, index count) noexcept nogil:
    cdef vi held[16]
    cdef index i = 0
    hold_table(table, held)
    while LOOKS_UP_VECTORS and i < count:
        put_shorts(target + 2 * i, vi_look_up(held, vi_add(vi_load_shorts(source + 2 * i), vi_splat(-lowest))),
                   count - i)
        i += LANES
    while i < count:
        (<short*>target)[i] = table[<unsigned char>((<const short*>source)[i] - lowest)]
        i += 1


cdef inline vf largest_keys(const char* line, index length, float factor, float step) noexcept nogil:
    """In each lane, of `value * factor + position * step`."""
    cdef vf keys, best = vf_splat(-INFINITY), places = vf_mul(vf_from_ints(vi_lane_numbers()), vf_splat(step))
    cdef index i = 0
    while i < length:
        keys = vf_fma(vf_from_ints(vi_load_shorts(line + 2 * i)), vf_splat(factor), places)
        best = vf_max(best, keys if length - i >= LANES else vf_select(vi_first_lanes(length - i), keys, best))
        places = vf_add(places, vf_splat(LANES * step))
        i += LANES
    return best


cdef void arg_max_centred(const char* source, index stride, index length, bint last, Element element,
                          Block out) noexcept nogil:
    """A vector's worth of lines at a time, whose lanes are folded together."""
    cdef vf keys[LANES]
    cdef float found[LANES]
    cdef index count, line
    cdef int key, half, i
    while out.rows > 0:
        count = min(<index>LANES, out.rows)
        for line in range(opaque(LANES)):
            keys[line] = (largest_keys(source + line * stride, length, LONGEST_KEYED_LINE, 1 if last else -1)
                          if line < count else vf_splat(0))
        half = LANES // 2
        while half:
            for i in range(half):
                keys[i] = vf_max(vf_zip(keys[i], keys[i + half], 0), vf_zip(keys[i], keys[i + half], 1))
            half //= 2
        vf_store(found, keys[0])
        for line in range(count):
            key = <int>(found[line] if last else -found[line]) & (LONGEST_KEYED_LINE - 1)
            if element == INT32:
                (<int*>(out.data + line * out.stride))[0] = key
            else:
                (<long long*>(out.data + line * out.stride))[0] = key
        source, out.data, out.rows = source + count * stride, out.data + count * out.stride, out.rows - count


cdef inline vi fractions(vi terms, int total, int bits) noexcept nogil:
    """(terms << bits) // total. Floats give that or one more, and the remainder, which fits int32, tells which."""
    cdef vi near = vi_round(vf_mul(vf_from_ints(terms), vf_splat(<float>(1 << bits) / <float>total)))
    cdef vi remainders = vi_add(vi_mul(terms, vi_splat(1 << bits)), vi_mul(near, vi_splat(-total)))
    return vi_add(near, vf_greater(vf_splat(0), vf_from_ints(remainders)))


cdef void softmax_centred(const CentredLine* call) noexcept nogil:
    cdef CentredLine line = call[0]
    cdef int lowest = <int>vf_lane(vf_lane_max(largest_keys(line.source, line.length, 1, 0)), 0) - 255, total = 0
    cdef vi held[16]
    cdef index i = 0
    hold_table(line.table, held)
    while LOOKS_UP_VECTORS and i < line.length:
        vi_store(line.terms + i, vi_look_up(held, vi_add(vi_load_shorts(line.source + 2 * i), vi_splat(-lowest))))
        i += LANES
    while i < line.length:
        line.terms[i] = line.table[<unsigned char>((<const short*>line.source)[i] - lowest)]
        i += 1
    for i in range(line.length):
        total += line.terms[i]
    i = 0
    while i < line.length:
        put_shorts(line.target + 2 * i, requantized(fractions(vi_load(line.terms + i), total, line.fraction_bits),
                                                    vf_splat(line.scale), line.clamp), line.length - i)
        i += LANES
