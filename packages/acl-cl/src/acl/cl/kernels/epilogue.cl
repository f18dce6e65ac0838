// Bias, residual and activation or requantization, applied at the store.
// `params` holds, in 32-bit words: the bias, the scales at SCALES_AT, and the weights at WEIGHTS_AT.

#if V == 4
#define STORE_LANES(type, p, i, lanes, count) STORE4(type, p, i, lanes)
#else
#define STORE_LANES(type, p, i, lanes, count)                 \
    do {                                                      \
        STORE1(type, p, i, (lanes).x);                        \
        if ((count) > 1) STORE1(type, p, (i) + 1, (lanes).y); \
        if ((count) > 2) STORE1(type, p, (i) + 2, (lanes).z); \
        if ((count) > 3) STORE1(type, p, (i) + 3, (lanes).w); \
    } while (0)
#endif

// What a sum starts from: four channels of the residual from element `index` on, or `count` where fewer are left.
// Loading it first hides the wait behind the arithmetic.
HELPER sum4 initial_sums(Source residual, int index, int count ARGS) {
#if SUM_T == F32 && !PARTIAL
    if (HAS_RESIDUAL) {
#if V == 4
        return LOAD4(DST_T, residual, index);
#else
        return LOAD_LANES(DST_T, residual, LANES_FROM(index, count));
#endif
    }
#endif
    return 0;
}

// PARTIAL stores the bare sums.
HELPER void store_result(Source params, Target dst, int index, int channel, int count, sum4 sums ARGS) {
#if PARTIAL
    STORE_LANES(SUM_T, dst, index, sums, count);
#elif SUM_T == S32
    const int4 result = REQUANTIZE(sums + LOAD4(S32, params, channel), LOAD4(F32, params, SCALES_AT + channel));
    STORE_LANES(DST_T, dst, index, result, count);
#else
    const float4 result = activate(sums + LOAD4(F32, params, channel), ACT_A, ACT_B);
    STORE_LANES(DST_T, dst, index, result, count);
#endif
}
