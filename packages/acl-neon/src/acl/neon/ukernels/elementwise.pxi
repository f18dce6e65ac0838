# Arithmetic on two operands, and conversions between element types.
# To add a kind, give it the name of its BinaryKind in codes.pxd, and a formula in `combine` or `combine_one`.

from libc.math cimport atan2f, copysignf, fmodf, powf
from libc.string cimport memcpy


cdef float combine_one(Arithmetic kind, float left, float right) noexcept nogil:
    cdef float rest
    if kind == POW:
        return powf(left, right)
    if kind == FLOOR_DIV:
        return floorf(left / right)
    if kind == ATAN2:
        return atan2f(left, right)
    rest = fmodf(left, right)
    if kind == FMOD:
        return rest
    if rest == 0:
        return copysignf(0, right)
    return rest + right if (rest < 0) != (right < 0) else rest


cdef inline vf combine(Arithmetic kind, vf left, vf right) noexcept nogil:
    cdef float lanes[LANES]
    cdef int i
    if kind == ADD:
        return vf_add(left, right)
    if kind == MUL:
        return vf_mul(left, right)
    if kind == SUB:
        return vf_sub(left, right)
    if kind == DIV:
        return vf_div(left, right)
    if kind == MIN:
        return vf_min_nan(left, right)
    if kind == MAX:
        return vf_max_nan(left, right)
    if kind == PRELU:
        return vf_select(vf_greater(left, vf_splat(0)), left, vf_mul(left, right))
    if kind == SQUARED_DIFFERENCE:
        return vf_mul(vf_sub(left, right), vf_sub(left, right))
    for i in range(LANES):
        lanes[i] = combine_one(kind, vf_lane(left, i), vf_lane(right, i))
    return vf_load(lanes)


cdef inline vf float_operand(Operand operand, index column, index count, bint plain) noexcept nogil:
    if not plain and operand.repeats:
        return vf_splat((<const float*>operand.data)[0])
    return fetch(operand.data + 4 * column, count)


cdef inline vi centred_operand(Operand operand, index column, bint plain) noexcept nogil:
    if not plain and operand.repeats:
        return vi_splat((<const short*>operand.data)[0])
    return vi_load_shorts(operand.data + 2 * column)


cdef inline void binary_vector(const Binary* b, index column, index count, Arithmetic kind, bint centred,
                               bint plain) noexcept nogil:
    cdef vi left, right, total
    cdef vf result
    if not centred:
        result = combine(kind, float_operand(b.left, column, count, plain),
                         float_operand(b.right, column, count, plain))
        put(b.out.data + 4 * column, clamped(result, b.clamp), count)
        return
    left = centred_operand(b.left, column, plain)
    right = centred_operand(b.right, column, plain)
    if kind == MUL:
        total = vi_mul(left, right)
    else:
        total = vi_add(vi_mul(left, vi_splat(b.left_factor)), vi_mul(right, vi_splat(b.right_factor)))
    put_shorts(b.out.data + 2 * column, requantized(total, vf_splat(b.scale), b.clamp), count)


cdef inline void binary_block(Binary b, Arithmetic kind, bint centred, bint plain) noexcept nogil:
    cdef index _, column
    for _ in range(b.out.rows):
        column = 0
        while column + LANES <= b.out.columns:
            binary_vector(&b, column, LANES, kind, centred, plain)
            column += LANES
        if column < b.out.columns:
            binary_vector(&b, column, b.out.columns - column, kind, centred, plain)
        b.left.data += b.left.stride
        b.right.data += b.right.stride
        b.out.data += b.out.stride


cdef void binary(const Binary* b) noexcept nogil:
    cdef bint plain = not (b.left.repeats or b.right.repeats)
    cdef Arithmetic kind = <Arithmetic>b.kind
    if b.element == CENTRED and plain and kind == ADD:
        binary_block(b[0], ADD, True, True)
    elif b.element == CENTRED:
        binary_block(b[0], kind, True, False)
    elif plain and kind == ADD:
        binary_block(b[0], ADD, False, True)
    elif plain and kind == MUL:
        binary_block(b[0], MUL, False, True)
    else:
        binary_block(b[0], kind, False, False)


cdef inline void convert_vector(const Conversion* c, const char* source, char* target, Element source_type,
                                Element target_type) noexcept nogil:
    cdef bint changes_width = source_type in (FLOAT32, FLOAT16) and target_type in (FLOAT32, FLOAT16)
    cdef vf x
    if source_type == FLOAT32:
        x = vf_load(source)
    elif source_type == FLOAT16:
        x = vf_load_halves(source)
    elif source_type == CENTRED:
        x = vf_from_ints(vi_load_shorts(source))
    else:
        x = vf_from_ints(vi_load_uint8(source) if source_type == UINT8 else vi_load_int8(source))
    if not changes_width:
        x = vf_mul(vf_add(x, vf_splat(c.before)), vf_splat(c.scale))
    if target_type == FLOAT32:
        vf_store(target, x)
    elif target_type == FLOAT16:
        vf_store_halves(target, x)
    else:
        if source_type == FLOAT32 or source_type == FLOAT16:
            x = vf_select(vf_greater(x, vf_splat(c.clamp.lowest)), x, vf_splat(c.clamp.lowest))
        vi_store_shorts(target, vi_round(clamped(x, c.clamp)))


cdef inline void convert_run(Conversion c, const char* source, char* target, index count, Element source_type,
                             Element target_type) noexcept nogil:
    cdef char tail[VECTOR_BYTES]
    while count >= LANES:
        convert_vector(&c, source, target, source_type, target_type)
        source += LANES * size_of(source_type)
        target += LANES * size_of(target_type)
        count -= LANES
    if count:
        vf_store(tail, vf_splat(0))
        copy_short(tail, source, count * size_of(source_type))
        convert_vector(&c, tail, tail, source_type, target_type)
        copy_short(target, tail, count * size_of(target_type))


cdef inline void round_to_bfloat16(const char* source, char* target, index count) noexcept nogil:
    """The target may start where the source does."""
    while count >= 2 * LANES:
        vi_store(target, vi_round_to_bfloat16(vf_load(source), vf_load(source + VECTOR_BYTES)))
        source, target, count = source + 2 * VECTOR_BYTES, target + VECTOR_BYTES, count - 2 * LANES
    if count:
        vi_store_bytes(target, vi_round_to_bfloat16(fetch(source, count),
                                                    fetch(source + VECTOR_BYTES, max(0, count - LANES))), 2 * count)


cdef void convert(const Conversion* c, const char* source, char* target, index count) noexcept nogil:
    cdef short before = <short>c.before
    cdef index i
    # Centring and its inverse only add, and the compiler vectorises these loops.
    if c.source == UINT8 and c.target == CENTRED:
        for i in range(count):
            (<short*>target)[i] = (<const unsigned char*>source)[i] + before
    elif c.source == INT8 and c.target == CENTRED:
        for i in range(count):
            (<short*>target)[i] = (<const signed char*>source)[i] + before
    elif c.source == CENTRED and (c.target == UINT8 or c.target == INT8):
        for i in range(count):
            target[i] = <char>((<const short*>source)[i] + before)
    elif size_of(c.source) == size_of(c.target) == 1:
        for i in range(count):
            target[i] = <char>(source[i] + before)
    elif HAS_BFLOAT16 and c.target == BFLOAT16:
        round_to_bfloat16(source, target, count)
    elif c.source == FLOAT16 and c.target == FLOAT32:
        convert_run(c[0], source, target, count, FLOAT16, FLOAT32)
    elif c.source == FLOAT32 and c.target == FLOAT16:
        convert_run(c[0], source, target, count, FLOAT32, FLOAT16)
    elif c.source == CENTRED and c.target == CENTRED:
        convert_run(c[0], source, target, count, CENTRED, CENTRED)
    else:
        convert_run(c[0], source, target, count, c.source, c.target)


cdef inline void interleave_planes(const char* planes, index plane_stride, float* out, index pixels,
                                   index channels) noexcept nogil:
    cdef index pixel, channel
    for pixel in range(pixels):
        for channel in range(channels):
            out[pixel * channels + channel] = (<const float*>(planes + channel * plane_stride))[pixel]


cdef void interleave(const char* planes, index plane_stride, Block out) noexcept nogil:
    if out.columns == 1:
        memcpy(out.data, planes, 4 * out.rows)
    elif out.columns == 3:  # with a constant count the compiler uses shuffles
        interleave_planes(planes, plane_stride, <float*>out.data, out.rows, 3)
    else:
        interleave_planes(planes, plane_stride, <float*>out.data, out.rows, out.columns)


cdef void copy_every_other(const char* source, index stride, Block out) noexcept nogil:
    cdef index _, column
    for _ in range(out.rows):
        column = 0
        while column < out.columns:
            column = min(column, out.columns - LANES)  # the last vector overlaps the one before
            vf_store(out.data + 4 * column, vf_load_every_other(source + 8 * column))
            column += LANES
        source += stride
        out.data += out.stride
