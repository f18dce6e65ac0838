// Softmax or its logarithm. For an 8-bit tensor, `terms` has the term for each distance from the largest element.
#include "lanes.cl"

#if SUM_T == F32
#define TERM(x) exp(((x) - peak) * BETA)
#else
#define TERM(x) ((int4)(terms[(peak - (x)).s0], terms[(peak - (x)).s1], terms[(peak - (x)).s2], terms[(peak - (x)).s3]))

// (term << 16) / total by long division, since small devices have no 64-bit integers.
HELPER int4 share(int4 term, int4 total) {
    uint4 rest = as_uint4(term);
    int4 quotient = 0;
    for (int bit = 0; bit <= 16; bit++) {
        const int4 fits = rest >= as_uint4(total);
        quotient = 2 * quotient - fits;
        rest = (rest - as_uint4(total & fits)) << 1;
    }
    return quotient;
}
#endif

KERNEL softmax(Source src, Table terms, Target dst ARGS) {
    local sum4 shared[WG];
    const uint index = min(ROW, (uint)ITEMS - 1) * V, outer = index / (uint)INNER;
    const int start = outer * (LENGTH - 1) * INNER + index;
    sum4 peak = LEAST, total = 0;
    for (int i = LANE; i < LENGTH; i += LANES) peak = combine(MAXIMUM, peak, LOAD(SRC_T, src, start + i * INNER));
    peak = across_lanes(MAXIMUM, peak, shared);
#if IS_LOG
    // `total` leaves out one peak's term of 1, which would swallow the small ones.
    float4 ties = 0;
    for (int i = LANE; i < LENGTH; i += LANES) {
        const float4 x = LOAD(SRC_T, src, start + i * INNER);
        const int4 is_peak = x - peak == 0;
        ties -= convert_float4(is_peak);
        total += select(TERM(x), (float4)0, is_peak);
    }
    total = across_lanes(ADD, total, shared);
    total += across_lanes(ADD, ties, shared) - 1;
#else
    for (int i = LANE; i < LENGTH; i += LANES) {
        const sum4 x = LOAD(SRC_T, src, start + i * INNER);
        total += TERM(x);
    }
    total = across_lanes(ADD, total, shared);
#endif
    for (int i = LANE; i < (ROW < ITEMS ? LENGTH : 0); i += LANES) {
        const sum4 x = LOAD(SRC_T, src, start + i * INNER);
#if SUM_T == F32
        const float4 result = IS_LOG ? (x - peak) * BETA - log1p(total) : TERM(x) / total;
#else
        const int4 result = REQUANTIZE(share(TERM(x), total), SCALE);
#endif
        STORE(DST_T, dst, start + i * INNER, result);
    }
}
