# The steps of a recurrent layer, for some sequences in one direction. All but the weights stays in the nearest cache.

from libc.string cimport memcpy, memset

cdef enum:
    PANEL = RECURRENT_VECTORS * LANES
    FEW_SUMS = 8  # vectors; so many independent sums hide the latency of a multiply-add

cdef float no_bias[PANEL]


cdef inline void multiply_few_rows(const StepProduct* p, index first, int rows, int panels) noexcept nogil:
    """Forms each sum in the order of the GEMM tile, which would wait for the few sums that one panel has."""
    cdef vf sums[FEW_SUMS]
    cdef vf factor
    cdef const float* weights = p.weights + first * p.depth * PANEL
    cdef index k, column, apart = p.depth * PANEL
    cdef int i, j, vectors = panels * RECURRENT_VECTORS
    for j in range(rows * vectors):
        sums[j] = vf_splat(0)
    for k in range(p.depth):
        for i in range(rows):
            factor = vf_splat(p.left.data[i * p.left.stride + k])
            for j in range(vectors):
                sums[i * vectors + j] = vf_fma(
                    vf_load(weights + j // RECURRENT_VECTORS * apart + j % RECURRENT_VECTORS * LANES), factor,
                    sums[i * vectors + j])
        weights += PANEL
    for i in range(rows):
        for j in range(vectors):
            column = first * PANEL + j * LANES
            if p.addend.data != NULL and column < p.columns:
                sums[i * vectors + j] = vf_add(sums[i * vectors + j], fetch(
                    <const char*>(p.addend.data + i * p.addend.stride + column), p.columns - column))
            vf_store(p.out.data + i * p.out.stride + column, sums[i * vectors + j])


cdef void multiply_panel(const StepProduct* p, index panel, index following) noexcept nogil:
    cdef Gemm g
    cdef const char* start = <const char*>p.left.data
    cdef index column = panel * PANEL
    memset(&g, 0, sizeof(g))
    g.starts, g.stride, g.segments, g.words = &start, 4 * p.left.stride, 1, p.depth
    g.weights, g.bias = <const char*>(p.weights + column * p.depth), <const char*>no_bias
    if p.addend.data != NULL:
        g.residual, g.residual_stride = <const char*>(p.addend.data + column), 4 * p.addend.stride
        g.residual_columns = p.columns - column
    if 0 <= following * PANEL < p.columns:
        g.upcoming, g.upcoming_bytes = <const char*>(p.weights + following * PANEL * p.depth), 4 * PANEL * p.depth
    g.cold = True
    g.clamp = Clamp(-INFINITY, INFINITY)
    g.out = Block(<char*>(p.out.data + column), 4 * p.out.stride, p.rows, PANEL)
    gemm_floats(&g)


cdef void multiply_state(const StepProduct* p, index share, index shares) noexcept nogil:
    cdef index together = FEW_SUMS // RECURRENT_VECTORS // p.rows if p.rows <= 2 else 1
    cdef index panels = (p.columns + PANEL - 1) // PANEL, groups = (panels + together - 1) // together
    cdef index start = groups * share // shares, end = groups * (share + 1) // shares, group, first, count, panel
    for group in range(start, end):
        first = together * (start + end - 1 - group if p.from_end else group)
        count = min(together, panels - first)
        if p.rows == 1 and count == together:
            multiply_few_rows(p, first, 1, FEW_SUMS // RECURRENT_VECTORS)
        elif p.rows == 2 and count == together:
            multiply_few_rows(p, first, 2, FEW_SUMS // RECURRENT_VECTORS // 2)
        else:
            for panel in range(first, first + count):
                multiply_panel(p, panel, panel - 1 if p.from_end else panel + 1)


cdef void multiply_step(const Recurrence* r, index step, Rows left, const float* weights, index depth, index columns,
                        Rows addend, Rows out) noexcept nogil:
    """Steps take the panels in alternating order, so each starts with the weights that the cache still has."""
    cdef StepProduct product = StepProduct(left, addend, out, weights, r.rows, depth, columns, step % 2)
    if r.crew == NULL:
        multiply_state(&product, 0, 1)
    else:
        r.share_product(r.crew, &product)


cdef void scale_and_add(float* out, const float* a, const float* b, const float* c, index count) noexcept nogil:
    """a * b + c, where c may be NULL."""
    cdef index at = 0
    cdef vf result
    while at < count:
        result = vf_mul(fetch(<const char*>(a + at), count - at), fetch(<const char*>(b + at), count - at))
        if c != NULL:
            result = vf_add(result, fetch(<const char*>(c + at), count - at))
        put(<char*>(out + at), result, count - at)
        at += LANES


cdef inline void transform_run(const Activation* function, const float* source, float* out, index count) noexcept nogil:
    activate(function, <const char*>source, 4 * count, Block(<char*>out, 4 * count, 1, count))


cdef inline void clip_run(float* run, float bound, index count) noexcept nogil:
    cdef Activation function = Activation(CLAMP, bound, -bound)
    if bound < INFINITY:
        transform_run(&function, run, run, count)


cdef inline void complement(const float* gate, float* out, index count) noexcept nogil:
    cdef Activation function = Activation(LINEAR, -1, 1)
    transform_run(&function, gate, out, count)


cdef inline void open_gate(const Recurrence* r, const Activation* function, float* run, index count) noexcept nogil:
    clip_run(run, r.clip, count)
    transform_run(function, run, run, count)


cdef void open_lstm_gate(const Recurrence* r, float* totals, index gate, const float* cell) noexcept nogil:
    cdef index units = r.units, at = gate * units
    cdef Lines line = Lines(totals + at, totals + at, units, 1)
    if r.peepholes != NULL and cell != NULL:
        scale_and_add(totals + at, cell, r.peepholes + at, totals + at, units)
    if r.norm_scales != NULL:
        normalize(&line, True, r.norm_epsilon, NULL, NULL)
        scale_and_add(totals + at, totals + at, r.norm_scales + at,
                      r.norm_offsets + at if r.norm_offsets != NULL else NULL, units)
    open_gate(r, &r.candidate if cell == NULL else &r.gate, totals + at, units)


cdef inline void update_plain_lstm(const float* totals, float* cell, float* state, index units, Clamp bounds,
                                   index count) noexcept nogil:
    """With logistic gates and tanh, for the next `count` units or a vector of them."""
    cdef vf sums[3]
    cdef vf gates[3]
    cdef int i
    for i in range(3):
        sums[i], gates[i] = fetch(<const char*>(totals + i * units), count), vf_splat(1)
    cdef vf fresh = hyperbolic_tangent(fetch(<const char*>(totals + 3 * units), count))
    divide_by_one_plus_exp(gates, sums, vf_splat(-1), 3)
    put(<char*>cell, clamped(vf_fma(gates[2], fetch(<const char*>cell, count), vf_mul(gates[0], fresh)), bounds), count)
    put(<char*>state, gates[1], count)


cdef void update_lstm(const Recurrence* r, float* totals, float* cell, float* state) noexcept nogil:
    cdef index units = r.units, at = 0
    cdef float* admit = totals
    cdef float* keep = totals + 2 * units
    cdef float* fresh = totals + 3 * units
    cdef const float* emit = state if r.is_plain else totals + units
    if r.is_plain:
        while at < units:
            update_plain_lstm(totals + at, cell + at, state + at, units, Clamp(-r.cell_clip, r.cell_clip), units - at)
            at += LANES
    else:
        if r.coupling != INPUT_FROM_FORGET:
            open_lstm_gate(r, totals, 0, cell)
        if r.coupling == FORGET_FROM_INPUT:
            complement(admit, keep, units)
        else:
            open_lstm_gate(r, totals, 2, cell)
        if r.coupling == INPUT_FROM_FORGET:
            complement(keep, admit, units)
        open_lstm_gate(r, totals, 3, NULL)
        scale_and_add(fresh, admit, fresh, NULL, units)
        scale_and_add(cell, keep, cell, fresh, units)
        clip_run(cell, r.cell_clip, units)
        open_lstm_gate(r, totals, 1, cell)
    transform_run(&r.output, cell, fresh, units)
    scale_and_add(state, emit, fresh, NULL, units)


cdef inline float* row_in(Rows rows, index row) noexcept nogil:
    return rows.data + row * rows.stride


cdef inline bint goes_on(const Recurrence* r, index row, index step) noexcept nogil:
    return r.lengths == NULL or step < r.lengths[row]


cdef void step_gru(const Recurrence* r, index step, Rows sums, Rows state, Rows totals, Rows spare) noexcept nogil:
    cdef index row, units = r.units
    cdef float* update
    cdef float* reset
    cdef float* fresh
    multiply_step(r, step, state, r.weights, units, 2 * units, sums, totals)
    sums.data += 2 * units
    for row in range(r.rows):
        reset = row_in(totals, row) + units
        open_gate(r, &r.gate, row_in(totals, row), 2 * units)
        if not r.resets_product:
            scale_and_add(reset, reset, row_in(state, row), NULL, units)
    if r.resets_product:
        multiply_step(r, step, state, r.second, units, units, Rows(<float*>r.second_bias, 0), spare)
    else:
        multiply_step(r, step, Rows(totals.data + units, totals.stride), r.second, units, units, sums, spare)
    for row in range(r.rows):
        if goes_on(r, row, step):
            update, fresh = row_in(totals, row), row_in(spare, row)
            reset = update + units
            if r.resets_product:
                scale_and_add(fresh, reset, fresh, row_in(sums, row), units)
            open_gate(r, &r.candidate, fresh, units)
            complement(update, reset, units)
            scale_and_add(fresh, reset, fresh, NULL, units)
            scale_and_add(row_in(state, row), update, row_in(state, row), fresh, units)


cdef void step_lstm(const Recurrence* r, index step, Rows sums, Rows state, Rows totals, Rows spare) noexcept nogil:
    cdef index row
    multiply_step(r, step, state, r.weights, r.width, 4 * r.units, sums, totals)
    for row in range(r.rows):
        if goes_on(r, row, step):
            update_lstm(r, row_in(totals, row), r.cell + row * r.units, row_in(spare if r.second else state, row))
    if r.second != NULL:
        multiply_step(r, step, spare, r.second, r.units, r.width, Rows(<float*>r.second_bias, 0), totals)
        for row in range(r.rows):
            if goes_on(r, row, step):
                clip_run(row_in(totals, row), r.projection_clip, r.width)
                memcpy(row_in(state, row), row_in(totals, row), 4 * r.width)


cdef void step_rnn(const Recurrence* r, index step, Rows sums, Rows state, Rows totals) noexcept nogil:
    cdef index row
    multiply_step(r, step, state, r.weights, r.units, r.units, sums, totals)
    for row in range(r.rows):
        if goes_on(r, row, step):
            clip_run(row_in(totals, row), r.clip, r.units)
            transform_run(&r.candidate, row_in(totals, row), row_in(state, row), r.units)


cdef void recur(const Recurrence* r) noexcept nogil:
    cdef Rows state = Rows(r.state, r.width), totals = Rows(r.scratch, r.scratch_stride), sums
    cdef Rows spare = Rows(r.scratch + r.rows * r.scratch_stride, r.scratch_stride)
    cdef index count, step, row, longest = r.steps if r.lengths == NULL else 0
    cdef float* out
    for row in range(r.rows if r.lengths != NULL else 0):
        longest = max(longest, r.lengths[row])
        memset(row_in(spare, row), 0, 4 * r.units)  # a sequence that has ended is multiplied with the others
    for count in range(r.steps):
        step = r.steps - 1 - count if r.backward else count
        sums = Rows(<float*>r.sums + step * r.batch * r.sums_stride, r.sums_stride)
        if step < longest and r.gates == 4:
            step_lstm(r, step, sums, state, totals, spare)
        elif step < longest and r.gates == 3:
            step_gru(r, step, sums, state, totals, spare)
        elif step < longest:
            step_rnn(r, step, sums, state, totals)
        for row in range(r.rows):
            out = r.sequence + (step * r.batch + row) * r.sequence_stride
            if goes_on(r, row, step):
                memcpy(out, row_in(state, row), 4 * r.width)
            else:
                memset(out, 0, 4 * r.width)
