// Lays rows of N elements out as the `params` of a product: no bias, one SCALE, and centred weights in rows of NP.

KERNEL pack(Source src, Target dst ARGS) {
    const uint item = get_global_id(0);
    if (item >= ITEMS) return;
    const uint row = item / (uint)(NP / 4);
    const int n = (item - row * (NP / 4)) * 4;
    if (row == 0) {
        STORE4(S32, dst, n, (int4)(0));
        STORE4(F32, dst, SCALES_AT + n, (float4)(SCALE));
    }
    const int4 at = LANES_FROM((int)row * N + n, N - n);
    const sum4 quad = CENTRED(LOAD_LANES(SRC_T, src, at));
    Target weights = dst + 4 * (size_t)WEIGHTS_AT;
#if SUM_T == S32
    *TO(short4, weights, item) = convert_short4(quad);
#else
    STORE4(SRC_T, weights, item * 4, quad);
#endif
}
