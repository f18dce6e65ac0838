# What each instruction set's header provides. No load or store needs alignment.

cdef extern from "simd/vector.h" nogil:
    enum:
        LANES  # of 32 bits
        TILE_VECTORS  # the widest GEMM tile
        PAIRS_INTERLEAVED  # whether a vector of int16 pairs is a0 b0 a1 b1 ..., or a0 a1 ... b0 b1 ...
        BYTE_DOT_LOWEST  # the lowest input of vi_dot4 and vi_dot4_word: 0 or -128; positive where they do not exist
        HOLDS_BYTES  # whether the functions on bytes exist
        LOWEST_BYTE  # of those
        LOOKS_UP_BYTES  # whether vi_look_up_bytes exists
        HAS_BYTE_PRODUCTS  # whether vi_first_products and the three after it exist
        HAS_BFLOAT16  # whether vi_round_to_bfloat16 and vf_dot2_word exist, for a processor that has them too
        HAS_BYTE_MATRICES  # the same for vi_add_matrices
        HAS_HALVES  # the same for the functions that start with vh
        LOOKS_UP_VECTORS  # whether vi_look_up exists
        REGISTERS
    int TILE_ROWS(int vectors)

    ctypedef struct vf:  # float32 lanes
        pass
    ctypedef struct vi:  # int32 lanes, or twice as many of int16
        pass
    ctypedef struct words:  # four consecutive 32-bit words of a GEMM's left operand
        pass

    vf vf_load(const void* p)
    vf vf_load_part(const void* p, int count)  # reads only `count` < LANES floats; the other lanes are zero
    vf vf_load_every_other(const void* p)  # reads 2 * LANES - 1 floats
    vf vf_load_halves(const void* p)
    void vf_store(void* p, vf x)
    void vf_store_part(void* p, vf x, int count)
    void vf_store_halves(void* p, vf x)
    vf vf_held(vf x)  # x, which the compiler must now keep in a register
    vf vf_splat(float x)
    vf vf_add(vf a, vf b)
    vf vf_sub(vf a, vf b)
    vf vf_mul(vf a, vf b)
    vf vf_div(vf a, vf b)
    vf vf_fma(vf a, vf b, vf c)  # a * b + c
    vf vf_add_product(vf total, vf a, vf b)  # the same, for a tile's sums: kept in order and in place
    vf vf_max(vf bound, vf x)  # NaN in x passes
    vf vf_min(vf bound, vf x)
    vf vf_max_nan(vf a, vf b)  # NaN in either passes
    vf vf_min_nan(vf a, vf b)
    vf vf_abs(vf x)
    vf vf_sqrt(vf x)
    vf vf_with_sign(vf size, vf sign)
    vi vf_greater(vf a, vf b)
    vf vf_select(vi mask, vf a, vf b)
    vf vf_power_of_two(vf biased)  # moves the low bits into the exponent
    vf vf_from_ints(vi x)
    vf vf_zip(vf a, vf b, int half)  # a0 b0 a1 b1 ... from the first (0) or second (1) half of each
    vf vf_lane_total(vf x)  # in every lane
    vf vf_lane_max(vf x)
    float vf_lane(vf x, int lane)

    vi vi_load(const void* p)
    vi vi_load_shorts(const void* p)  # LANES of them, widened
    vi vi_load_uint8(const void* p)
    vi vi_load_int8(const void* p)
    void vi_store(void* p, vi x)
    void vi_store_shorts(void* p, vi x)
    void vi_store_bytes(void* p, vi x, int count)  # fewer than a vector has
    vi vi_look_up(const vi* table, vi indices)  # of 256 entries, by the low bytes
    vi vi_held(vi x)
    vi vi_splat(int x)
    vi vi_add(vi a, vi b)
    vi vi_mul(vi a, vi b)
    vi vi_round(vf x)  # half to even, for sizes below 2**22
    vi vi_round_to_short(vf x)  # the same, for lanes that fit int16 and are only narrowed afterwards
    vi vi_round_to_bfloat16(vf a, vf b)  # a's lanes, then b's; half to even
    vi vi_lane_numbers()
    vi vi_first_lanes(int count)
    vi vi_narrow(vi a, vi b)  # a's lanes, then b's, as int16
    vi vi_zip_low(vi a, vi b)  # pairs of the first four int16 in each 128 bits of a and b
    vi vi_zip_high(vi a, vi b)  # pairs of the last four
    vi vi_unzip(vi low, vi high)  # narrows lanes that came from the two zips back into their first order
    vi vi_dot2(vi total, vi a, vi b)  # adds the dot product of each int16 pair
    vi vi_dot_seconds(vi total, vi a, vi b)  # the same, where the first of each of a's pairs is zero
    vi vi_shift_right(vi x, int bits)
    vi vi_nibble(vi x, int place)  # the lowest is place 0
    vi vi_bits(vf x)
    vf vf_add_ints(vf a, vf b, int times)  # a + b * times, of their bits as int32, which wrap around
    vf vf_add_shorts(vf a, vf b, int times)  # the same as int16

    # On the set's own kind of bytes. Like the zips, the two packing steps work within each 128 bits.
    vi vi_load_bytes(const void* p)  # LANES of them, widened
    vi vi_splat_bytes(int x)
    vi vi_rounded_shorts(vf a, vf b, int offset)  # vi_unzip of the rounded lanes plus offset; saturates up to 2**31
    vi vi_pack_bytes(vi a, vi b)  # of int16, and saturates
    vi vi_order_fours(vi x)  # after both steps: the lanes of the first of the four vectors, then the second's ...
    vi vi_order_eights(vi x)  # after the second alone
    vi vi_max_bytes(vi a, vi b)
    vi vi_min_bytes(vi a, vi b)
    void vi_store_half(void* p, vi x, int half)
    vi vi_look_up_bytes(const vi* table, vi indices)  # of 256 entries
    vi vi_dot4(vi total, vi weights, vi x)  # adds the dot product of each four bytes with four int8
    vi vi_add_matrices(vi total, vi a, vi b)  # adds the 2 x 2 dot products of the halves, of eight int8, of a and b
    # From 2 * LANES bytes at each place, one of the two zips: lanes with a byte of each, and then any byte.
    vi vi_byte_triples(const void* a, const void* b, const void* c, int half)

    words words_load(const char* p)
    words words_load_one(const char* p)  # reads only word 0
    vf vf_fma_word(vf total, vf b, words a, int index)
    vf vf_fma_word_in_order(vf total, vf b, words a, int index)  # the same, kept in order and in place
    void vf_add_three_products(vf* totals, const vf* b, words a, int index)  # the same, for a row of three vectors
    vf vf_dot2_word(vf total, vi b, words a, int index)  # of pairs of bfloat16
    vi vi_start_dot2_word(vi total, vi b, words a, int index)
    vi vi_finish_dot2_word(vi total, vi b, words a, int index)
    vi vi_dot4_word(vi total, vi b, words a, int index)  # four bytes of a times four int8 of each lane of b
    vi vi_first_products(vi b, words a, int index)  # as int16: a word's first two int8 times each pair in b's low half
    vi vi_second_products(vi b, words a, int index)  # its last two times each pair in the high half
    vi vi_add_second_products(vi products, vi b, words a, int index)
    vi vi_add_pairs(vi total, vi products)

    # F16 arithmetic, with two halves in each lane.
    float vh_pair(float x)  # the bits of a lane that holds x twice
    vf vh_add(vf a, vf b)
    vf vh_max(vf bound, vf x)
    vf vh_min(vf bound, vf x)
    vf vh_add_product(vf total, vf a, vf b)
    vf vh_fma_first(vf total, vf b, words a, int index)  # by the first half of a word
    vf vh_fma_second(vf total, vf b, words a, int index)

    Py_ssize_t opaque(Py_ssize_t x)
    void prefetch(const void* p)  # into the second-level cache
    void prefetch_near(const void* p)
    void copy_short(void* target, const void* source, int count)  # fewer bytes than a vector has
