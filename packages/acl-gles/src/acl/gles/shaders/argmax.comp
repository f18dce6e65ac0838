#version 310 es
// The index of the first largest element along the middle axis of [outer][LENGTH][INNER], or of the LAST.
// NaN counts as the largest.
#include "common.glsl"

READS(0, Src, uint, src);
layout(std430, binding = 1) restrict writeonly buffer Dst { int dst[]; };

// An integer that sorts as the element does.
int rank_of(int index) {
    sum1 x = LOAD1(SRC_T, src, index);
#if SUM_T == F32
    int size = floatBitsToInt(x) & 0x7fffffff;
    return size > 0x7f800000 ? 0x7fffffff : floatBitsToInt(x) < 0 ? -size : size;
#else
    return x;
#endif
}

void main() {
    if (!within(ITEM, ITEMS)) return;
    int start = over(ITEM, INNER) * (LENGTH - 1) * INNER + ITEM, best = 0, peak = rank_of(start);
    for (int i = 1; i < LENGTH; i++) {
        int rank = rank_of(start + i * INNER);
        if (LAST != 0 ? rank >= peak : rank > peak) {
            peak = rank;
            best = i;
        }
    }
#if DST_T == S64
    dst[2 * ITEM] = best;
    dst[2 * ITEM + 1] = 0;
#else
    dst[ITEM] = best;
#endif
}
