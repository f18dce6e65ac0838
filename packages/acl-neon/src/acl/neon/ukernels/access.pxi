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


cdef inline vi requantized(vi total, vf scale, Clamp clamp) noexcept nogil:
    """For the caller to narrow to int16."""
    # The bounds are whole numbers, so clamping before rounding gives the same result and cannot overflow.
    return vi_round_to_short(clamped(vf_mul(vf_from_ints(total), scale), clamp))
