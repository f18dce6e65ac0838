# The 3x3 depthwise kernel for floats and halves. A vector of channels goes along the whole row with its weights in
# registers, and at stride 1 along two rows, which then share half of their loads.

cdef struct Square:  # a vector of channels on its way along
    const char* rows[4]
    char* out
    index at, column
    vf weights[3][3]
    const char* bias
    vf taps[4]  # of the column that was read last
    vf older[2]  # for each row, the next pixel's sum so far
    vf newer[2]  # and at stride 1, that of the one after it

cdef struct SquareForm:  # constants, by which the kernel is specialised
    int height, stride
    bint halves, clamps


cdef inline void read_taps(const SquareDepthwise* d, Square* s, SquareForm form, bint may_pad) noexcept nogil:
    cdef bint pads = may_pad and <size_t>s.column >= <size_t>d.width
    cdef int i
    for i in range(form.height + 2):
        s.taps[i] = vf_splat(0) if pads else vf_held(vf_load(s.rows[i] + s.at))
    s.at, s.column = opaque(s.at + d.pixel_stride), s.column + 1


cdef inline void add_taps(const Square* s, const vf* before, int column, vf* sums, SquareForm form) noexcept nogil:
    cdef int row, tap
    for row in range(form.height):
        sums[row] = before[row] if column else vf_load(s.bias)
    for tap in range(3):
        for row in range(form.height):
            sums[row] = (vh_add_product(sums[row], s.taps[row + tap], s.weights[tap][column]) if form.halves
                         else vf_add_product(sums[row], s.taps[row + tap], s.weights[tap][column]))


cdef inline void finish_pixel(const SquareDepthwise* d, Square* s, SquareForm form, bint may_pad) noexcept nogil:
    cdef vf lowest = vf_splat(d.clamp.lowest), highest = vf_splat(d.clamp.highest)
    cdef vf sums[2]
    cdef int row
    if form.stride == 2:
        read_taps(d, s, form, may_pad)
        add_taps(s, s.older, 1, s.older, form)
    read_taps(d, s, form, may_pad)
    add_taps(s, s.older, 2, sums, form)
    for row in range(form.height):
        if form.clamps:
            sums[row] = (vh_min(highest, vh_max(lowest, sums[row])) if form.halves
                         else vf_min(highest, vf_max(lowest, sums[row])))
        vf_store(s.out + row * d.row_step, sums[row])
    s.out = <char*>opaque(<index>(s.out + d.out.stride))
    if form.stride == 1:
        add_taps(s, s.newer, 1, s.older, form)
    add_taps(s, NULL, 0, &s.newer[0] if form.stride == 1 else &s.older[0], form)


cdef inline void slide_square(const SquareDepthwise* d, SquareForm form) noexcept nogil:
    cdef index channel = 0, pairs, _
    cdef Square s
    cdef int i
    for i in range(form.height + 2):
        s.rows[i] = d.rows[i]
    while channel < d.out.columns:
        channel = min(channel, d.out.columns - LANES)  # the last vector overlaps the one before
        s.at, s.column = 4 * channel - d.padding * d.pixel_stride, -d.padding
        s.out, s.bias = d.out.data + 4 * channel, d.bias + 4 * channel
        for i in range(9):
            s.weights[i // 3][i % 3] = vf_load(d.weights + i * d.weight_stride + 4 * channel)
        read_taps(d, &s, form, True)
        add_taps(&s, NULL, 0, s.older, form)
        if form.stride == 1:
            read_taps(d, &s, form, True)
            add_taps(&s, s.older, 1, s.older, form)
            add_taps(&s, NULL, 0, s.newer, form)
        pairs = min(d.out.rows, max(0, d.width - s.column) // form.stride) // 2
        for _ in range(pairs):  # in pairs, after which each sum is back in its register
            finish_pixel(d, &s, form, False)
            finish_pixel(d, &s, form, False)
        pairs = d.out.rows - 2 * pairs
        while pairs:
            finish_pixel(d, &s, form, True)
            pairs = opaque(pairs - 1)
        channel += LANES


cdef inline void slide_any_square(SquareDepthwise d, bint halves, bint clamps) noexcept nogil:
    if d.stride == 2:
        slide_square(&d, SquareForm(1, 2, halves, clamps))
    elif REGISTERS > 16 and d.height == 2:
        slide_square(&d, SquareForm(2, 1, halves, clamps))
    else:
        slide_square(&d, SquareForm(1, 1, halves, clamps))


cdef void square_depthwise(const SquareDepthwise* call, Element element) noexcept nogil:
    cdef SquareDepthwise d = call[0]
    if HAS_HALVES and element == HALF_PAIR:
        d.clamp = in_halves(d.clamp)
        slide_any_square(d, True, True)
    elif d.clamp.lowest > -INFINITY or d.clamp.highest < INFINITY:
        slide_any_square(d, False, True)
    else:
        slide_any_square(d, False, False)
