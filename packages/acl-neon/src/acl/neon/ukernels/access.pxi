# Loads and stores that mind a run's end. `count` is how many elements are left in the run.

from libc.math cimport INFINITY

cdef enum:
    VECTOR_BYTES = 4 * LANES


cdef inline vf fetch(const char* p, index count) noexcept nogil:
    return vf_load(p) if count >= LANES else vf_load_part(p, count)


cdef inline void put(char* p, vf x, index count) noexcept nogil:
    if count >= LANES:
        vf_store(p, x)
    else:
        vf_store_part(p, x, count)


cdef inline void put_shorts(char* p, vi x, index count) noexcept nogil:
    if count >= LANES:
        vi_store_shorts(p, x)
    else:
        vi_store_bytes(p, vi_narrow(x, x), 2 * count)


cdef inline vf clamped(vf x, Clamp clamp) noexcept nogil:
    return vf_min(vf_splat(clamp.highest), vf_max(vf_splat(clamp.lowest), x))


cdef inline void clamp_all(vf* sums, int count, Clamp clamp) noexcept nogil:
    # Minimum and maximum compete with the next multiply-adds for their units, so a bound that is not there is skipped.
    cdef int i
    if clamp.lowest > -INFINITY:
        for i in range(count):
            sums[i] = vf_max(vf_splat(clamp.lowest), sums[i])
    if clamp.highest < INFINITY:
        for i in range(count):
            sums[i] = vf_min(vf_splat(clamp.highest), sums[i])


cdef inline Clamp in_halves(Clamp clamp) noexcept nogil:
    return Clamp(vh_pair(clamp.lowest), vh_pair(clamp.highest))


cdef inline void clamp_lanes(vf* sums, int count, const Clamp* clamp, bint halves) noexcept nogil:
    """Halves take a clamp from `in_halves`, where an infinity's pair reads as a float beyond any other's."""
    cdef int i
    if not halves:
        clamp_all(sums, count, clamp[0])
    elif clamp.lowest > vh_pair(-INFINITY) or clamp.highest < vh_pair(INFINITY):
        for i in range(count):
            sums[i] = vh_min(vf_splat(clamp.highest), vh_max(vf_splat(clamp.lowest), sums[i]))


cdef inline vi requantized(vi total, vf scale, Clamp clamp) noexcept nogil:
    """For the caller to narrow to int16."""
    # The bounds are whole numbers, so clamping before rounding gives the same result and cannot overflow.
    return vi_round_to_short(clamped(vf_mul(vf_from_ints(total), scale), clamp))


cdef inline vi scaled_shorts(const vi* totals, const vf* scales, int count, const ByteRange* held) noexcept nogil:
    """Of the first two vectors, or of one twice."""
    cdef vf first = vf_mul(vf_from_ints(totals[0]), scales[0])
    return vi_rounded_shorts(first, vf_mul(vf_from_ints(totals[1]), scales[1]) if count > 1 else first, held.offset)


cdef inline vi packed_bytes(vi first, vi second, const ByteRange* held) noexcept nogil:
    return vi_min_bytes(vi_splat_bytes(held.highest),
                        vi_max_bytes(vi_splat_bytes(held.lowest), vi_pack_bytes(first, second)))


cdef inline vi requantized_bytes(const vi* totals, const vf* scales, int count, const ByteRange* held) noexcept nogil:
    """Of up to four vectors."""
    cdef vi first = scaled_shorts(totals, scales, count, held)
    cdef vi second = scaled_shorts(totals + 2, scales + 2, count - 2, held) if count > 2 else first
    return vi_order_fours(packed_bytes(first, second, held))


cdef inline void put_bytes(char* p, vi x, index count) noexcept nogil:
    if count >= VECTOR_BYTES:
        vi_store(p, x)
    else:
        vi_store_bytes(p, x, count)
