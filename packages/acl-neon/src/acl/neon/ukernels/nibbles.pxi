# Weights of 4 bits, which become floats in registers.


cdef inline void read_nibbles(Nibbles n, const float* row, float* out, bint multiplies) noexcept nogil:
    """Either adds the products with `row` to the sums in `out`, or writes the weights there."""
    cdef vf sums[TILE_VECTORS]
    cdef vf scales[TILE_VECTORS]
    cdef vf offsets[TILE_VECTORS]
    cdef vi fields[TILE_VECTORS]
    cdef vf weight
    cdef index _block, _word
    cdef int place, j
    for j in range(TILE_VECTORS if multiplies else 0):
        sums[j] = vf_load(out + j * LANES)
    for _block in range(n.blocks):
        for j in range(TILE_VECTORS):
            scales[j] = vf_load(n.data + j * VECTOR_BYTES)
            offsets[j] = vf_load(n.data + (TILE_VECTORS + j) * VECTOR_BYTES)
        n.data += 2 * TILE_VECTORS * VECTOR_BYTES
        for _word in range(n.words):
            prefetch_row(n.data + 4 * NEAR_BYTES, TILE_VECTORS)
            for j in range(TILE_VECTORS):
                fields[j] = vi_load(n.data + j * VECTOR_BYTES)
            for place in range(8):
                for j in range(TILE_VECTORS):
                    weight = vf_fma(vf_from_ints(vi_nibble(fields[j], place)), scales[j], offsets[j])
                    if multiplies:
                        sums[j] = vf_add_product(sums[j], weight, vf_splat(row[place]))
                    else:
                        vf_store(out + (place * TILE_VECTORS + j) * LANES, weight)
            n.data += TILE_VECTORS * VECTOR_BYTES
            if multiplies:
                row += 8
            else:
                out += 8 * TILE_VECTORS * LANES
    for j in range(TILE_VECTORS if multiplies else 0):
        vf_store(out + j * LANES, sums[j])


cdef void multiply_nibbles(Nibbles n, const float* row, float* sums) noexcept nogil:
    read_nibbles(n, row, sums, True)


cdef void unpack_nibbles(Nibbles n, float* panel) noexcept nogil:
    read_nibbles(n, NULL, panel, False)
