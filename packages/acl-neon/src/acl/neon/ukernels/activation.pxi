# Activation functions. Those that networks apply to large maps are vectorised; the rest go to the C library.
# To add one, give it the name of its ActivationFunction in codes.pxd, and a formula in `apply` or `apply_to_one`.

from libc.math cimport (NAN, acosf, acoshf, asinf, asinhf, atanf, atanhf, ceilf, cosf, coshf, expf, expm1f, fabsf,
                        floorf, log1pf, logf, sinf, sinhf, tanf)

cdef enum:
    GROUP = 4  # vectors that go through a long formula side by side
    FARTHEST_TAIL = 12  # standard deviations


cdef inline vf bounded_exp(vf x) noexcept nogil:
    """exp(x) within 2e-7, for x clamped to +-87: a power of two times a Taylor series on the remainder."""
    cdef vf shifter = vf_splat(12582912 + 127), biased, whole, series
    x = clamped(x, Clamp(-87, 87))
    biased = vf_fma(x, vf_splat(1.44269504), shifter)
    whole = vf_sub(biased, shifter)
    x = vf_fma(whole, vf_splat(2.12194440e-4), vf_fma(whole, vf_splat(-0.693359375), x))
    series = vf_fma(x, vf_splat(1.0 / 720), vf_splat(1.0 / 120))
    series = vf_fma(x, series, vf_splat(1.0 / 24))
    series = vf_fma(x, series, vf_splat(1.0 / 6))
    series = vf_fma(x, series, vf_splat(0.5))
    series = vf_fma(x, series, vf_splat(1))
    return vf_mul(vf_fma(x, series, vf_splat(1)), vf_power_of_two(biased))


cdef inline vf full_exp(vf x) noexcept nogil:
    cdef vf root = bounded_exp(vf_mul(x, vf_splat(0.5)))  # squaring overflows and underflows as exp does
    return vf_mul(root, root)


# These functions are long chains of dependent steps. Each step is taken for `count` vectors before the next one, or
# the processor would mostly wait.

cdef inline void horner_step(vf* totals, const vf* x, float coefficient, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        totals[i] = vf_fma(totals[i], x[i], vf_splat(coefficient))


cdef inline void powers_of_two(vf* x, int count) noexcept nogil:
    """2 ** x in place, within 2e-7, for x between -126 and 127."""
    cdef vf shifter = vf_splat(12582912 + 127)
    cdef vf biased[GROUP]
    cdef vf series[GROUP]
    cdef int i
    for i in range(count):
        biased[i], series[i] = vf_add(x[i], shifter), vf_splat(0.00132647425)
    for i in range(count):
        x[i] = vf_sub(x[i], vf_sub(biased[i], shifter))
    horner_step(series, x, 0.009671518, count)
    horner_step(series, x, 0.0555073376, count)
    horner_step(series, x, 0.24022242, count)
    horner_step(series, x, 0.693146978, count)
    horner_step(series, x, 1, count)
    for i in range(count):
        x[i] = vf_mul(series[i], vf_power_of_two(biased[i]))


cdef inline void normal_tails(const vf* sizes, vf* tails, int count) noexcept nogil:
    """The normal distribution's mass beyond sizes of 0 to FARTHEST_TAIL. A minimax polynomial gives its logarithm."""
    cdef int i
    for i in range(count):
        tails[i] = vf_splat(2.6573506e-05)
    horner_step(tails, sizes, -0.000711012907, count)
    horner_step(tails, sizes, 0.0078856768, count)
    horner_step(tails, sizes, -0.0531052176, count)
    horner_step(tails, sizes, -0.459001827, count)
    horner_step(tails, sizes, -1.15112768, count)
    horner_step(tails, sizes, -1, count)
    powers_of_two(tails, count)


cdef inline void gelus(vf* x, int count) noexcept nogil:
    cdef vf sizes[GROUP]
    cdef vf tails[GROUP]
    cdef int i
    for i in range(count):
        sizes[i] = vf_min(vf_splat(FARTHEST_TAIL), vf_abs(x[i]))
    normal_tails(sizes, tails, count)
    for i in range(count):
        x[i] = vf_sub(vf_max(vf_splat(0), x[i]), vf_mul(sizes[i], tails[i]))


cdef inline void divide_by_one_plus_exp(vf* numerators, const vf* x, vf factor, int count) noexcept nogil:
    """numerator / (1 + exp(x * factor)) in place. The exponential is a Pade quotient, which shares the one division."""
    cdef vf shifter = vf_splat(12582912 + 127), square, below
    cdef vf rest[GROUP]
    cdef vf biased[GROUP]
    cdef vf even[GROUP]
    cdef vf odd[GROUP]
    cdef int i
    for i in range(count):
        # Two to the 128 is infinite, which makes the quotient zero however large the numerator is.
        rest[i] = clamped(vf_mul(x[i], vf_mul(factor, vf_splat(1.44269504))), Clamp(-120, 128))
    for i in range(count):
        biased[i] = vf_add(rest[i], shifter)
        rest[i] = vf_sub(rest[i], vf_sub(biased[i], shifter))
    for i in range(count):
        square = vf_mul(rest[i], rest[i])
        even[i] = vf_fma(square, vf_splat(1 / 64.0), vf_splat(20.8136898 / 64))
        odd[i] = vf_mul(rest[i], vf_fma(square, vf_splat(0.0577622650 / 64), vf_splat(7.21347520 / 64)))
    for i in range(count):
        below = vf_sub(even[i], odd[i])
        numerators[i] = vf_div(vf_mul(numerators[i], below),
                               vf_fma(vf_add(even[i], odd[i]), vf_power_of_two(biased[i]), below))


cdef inline vf over_one_plus_exp(vf numerator, vf x, vf factor) noexcept nogil:
    divide_by_one_plus_exp(&numerator, &x, factor, 1)
    return numerator


cdef inline vf hyperbolic_tangent(vf x) noexcept nogil:
    cdef vf size = vf_abs(x), square = vf_mul(x, x)
    cdef vf far = vf_sub(vf_splat(1), over_one_plus_exp(vf_splat(2), size, vf_splat(2)))
    cdef vf near = vf_fma(vf_fma(square, vf_splat(-17.0 / 315), vf_splat(2.0 / 15)), square, vf_splat(-1.0 / 3))
    near = vf_fma(vf_mul(near, square), size, size)
    return vf_with_sign(vf_select(vf_greater(size, vf_splat(0.2)), far, near), x)


cdef inline vf error_function(vf x) noexcept nogil:
    cdef vf size = vf_abs(x), square = vf_mul(x, x), near = vf_splat(0.0041670422), tail
    cdef vf deviations = vf_min(vf_splat(FARTHEST_TAIL), vf_mul(size, vf_splat(1.41421356)))
    normal_tails(&deviations, &tail, 1)
    horner_step(&near, &square, -0.0263695458, 1)
    horner_step(&near, &square, 0.112740649, 1)
    horner_step(&near, &square, -0.376119671, 1)
    horner_step(&near, &square, 1.12837909, 1)
    return vf_with_sign(vf_select(vf_greater(size, vf_splat(0.75)), vf_fma(tail, vf_splat(-2), vf_splat(1)),
                                  vf_mul(near, size)), x)


cdef inline vf nearest_whole(vf x) noexcept nogil:
    cdef vf size = vf_abs(x), shifter = vf_splat(8388608)  # floats from here on have no fraction
    return vf_select(vf_greater(shifter, size), vf_with_sign(vf_sub(vf_add(size, shifter), shifter), x), x)


cdef inline vf gelu_cubic(vf x) noexcept nogil:
    return vf_mul(x, vf_fma(vf_mul(x, x), vf_splat(0.044715), vf_splat(1)))


cdef inline vf apply(Function function, vf x, vf a, vf b) noexcept nogil:
    if function == CLAMP:
        return vf_min(a, vf_max(b, x))
    if function == LEAKY_RELU:
        return vf_select(vf_greater(x, vf_splat(0)), x, vf_mul(a, x))
    if function == LINEAR:
        return vf_fma(a, x, b)
    if function == HARD_SIGMOID:
        return clamped(vf_fma(a, x, b), Clamp(0, 1))
    if function == HARD_SWISH:
        return vf_mul(x, clamped(vf_fma(x, vf_splat(1.0 / 6), vf_splat(0.5)), Clamp(0, 1)))
    if function == LOGISTIC:
        return over_one_plus_exp(vf_splat(1), x, vf_splat(-1))
    if function == SWISH:
        return over_one_plus_exp(x, x, vf_sub(vf_splat(0), a))
    if function == TANH:
        return vf_mul(a, hyperbolic_tangent(vf_mul(b, x)))
    if function == GELU:
        gelus(&x, 1)
        return x
    if function == GELU_TANH:
        return over_one_plus_exp(x, gelu_cubic(x), vf_splat(-1.59576912))
    if function == ERF:
        return error_function(x)
    if function == EXP:
        return full_exp(x)
    if function == ABS:
        return vf_abs(x)
    if function == SQUARE:
        return vf_mul(x, x)
    if function == SQRT:
        return vf_sqrt(x)
    if function == RSQRT:
        return vf_div(vf_splat(1), vf_sqrt(x))
    if function == SIGN:
        return vf_select(vf_greater(vf_abs(x), vf_splat(0)), vf_with_sign(vf_splat(1), x), x)
    if function == ROUND:
        return nearest_whole(x)
    if function == SOFTSIGN:
        return vf_div(x, vf_add(vf_splat(1), vf_abs(x)))
    return vf_splat(NAN)


cdef inline float apply_to_one(Function function, float x, float a) noexcept nogil:
    if function == SOFT_RELU:
        return (x if x > 0 else 0) + log1pf(expf(-fabsf(x)))
    if function == ELU:
        return x if x > 0 else a * expm1f(x)
    if function == THRESHOLDED_RELU:
        return 0 if x <= a else x
    if function == LOG:
        return logf(x)
    if function == SIN:
        return sinf(x)
    if function == COS:
        return cosf(x)
    if function == ATAN:
        return atanf(x)
    if function == SINH:
        return sinhf(x)
    if function == TAN:
        return tanf(x)
    if function == ASIN:
        return asinf(x)
    if function == ACOS:
        return acosf(x)
    if function == COSH:
        return coshf(x)
    if function == ASINH:
        return asinhf(x)
    if function == ACOSH:
        return acoshf(x)
    if function == ATANH:
        return atanhf(x)
    if function == LOG1P:
        return log1pf(x)
    if function == EXPM1:
        return expm1f(x)
    return floorf(x) if function == FLOOR else ceilf(x) if function == CEIL else NAN


cdef inline void activate_group(Function function, vf a, const char* source, char* target) noexcept nogil:
    cdef vf x[GROUP]
    cdef vf exponents[GROUP]
    cdef int i
    for i in range(GROUP):
        x[i] = vf_held(vf_load(source + i * VECTOR_BYTES))
        exponents[i] = x[i] if function == SWISH else gelu_cubic(x[i])
    if function == GELU:
        gelus(x, GROUP)
    else:
        divide_by_one_plus_exp(x, exponents, vf_sub(vf_splat(0), a) if function == SWISH else vf_splat(-1.59576912),
                               GROUP)
    for i in range(GROUP):
        vf_store(target + i * VECTOR_BYTES, x[i])


cdef inline void activate_block(Function function, const Activation* activation, const char* source, index stride,
                                Block out) noexcept nogil:
    cdef vf a = vf_splat(activation.a), b = vf_splat(activation.b)
    cdef index _, column
    for _ in range(out.rows):
        column = 0
        while function in (SWISH, GELU, GELU_TANH) and column + GROUP * LANES <= out.columns:
            activate_group(function, a, source + 4 * column, out.data + 4 * column)
            column += GROUP * LANES
        while column + LANES <= out.columns:
            vf_store(out.data + 4 * column, apply(function, vf_held(vf_load(source + 4 * column)), a, b))
            column += LANES
        if column < out.columns:
            vf_store_part(out.data + 4 * column,
                          apply(function, vf_load_part(source + 4 * column, out.columns - column), a, b),
                          out.columns - column)
        source += stride
        out.data += out.stride


cdef void activate(const Activation* activation, const char* source, index stride, Block out) noexcept nogil:
    cdef Function function = <Function>activation.function
    cdef index row, column
    if stride == out.stride == 4 * out.columns:
        out.columns *= out.rows
        out.rows = 1
    if function >= SOFT_RELU:
        for row in range(out.rows):
            for column in range(out.columns):
                (<float*>(out.data + row * out.stride))[column] = apply_to_one(
                    function, (<const float*>(source + row * stride))[column], activation.a)
    elif function == CLAMP:
        activate_block(CLAMP, activation, source, stride, out)
    elif function == LINEAR:
        activate_block(LINEAR, activation, source, stride, out)
    elif function == LEAKY_RELU:
        activate_block(LEAKY_RELU, activation, source, stride, out)
    elif function == HARD_SWISH:
        activate_block(HARD_SWISH, activation, source, stride, out)
    elif function == SWISH:
        activate_block(SWISH, activation, source, stride, out)
    elif function == GELU:
        activate_block(GELU, activation, source, stride, out)
    elif function == GELU_TANH:
        activate_block(GELU_TANH, activation, source, stride, out)
    elif function == TANH:
        activate_block(TANH, activation, source, stride, out)
    elif function == ROUND:
        activate_block(ROUND, activation, source, stride, out)
    else:
        activate_block(function, activation, source, stride, out)
