#version 310 es
// Adds up SPLITS partial results of DST_SIZE elements, each [pixels][BATCHES][N], and applies the epilogue.
#include "common.glsl"
#define SRC_V V
#include "src.glsl"
#include "epilogue.glsl"

sum4 part_at(int index, int count) {
#if V == 4
    return load(index);
#else
    ivec4 at = neighbours(index, count);
    return GATHER(SRC_T, src, at);
#endif
}

void main() {
    if (!within(ITEM, ITEMS)) return;
    int run = over(ITEM, NP / 4), n = (ITEM - run * (NP / 4)) * 4, index = run * N + n;
    int channel = modulo(run, BATCHES) * BIAS_BATCH + n;
    sum4 sums = bias_at(channel) + residual_at(index, N - n);
    for (int first = 0; first < SPLITS; first += 4) {
        // Four at a time, so that their loads overlap.
        UNROLL for (int i = 0; i < 4; i++) {
            sums += only_if(first + i < SPLITS, part_at(min(first + i, SPLITS - 1) * DST_SIZE + index, N - n));
        }
    }
    store_result(index, channel, N - n, sums);
}
