// Layer and instance normalization. `affine` has C scales and then C offsets, as F32, for the tensor's last axis.
#include "lanes.cl"

KERNEL normalize_rows(Source src, Source affine, Target dst ARGS) {
    local float4 shared[WG];
    const uint index = min(ROW, (uint)ITEMS - 1) * V, outer = index / (uint)INNER;
    const int start = outer * (LENGTH - 1) * INNER + index;
    // Summing differences from the first element keeps a large mean from swallowing the small digits.
    const float4 first = LOAD(SRC_T, src, start);
    float4 mean = 0.0f, variance = 0.0f;
    for (int i = LANE; i < LENGTH; i += LANES) mean += LOAD(SRC_T, src, start + i * INNER) - first;
    mean = across_lanes(ADD, mean, shared) / (float)LENGTH;
    for (int i = LANE; i < LENGTH; i += LANES) {
        const float4 deviation = LOAD(SRC_T, src, start + i * INNER) - first - mean;
        variance += deviation * deviation;
    }
    const float4 factor = rsqrt(across_lanes(ADD, variance, shared) / (float)LENGTH + EPSILON);
    for (int i = LANE; i < (ROW < ITEMS ? LENGTH : 0); i += LANES) {
        const int at = start + i * INNER, c = (uint)at % (uint)C;
        const float4 normal = (LOAD(SRC_T, src, at) - first - mean) * factor;
        STORE(DST_T, dst, at, normal * LOAD(F32, affine, c) + LOAD(F32, affine, C + c));
    }
}
