// Two operands, broadcast. `table` has (extent, left stride, right stride) for each of RANK axes, innermost first,
// and from word PAIRS_AT on the bytes of the 8-bit results for each [left byte][right byte].
// An operand's STEP is 0 where one element serves all four lanes. KIND is a position in BinaryKind.

#if SUM_T == F32
HELPER float4 combine(float4 a, float4 b) {
#if KIND == 0
    return a + b;
#elif KIND == 1
    return a - b;
#elif KIND == 2
    return a * b;
#elif KIND == 3
    return a / b;
#elif KIND == 4
    // Division may be a few ulp off, which must not carry a whole quotient below its floor.
    const float4 quotient = a / b, refined = quotient + fma(-quotient, b, a) / b;
    return floor(select(quotient, refined, isfinite(refined)));
#elif KIND == 5
    return SMALLER(a, b);
#elif KIND == 6
    return LARGER(a, b);
#elif KIND == 7
    return pow(a, b);
#elif KIND == 8
    return (a - b) * (a - b);
#elif KIND == 9
    return select(a * b, a, a > 0.0f);
#endif
}
#endif

#define OPERAND(p, at, step) ((step) ? LOAD(SRC_T, p, at) : (sum4)(LOAD1(SRC_T, p, at)))

KERNEL binary(Source left, Source right, Table table, Target dst ARGS) {
    if (get_global_id(0) >= ITEMS) return;
    const int index = get_global_id(0) * V;
    uint rest = index, left_at = 0, right_at = 0;
    for (int axis = 0; axis < RANK; axis++) {
        const uint extent = table[3 * axis], outer = axis + 1 < RANK ? rest / extent : 0;
        left_at += (rest - outer * extent) * table[3 * axis + 1];
        right_at += (rest - outer * extent) * table[3 * axis + 2];
        rest = outer;
    }
    const sum4 a = OPERAND(left, left_at, LEFT_STEP), b = OPERAND(right, right_at, RIGHT_STEP);
#if SUM_T == F32
    const float4 result = activate(combine(a, b), ACT_A, ACT_B);
#elif KIND <= 1
    const int4 result = REQUANTIZE((a - LEFT_ZERO) * FIRST + (b - RIGHT_ZERO) * SECOND, SCALE);
#elif KIND == 2
    const int4 result = REQUANTIZE((a - LEFT_ZERO) * (b - RIGHT_ZERO), SCALE);
#else
    const int4 at = 4 * PAIRS_AT + (a & 255) * 256 + (b & 255);
    const int4 result = LOAD_LANES(DST_T, table, at);
#endif
    STORE(DST_T, dst, index, result);
}
