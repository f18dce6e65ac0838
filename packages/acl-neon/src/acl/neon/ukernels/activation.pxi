# Activation functions. Those that networks apply to large maps are vectorised; the rest go to the C library.
# To add one, give it the name of its ActivationFunction here, and a formula in `apply` or `apply_to_one`.

from libc.math cimport NAN, atanf, ceilf, cosf, erff, expf, expm1f, fabsf, floorf, log1pf, logf, sinf, sinhf


cpdef enum Function:
    CLAMP  # any function that only clamps
    LEAKY_RELU
    LOGISTIC
    TANH
    ABS
    SQUARE
    SQRT
    LINEAR
    HARD_SWISH
    SWISH
    GELU
    GELU_TANH
    HARD_SIGMOID
    EXP
    RSQRT
    SOFT_RELU  # from here on, `apply_to_one` has them
    ELU
    LOG
    ERF
    FLOOR
    CEIL
    SIN
    COS
    ATAN
    SINH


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


cdef inline vf over_one_plus_exp(vf numerator, vf x, vf factor) noexcept nogil:
    """numerator / (1 + exp(x * factor)). The exponential is a Pade quotient, which shares the one division."""
    cdef vf shifter = vf_splat(12582912 + 127)
    # Two to the 128 is infinite, which makes the quotient zero however large the numerator is.
    cdef vf power = clamped(vf_mul(x, vf_mul(factor, vf_splat(1.44269504))), Clamp(-120, 128))
    cdef vf biased = vf_add(power, shifter), rest = vf_sub(power, vf_sub(biased, shifter)), square = vf_mul(rest, rest)
    cdef vf even = vf_fma(square, vf_splat(1 / 64.0), vf_splat(20.8136898 / 64))
    cdef vf odd = vf_mul(rest, vf_fma(square, vf_splat(0.0577622650 / 64), vf_splat(7.21347520 / 64)))
    cdef vf below = vf_sub(even, odd)
    return vf_div(vf_mul(numerator, below), vf_fma(vf_add(even, odd), vf_power_of_two(biased), below))


cdef inline vf hyperbolic_tangent(vf x) noexcept nogil:
    cdef vf size = vf_abs(x), square = vf_mul(x, x)
    cdef vf far = vf_sub(vf_splat(1), over_one_plus_exp(vf_splat(2), size, vf_splat(2)))
    cdef vf near = vf_fma(vf_fma(square, vf_splat(-17.0 / 315), vf_splat(2.0 / 15)), square, vf_splat(-1.0 / 3))
    near = vf_fma(vf_mul(near, square), size, size)
    return vf_with_sign(vf_select(vf_greater(size, vf_splat(0.2)), far, near), x)


cdef inline vf gelu(vf x) noexcept nogil:
    # The normal distribution's tail, by Abramowitz and Stegun's formula 26.2.17.
    cdef vf t = vf_div(vf_splat(1), vf_fma(vf_abs(x), vf_splat(0.2316419), vf_splat(1)))
    cdef vf tail = vf_fma(t, vf_splat(1.330274429), vf_splat(-1.821255978))
    tail = vf_fma(t, vf_fma(t, vf_fma(t, tail, vf_splat(1.781477937)), vf_splat(-0.356563782)), vf_splat(0.319381530))
    tail = vf_mul(vf_mul(t, tail), bounded_exp(vf_fma(vf_mul(x, x), vf_splat(-0.5), vf_splat(-0.918938533))))
    return vf_mul(x, vf_select(vf_greater(x, vf_splat(0)), vf_sub(vf_splat(1), tail), tail))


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
        return gelu(x)
    if function == GELU_TANH:
        return over_one_plus_exp(x, vf_mul(x, vf_fma(vf_mul(x, x), vf_splat(0.044715), vf_splat(1))),
                                 vf_splat(-1.59576912))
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
    return vf_splat(NAN)


cdef inline float apply_to_one(Function function, float x, float a) noexcept nogil:
    if function == SOFT_RELU:
        return (x if x > 0 else 0) + log1pf(expf(-fabsf(x)))
    if function == ELU:
        return x if x > 0 else a * expm1f(x)
    if function == LOG:
        return logf(x)
    if function == ERF:
        return erff(x)
    if function == SIN:
        return sinf(x)
    if function == COS:
        return cosf(x)
    if function == ATAN:
        return atanf(x)
    if function == SINH:
        return sinhf(x)
    return floorf(x) if function == FLOOR else ceilf(x) if function == CEIL else NAN


cdef inline void activate_block(Function function, const Activation* activation, const char* source, index stride,
                                Block out) noexcept nogil:
    cdef vf a = vf_splat(activation.a), b = vf_splat(activation.b)
    cdef index _, column
    for _ in range(out.rows):
        column = 0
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
    else:
        activate_block(function, activation, source, stride, out)
