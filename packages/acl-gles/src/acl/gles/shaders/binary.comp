#version 310 es
// Two operands, broadcast. `table` has (extent, left stride, right stride) for each of RANK axes, innermost first,
// and from word PAIRS_AT on the bytes of the 8-bit results for each [left byte][right byte].
// An operand's STEP is 0 where one element serves all four lanes. KIND is a position in BinaryKind.
#include "common.glsl"
#define DST_SLOT 3
#include "dst.glsl"

#if V == 4
READS(0, Left, SrcQuad, left);
READS(1, Right, SrcQuad, right);
sum4 spread(sum4 quad, int at, int step) { return step != 0 ? quad : sum4(quad[at & 3]); }
#define OPERAND(name, at, step) spread(LOAD4(SRC_T, name, at), at, step)
#else
READS(0, Left, uint, left);
READS(1, Right, uint, right);
#define OPERAND(name, at, step) sum4(LOAD1(SRC_T, name, at))
#endif
READS(2, Table, uint, table);

#if SUM_T == F32
#include "activation.glsl"

#if KIND == 4
// GLSL's quotient may be a few ulp off, which would carry a whole one below its floor, so this divides the mantissas.
float rounded_quotient(float a, float b) {
    float rough = a / b;
    ivec2 bits = floatBitsToInt(abs(vec2(a, b))), exponents = bits >> 23, mantissas = bits & 0x7fffff | 0x800000;
    if (!within((floatBitsToInt(rough) >> 23 & 255) - 2, 252) || min(exponents.x, exponents.y) == 0) return rough;
    int shift = mantissas.x < mantissas.y ? 1 : 0, rest = mantissas.x << shift, quotient = 0;
    for (int bit = 0; bit < 25; bit++) {
        int fits = rest >= mantissas.y ? 1 : 0;
        quotient = 2 * quotient + fits;
        rest = 2 * (rest - fits * mantissas.y);
    }
    return sign(rough) * intBitsToFloat((exponents.x - exponents.y - shift + 126 << 23) + (quotient + 1 >> 1));
}
#elif KIND == 7
#include "power.glsl"
#endif

#define EACH(f, a, b) vec4(f(a.x, b.x), f(a.y, b.y), f(a.z, b.z), f(a.w, b.w))

vec4 combine(vec4 a, vec4 b) {
#if KIND == 0
    return a + b;
#elif KIND == 1
    return a - b;
#elif KIND == 2
    return a * b;
#elif KIND == 3
    return a / b;
#elif KIND == 4
    return floor(EACH(rounded_quotient, a, b));
#elif KIND == 5
    return smaller(a, b);
#elif KIND == 6
    return larger(a, b);
#elif KIND == 7
    return EACH(power, a, b);
#elif KIND == 8
    return (a - b) * (a - b);
#elif KIND == 9
    return where_positive(a, a, a * b);
#endif
}
#elif KIND <= 2
#include "scaling.glsl"
#endif

void main() {
    if (!within(ITEM, ITEMS)) return;
    int index = ITEM * V, rest = index, left_at = 0, right_at = 0;
    for (int axis = 0; axis < RANK; axis++) {
        int extent = int(table[3 * axis]), outer = axis + 1 < RANK ? over(rest, extent) : 0;
        left_at += (rest - outer * extent) * int(table[3 * axis + 1]);
        right_at += (rest - outer * extent) * int(table[3 * axis + 2]);
        rest = outer;
    }
    sum4 a = OPERAND(left, left_at, LEFT_STEP), b = OPERAND(right, right_at, RIGHT_STEP);
#if SUM_T == F32
    store(index, activate(combine(a, b)));
#elif KIND <= 1
    store(index, scaled((a - LEFT_ZERO) * FIRST + (b - RIGHT_ZERO) * SECOND, SCALE));
#elif KIND == 2
    store(index, scaled((a - LEFT_ZERO) * (b - RIGHT_ZERO), SCALE));
#else
    ivec4 at = 4 * PAIRS_AT + (a & 255) * 256 + (b & 255);
    store(index, GATHER(DST_T, table, at));
#endif
}
