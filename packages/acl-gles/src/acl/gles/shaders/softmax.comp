#version 310 es
// Softmax or its logarithm. For an 8-bit tensor, `terms` has the term for each distance from the largest element.
#define DST_SLOT 2
#include "lanes.glsl"

#if SUM_T == F32
vec4 term(vec4 x, vec4 peak) {
    vec4 exponent = (x - peak) * BETA;
    return keep_nan(exp(exponent), exponent);
}

vec4 result(vec4 x, vec4 peak, vec4 total) {
    return keep_nan(IS_LOG != 0 ? (x - peak) * BETA - log_one_plus(total) : term(x, peak) / total, total);
}
#else
#include "scaling.glsl"
READS(1, Terms, int, terms);

ivec4 term(ivec4 x, ivec4 peak) {
    ivec4 gap = peak - x;
    return ivec4(terms[gap.x], terms[gap.y], terms[gap.z], terms[gap.w]);
}

// (term << 16) / total needs 48 bits. The rounded float quotient is right or one too high, and its remainder, which
// fits 32 bits, is then negative.
ivec4 result(ivec4 x, ivec4 peak, ivec4 total) {
    ivec4 own = term(x, peak), share = ivec4(vec4(own) / vec4(total) * 65536.0 + 0.5);
    share += ((own << 16) - share * total) >> 31;
    return scaled(share, SCALE);
}
#endif

void main() {
    int index = min(ROW, ITEMS - 1) * V, start = over(index, INNER) * (LENGTH - 1) * INNER + index;
    sum4 peak = sum4(LEAST), total = sum4(0);
    for (int i = LANE; i < LENGTH; i += LANES) peak = larger(peak, load(start + i * INNER));
    peak = across_lanes(MAXIMUM, peak);
#if IS_LOG
    // `total` leaves out one peak's term of 1, which would swallow the small ones.
    ivec4 ties = ivec4(0);
    for (int i = LANE; i < LENGTH; i += LANES) {
        vec4 x = load(start + i * INNER);
        bvec4 is_peak = equal(floatBitsToUint(x - peak) << 1, uvec4(0));
        ties += ivec4(is_peak);
        total += mix(term(x, peak), vec4(0.0), is_peak);
    }
    total = across_lanes(ADD, total);
    total += vec4(ivec4(across_lanes(ADD, vec4(ties))) - 1);  // as integers, which a compiler may not regroup
#else
    for (int i = LANE; i < LENGTH; i += LANES) total += term(load(start + i * INNER), peak);
    total = across_lanes(ADD, total);
#endif
    for (int i = LANE; i < (ROW < ITEMS ? LENGTH : 0); i += LANES) {
        store(start + i * INNER, result(load(start + i * INNER), peak, total));
    }
}
