#version 310 es
// Lays rows of N elements out as the `params` of a product: no bias, one SCALE, and centred weights in rows of NP.
#include "common.glsl"

READS(0, Src, uint, src);
layout(std430, binding = 1) restrict writeonly buffer Dst { uvec2 dst[]; };

void store_four_words(int word, uvec4 words) {
    dst[word >> 1] = words.xy;
    dst[(word >> 1) + 1] = words.zw;
}

void main() {
    if (!within(ITEM, ITEMS)) return;
    int row = over(ITEM, NP / 4), n = (ITEM - row * (NP / 4)) * 4;
    if (row == 0) {
        store_four_words(n, uvec4(0u));
        store_four_words(SCALES_AT + n, uvec4(floatBitsToUint(SCALE)));
    }
    ivec4 at = neighbours(row * N + n, N - n);
    sum4 quad = CENTRED(GATHER(SRC_T, src, at));
#if SRC_T == F32
    store_four_words(WEIGHTS_AT + 4 * ITEM, floatBitsToUint(quad));
#elif SRC_T == F16
    dst[(WEIGHTS_AT >> 1) + ITEM] = uvec2(packHalf2x16(quad.xy), packHalf2x16(quad.zw));
#else
    dst[(WEIGHTS_AT >> 1) + ITEM] = uvec2(quad.xz) & 0xffffu | uvec2(quad.yw) << 16;
#endif
}
