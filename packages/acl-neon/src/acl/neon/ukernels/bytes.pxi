# Layers whose 8-bit operands and results are all held as bytes.

cdef struct ByteWindow:  # a block of channels on its way along a row
    const char* rows[3]
    index at, column
    vi weights[6]
    const char* stored_weights
    const char* bias
    vf scales[2]
    vi taps[2]  # of the column that was read last
    vi older[2]  # the sums of the next pixel so far
    vi newer[2]  # and at stride 1, of the one after it


cdef inline void read_column(const CentredDepthwise* d, ByteWindow* w, bint may_pad) noexcept nogil:
    cdef int half
    for half in range(2):
        if may_pad and <size_t>w.column >= <size_t>d.width:
            w.taps[half] = vi_splat_bytes(d.offset)
        else:
            w.taps[half] = vi_byte_triples(w.rows[0] + w.at, w.rows[1] + w.at, w.rows[2] + w.at, half)
    w.at, w.column = opaque(w.at + d.pixel_stride), w.column + 1


cdef inline void add_column(const ByteWindow* w, const vi* before, int tap, vi* sums) noexcept nogil:
    cdef int half
    for half in range(2):
        sums[half] = vi_dot4(before[half] if tap else vi_load(w.bias + half * VECTOR_BYTES),
                             weight_vector(w.weights, w.stored_weights, 2 * tap + half), w.taps[half])


cdef inline vi next_pixel(const CentredDepthwise* d, ByteWindow* w, int stride, bint may_pad) noexcept nogil:
    cdef vi sums[2]
    if stride == 2:
        read_column(d, w, may_pad)
        add_column(w, w.older, 1, w.older)
    read_column(d, w, may_pad)
    add_column(w, w.older, 2, sums)
    if stride == 1:
        add_column(w, w.newer, 1, w.older)
    add_column(w, NULL, 0, &w.newer[0] if stride == 1 else &w.older[0])
    return scaled_shorts(sums, w.scales, 2, &d.held)


cdef inline void slide_byte_block(const CentredDepthwise* d, index block, int stride) noexcept nogil:
    cdef index channel = min(2 * LANES * block, d.out.columns - 2 * LANES), remaining = d.out.rows, _
    cdef char* out = d.out.data + channel
    cdef vi first, both
    cdef ByteWindow w
    cdef int i
    w.at, w.column = channel - d.padding * d.pixel_stride, -d.padding
    w.stored_weights, w.bias = d.weights + block * 6 * VECTOR_BYTES, d.bias + block * 2 * VECTOR_BYTES
    for i in range(3):
        w.rows[i] = d.rows[i]
    for i in range(6):
        w.weights[i] = vi_load(w.stored_weights + i * VECTOR_BYTES)
    for i in range(2):
        w.scales[i] = vf_load(d.scales + (2 * block + i) * LANES)
    read_column(d, &w, True)
    add_column(&w, NULL, 0, w.older)
    if stride == 1:
        read_column(d, &w, True)
        add_column(&w, w.older, 1, w.older)
        add_column(&w, NULL, 0, w.newer)
    for _ in range(min(remaining, max(0, d.width - w.column) // stride) // 2):
        first = next_pixel(d, &w, stride, False)
        both = vi_order_eights(packed_bytes(first, next_pixel(d, &w, stride, False), &d.held))
        vi_store_half(out, both, 0)
        vi_store_half(out + d.out.stride, both, 1)
        out, remaining = out + 2 * d.out.stride, remaining - 2
    while remaining:
        first = next_pixel(d, &w, stride, True)
        vi_store_half(out, vi_order_eights(packed_bytes(first, first, &d.held)), 0)
        out, remaining = out + d.out.stride, opaque(remaining - 1)


cdef void slide_bytes(const CentredDepthwise* call) noexcept nogil:
    cdef CentredDepthwise d = call[0]
    cdef index block
    if BYTE_DOT_LOWEST <= 0 and d.stride == 1:
        for block in range((d.out.columns + 2 * LANES - 1) // (2 * LANES)):
            slide_byte_block(&d, block, 1)
    elif BYTE_DOT_LOWEST <= 0:
        for block in range((d.out.columns + 2 * LANES - 1) // (2 * LANES)):
            slide_byte_block(&d, block, 2)


cdef void add_bytes(const ByteSum* call, const char* left, const char* right, char* out, index count) noexcept nogil:
    cdef ByteSum s = call[0]
    cdef vi totals[4]
    cdef vf scales[4]
    cdef index at = 0
    cdef int i
    while HOLDS_BYTES and at < count:
        for i in range(4):
            totals[i] = vi_add(vi_add(vi_splat(s.constant),
                                      vi_mul(vi_load_bytes(left + at + i * LANES), vi_splat(s.left_factor))),
                               vi_mul(vi_load_bytes(right + at + i * LANES), vi_splat(s.right_factor)))
            scales[i] = vf_splat(s.scale)
        put_bytes(out + at, requantized_bytes(totals, scales, 4, &s.held), count - at)
        at += VECTOR_BYTES


cdef void look_up_bytes(const char* table, const char* source, char* target, index count) noexcept nogil:
    cdef vi held[16]
    cdef index at = 0
    cdef int i
    for i in range(256 // VECTOR_BYTES if LOOKS_UP_BYTES else 0):
        held[i] = vi_load(table + i * VECTOR_BYTES)
    while LOOKS_UP_BYTES and at < count:
        put_bytes(target + at, vi_look_up_bytes(held, vi_load(source + at)), count - at)
        at += VECTOR_BYTES
    while at < count:
        target[at] = table[<unsigned char>source[at]]
        at += 1


cdef inline void pool_bytes(Pooling p) noexcept nogil:
    cdef index pixel, channel, row, tap
    cdef vi largest
    for pixel in range(p.out.rows):
        channel = 0
        while channel < p.out.columns:
            largest = vi_splat_bytes(LOWEST_BYTE)
            for row in range(p.row_count):
                for tap in range(p.count):
                    largest = vi_max_bytes(
                        largest, vi_load(p.rows[row] + (p.offset + pixel * p.step + tap * p.stride + channel)))
            put_bytes(p.out.data + pixel * p.out.stride + channel, largest, p.out.columns - channel)
            channel += VECTOR_BYTES
