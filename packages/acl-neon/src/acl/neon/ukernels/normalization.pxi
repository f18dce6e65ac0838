# Softmax and normalization. A vector holds a piece of one line if lines are contiguous, and else one element of
# several lines.

from libc.math cimport sqrtf


cdef enum:
    SHORT_LINE = 512 * LANES  # up to here, sums in GROUP vectors are exact enough without compensation
    SIDE_BY_SIDE = 64  # vectors of interleaved lines

cdef struct Walk:
    const char* source
    char* target
    index steps
    index stride
    index count  # elements from the first vector to the end of its run
    index shrink  # by how much that falls with each step
    bint contiguous


cdef inline Walk walk(const Lines* lines, index first) noexcept nogil:
    cdef const char* source = <const char*>(lines.source + first)
    cdef char* target = <char*>(lines.target + first)
    if lines.inner == 1:
        return Walk(source, target, (lines.length - 1) // LANES + 1, VECTOR_BYTES, lines.length, LANES, True)
    return Walk(source, target, lines.length, 4 * lines.inner, lines.inner - first, 0, False)


cdef inline vf read_step(const Walk* w, const char* start, index step) noexcept nogil:
    return fetch(start + step * w.stride, w.count - step * w.shrink)


cdef inline void write_step(const Walk* w, index step, vf x) noexcept nogil:
    put(w.target + step * w.stride, x, w.count - step * w.shrink)


cdef inline vf masked(const Walk* w, index step, vf x, float neutral) noexcept nogil:
    cdef index count = w.count - step * w.shrink
    return x if count >= LANES else vf_select(vi_first_lanes(count), x, vf_splat(neutral))


cdef inline vf line_total(const Walk* w, vf x, Arithmetic kind) noexcept nogil:
    cdef vf total
    cdef int lane
    if not w.contiguous:
        return x
    total = vf_splat(vf_lane(x, 0))
    for lane in range(1, min(LANES, w.count)):
        total = combine(kind, vf_splat(vf_lane(x, lane)), total)
    return total


cdef inline void add_compensated(vf* total, vf* error, vf x) noexcept nogil:
    cdef vf corrected = vf_sub(x, error[0]), larger = vf_add(total[0], corrected)
    error[0] = vf_sub(vf_sub(larger, total[0]), corrected)
    total[0] = larger


cdef void softmax(const Lines* lines, float beta, bint log) noexcept nogil:
    cdef float lanes[LANES]
    cdef index first = 0, step
    cdef int lane
    cdef vf peak, total, error, x, term, rest, ones
    cdef Walk w
    while first < lines.inner:
        w = walk(lines, first)
        peak = vf_splat(-INFINITY)
        for step in range(w.steps):
            peak = vf_max_nan(masked(&w, step, read_step(&w, w.source, step), -INFINITY), peak)
        peak = vf_mul(line_total(&w, peak, MAX), vf_splat(-0.5))  # the difference of halves cannot overflow
        total = error = ones = vf_splat(0)
        for step in range(w.steps):
            x = vf_mul(vf_fma(read_step(&w, w.source, step), vf_splat(0.5), peak), vf_splat(2 * beta))
            term = masked(&w, step, full_exp(x), 0)
            write_step(&w, step, x if log else term)
            if log:  # a peak's term of 1 is summed apart, or it would swallow the small ones
                rest = vf_select(vf_greater(x, vf_splat(-1e-30)), vf_splat(0), term)
                ones, term = vf_add(ones, vf_sub(term, rest)), rest
            add_compensated(&total, &error, term)
        total = line_total(&w, total, ADD)
        if log:
            total = vf_add(total, vf_sub(line_total(&w, ones, ADD), vf_splat(1)))
            for lane in range(LANES):
                lanes[lane] = log1pf(vf_lane(total, lane))
            total = vf_load(lanes)
        for step in range(w.steps):
            x = read_step(&w, w.target, step)
            write_step(&w, step, vf_sub(x, total) if log else vf_div(x, total))
        first += LANES


cdef inline vf add_deviation(vf total, vf deviation, bint squared) noexcept nogil:
    return vf_fma(deviation, deviation, total) if squared else vf_add(total, deviation)


cdef inline vf mean_deviation(const char* line, index length, vf centre, bint squared) noexcept nogil:
    cdef vf totals[GROUP]
    cdef vf last
    cdef index done = 0
    cdef int i
    for i in range(GROUP):
        totals[i] = vf_splat(0)
    while done + GROUP * LANES <= length:
        for i in range(GROUP):
            totals[i] = add_deviation(totals[i], vf_sub(vf_load(line + 4 * done), centre), squared)
            done += LANES
    for i in range(GROUP):
        if done + LANES <= length:
            totals[i] = add_deviation(totals[i], vf_sub(vf_load(line + 4 * done), centre), squared)
        elif done < length:
            last = vf_sub(vf_load_part(line + 4 * done, length - done), centre)
            totals[i] = add_deviation(totals[i], vf_select(vi_first_lanes(length - done), last, vf_splat(0)), squared)
        done += LANES
    for i in range(1, GROUP):
        totals[0] = vf_add(totals[0], totals[i])
    return vf_splat(vf_lane(vf_lane_total(totals[0]), 0) / <float>length)


cdef inline void normalize_short_line(Lines line, bint centres, float epsilon, const float* scale,
                                      const float* offset) noexcept nogil:
    cdef const char* source = <const char*>line.source
    cdef vf mean = vf_splat(0), factor, x
    cdef index done = 0
    if centres:  # summing distances from one element keeps the digits of a line that is far from zero
        mean = vf_splat(line.source[0])
        mean = vf_add(mean, mean_deviation(source, line.length, mean, False))
    factor = vf_splat(<float>1 / sqrtf(vf_lane(mean_deviation(source, line.length, mean, True), 0) + epsilon))
    while done < line.length:
        x = vf_mul(vf_sub(fetch(source + 4 * done, line.length - done), mean), factor)
        if scale != NULL:
            x = vf_fma(x, vf_load(scale + done), vf_load(offset + done))
        put(<char*>(line.target + done), x, line.length - done)
        done += LANES


cdef inline void sum_columns(const Walk* w, index width, const vf* centres, bint squared, vf* sums) noexcept nogil:
    """Of the deviations in each of `width` vectors side by side, so that memory is read in runs."""
    cdef vf errors[SIDE_BY_SIDE]
    cdef vf x
    cdef index step, column, count
    for column in range(width):
        sums[column] = errors[column] = vf_splat(0)
    for step in range(w.steps):
        for column in range(width):
            count = w.count - step * w.shrink - column * LANES
            prefetch(w.source + (step + 8) * w.stride + column * VECTOR_BYTES)
            x = vf_sub(fetch(w.source + step * w.stride + column * VECTOR_BYTES, count), centres[column])
            x = x if count >= LANES else vf_select(vi_first_lanes(count), x, vf_splat(0))
            add_compensated(sums + column, errors + column, vf_mul(x, x) if squared else x)
    for column in range(width):
        sums[column] = line_total(w, sums[column], ADD)


cdef void normalize(const Lines* lines, bint centres, float epsilon, const float* scale,
                    const float* offset) noexcept nogil:
    cdef index first = 0, width, step, column, position, count
    cdef vf means[SIDE_BY_SIDE]
    cdef vf sums[SIDE_BY_SIDE]
    cdef vf x, length = vf_splat(lines.length)
    cdef Walk w
    if lines.inner == 1 and lines.length <= SHORT_LINE:
        normalize_short_line(lines[0], centres, epsilon, scale, offset)
        return
    while first < lines.inner:
        w, width = walk(lines, first), min(<index>SIDE_BY_SIDE, (lines.inner - first - 1) // LANES + 1)
        for column in range(width):
            means[column] = vf_splat(0)
        if centres:
            sum_columns(&w, width, means, False, sums)
            for column in range(width):
                means[column] = vf_div(sums[column], length)
        sum_columns(&w, width, means, True, sums)
        for column in range(width):
            sums[column] = vf_div(vf_splat(1), vf_sqrt(vf_add(vf_div(sums[column], length), vf_splat(epsilon))))
        for step in range(w.steps):
            for column in range(width):
                position = step * w.shrink + column * LANES
                count = w.count - position
                x = fetch(w.source + step * w.stride + column * VECTOR_BYTES, count)
                x = vf_mul(vf_sub(x, means[column]), sums[column])
                if scale != NULL:
                    x = vf_fma(x, vf_load(scale + first + position), vf_load(offset + first + position))
                put(w.target + step * w.stride + column * VECTOR_BYTES, x, count)
        first += width * LANES
