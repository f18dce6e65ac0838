// Adds up SPLITS partial results of DST_SIZE elements, each [pixels][BATCHES][N], and applies the epilogue.
#include "epilogue.cl"

KERNEL finish(Source src, Source params, Source residual, Target dst ARGS) {
    const uint item = get_global_id(0);
    if (item >= ITEMS) return;
    const uint run = item / (uint)(NP / 4);
    const int n = (item - run * (NP / 4)) * 4, index = run * N + n;
    sum4 sums = initial_sums(residual, index, N - n PASS);
    for (int split = 0; split < SPLITS; split++) {
#if V == 4
        sums += LOAD4(SRC_T, src, split * DST_SIZE + index);
#else
        const int4 at = LANES_FROM(split * DST_SIZE + index, N - n);
        sums += LOAD_LANES(SRC_T, src, at);
#endif
    }
    store_result(params, dst, index, run % (uint)BATCHES * BIAS_BATCH + n, N - n, sums PASS);
}
