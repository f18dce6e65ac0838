# Stockham's fast Fourier transform. Each lane holds a line of its own, so no step crosses lanes.

cdef struct Complex:
    vf real
    vf imaginary


cdef inline Complex number(vf real, vf imaginary) noexcept nogil:
    cdef Complex z
    z.real, z.imaginary = real, imaginary
    return z


cdef inline Complex complex_at(const float* numbers, index place) noexcept nogil:
    return number(vf_load(numbers + 2 * LANES * place), vf_load(numbers + 2 * LANES * place + LANES))


cdef inline void put_complex(float* numbers, index place, Complex z) noexcept nogil:
    vf_store(numbers + 2 * LANES * place, z.real)
    vf_store(numbers + 2 * LANES * place + LANES, z.imaginary)


cdef inline Complex complex_sum(Complex a, Complex b) noexcept nogil:
    return number(vf_add(a.real, b.real), vf_add(a.imaginary, b.imaginary))


cdef inline Complex complex_difference(Complex a, Complex b) noexcept nogil:
    return number(vf_sub(a.real, b.real), vf_sub(a.imaginary, b.imaginary))


cdef inline Complex conjugate(Complex z) noexcept nogil:
    return number(z.real, vf_sub(vf_splat(0), z.imaginary))


cdef inline Complex turned(Complex z, const float* root) noexcept nogil:
    cdef vf real = vf_splat(root[0]), imaginary = vf_splat(root[1])
    return number(vf_sub(vf_mul(z.real, real), vf_mul(z.imaginary, imaginary)),
                  vf_fma(z.real, imaginary, vf_mul(z.imaginary, real)))


cdef inline void butterfly(const Complex* x, Complex* y, int radix, const float* roots, index step) noexcept nogil:
    """The transform of `radix` numbers, whose roots of unity are `step` floats apart."""
    cdef Complex even, odd, across
    cdef int j, k, power
    if radix == 2:
        y[0], y[1] = complex_sum(x[0], x[1]), complex_difference(x[0], x[1])
    elif radix == 4:
        even, odd = complex_sum(x[0], x[2]), complex_sum(x[1], x[3])
        y[0], y[2] = complex_sum(even, odd), complex_difference(even, odd)
        even = complex_difference(x[0], x[2])
        across = number(vf_sub(x[1].imaginary, x[3].imaginary), vf_sub(x[3].real, x[1].real))
        y[1], y[3] = complex_sum(even, across), complex_difference(even, across)
    else:
        for k in range(radix):
            y[k], power = x[0], 0
            for j in range(1, radix):
                power += k - (radix if power + k >= radix else 0)
                y[k] = complex_sum(y[k], turned(x[j], roots + power * step) if k else x[j])


cdef inline void fourier_pass(const float* source, float* target, index length, index done, int radix,
                              const float* roots, index step) noexcept nogil:
    """`done` is the product of the earlier passes' radices."""
    cdef Complex x[LARGEST_RADIX]
    cdef Complex y[LARGEST_RADIX]
    cdef index part = length // radix, p, q
    cdef int j
    for p in range(part // done):
        for q in range(done):
            for j in range(radix):
                x[j] = complex_at(source, q + done * p + j * part)
            butterfly(x, y, radix, roots, part * step)
            for j in range(radix):
                put_complex(target, q + done * (radix * p + j),
                            turned(y[j], roots + p * j * done * step) if j else y[j])


cdef void untangle(const float* halves, float* target, index length, const float* roots) noexcept nogil:
    """From the transform of a real line's pairs, read as `length` complex numbers, to its own first length + 1."""
    cdef Complex a, b, total
    cdef index k
    for k in range(length + 1):
        a, b = complex_at(halves, k if k < length else 0), complex_at(halves, length - k if k else 0)
        total = complex_sum(number(vf_add(a.real, b.real), vf_sub(a.imaginary, b.imaginary)),
                            turned(number(vf_add(a.imaginary, b.imaginary), vf_sub(b.real, a.real)), roots + 2 * k))
        put_complex(target, k, number(vf_mul(total.real, vf_splat(0.5)), vf_mul(total.imaginary, vf_splat(0.5))))


cdef void fourier(const Transforming* t) noexcept nogil:
    cdef bint halves = t.parts == 1 and t.length % 2 == 0
    cdef index length = t.length // 2 if halves else t.length, step = 4 if halves else 2
    cdef index done = 1, line, k, apart = LANES if halves or t.parts == 2 else 2 * LANES
    cdef float* numbers = t.scratch
    cdef float* other = t.scratch + 2 * LANES * (t.length + 1)
    cdef float scale = 1.0 / t.length if t.inverse else 1
    cdef float sign = -1 if t.inverse else 1  # the inverse transform is the conjugate of the conjugate's
    cdef float* out
    cdef int radix
    if t.lines < LANES or apart > LANES:
        memset(numbers, 0, 8 * LANES * length)
    for line in range(t.lines):
        for k in range(t.length * t.parts):
            numbers[k * apart + line] = t.source[line * t.length * t.parts + k]
    for k in range(length if t.inverse and t.parts == 2 else 0):
        put_complex(numbers, k, conjugate(complex_at(numbers, k)))
    while done < length:
        radix = 4 if length // done % 4 == 0 else 2
        while length // done % radix:
            radix += 1
        if radix == 4:
            fourier_pass(numbers, other, length, done, 4, t.roots, step)
        elif radix == 2:
            fourier_pass(numbers, other, length, done, 2, t.roots, step)
        elif radix == 5:
            fourier_pass(numbers, other, length, done, 5, t.roots, step)
        else:
            fourier_pass(numbers, other, length, done, radix, t.roots, step)
        numbers, other, done = other, numbers, done * radix
    if halves:
        untangle(numbers, other, length, t.roots)
        numbers = other
        for k in range(length + 1, t.bins):  # the upper bins mirror the lower ones
            put_complex(numbers, k, conjugate(complex_at(numbers, t.length - k)))
    for line in range(t.lines):
        out = t.target + 2 * t.bins * line
        for k in range(t.bins):
            out[2 * k] = scale * numbers[2 * k * LANES + line]
            out[2 * k + 1] = sign * scale * numbers[(2 * k + 1) * LANES + line]
