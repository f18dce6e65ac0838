#version 310 es
// Adds up SPLITS partial results of DST_SIZE elements, each [pixels][BATCHES][N], and applies the epilogue.
#include "common.glsl"
#define SRC_V V
#include "src.glsl"
#include "epilogue.glsl"

void main() {
    if (!within(ITEM, ITEMS)) return;
    int run = over(ITEM, NP / 4), n = (ITEM - run * (NP / 4)) * 4, index = run * N + n;
    sum4 sums = residual_at(index, N - n);
    UNROLL for (int split = 0; split < SPLITS; split++) {
#if V == 4
        sums += load(split * DST_SIZE + index);
#else
        ivec4 at = neighbours(split * DST_SIZE + index, N - n);
        sums += GATHER(SRC_T, src, at);
#endif
    }
    store_result(index, modulo(run, BATCHES) * BIAS_BATCH + n, N - n, sums);
}
