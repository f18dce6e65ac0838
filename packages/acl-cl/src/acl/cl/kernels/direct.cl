// Direct convolution: each item slides over the taps with TM pixels x TN channels in registers, and reads input and
// weights through the cache. VC is 4 where four channels are neighbours in the input.
#include "slices"

#ifdef HALF_PRODUCTS  // four terms are multiplied and added in F16, and the long sum stays in F32
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
HELPER float4 in_half_products(float4 terms, float4 a, float4 b, float4 c, float4 d) {
    const half4 x = convert_half4(terms);
    return convert_float4(x.x * convert_half4(a) + x.y * convert_half4(b) + x.z * convert_half4(c) + x.w * convert_half4(d));
}
#endif

SHARED sum4 shared[KS > 1 ? SLICE_QUADS : 1];

KERNEL {
    const uint id = get_local_id(0);
    const int column = id % COLUMNS, row = id / COLUMNS % ROWS, slice = KS > 1 ? id / (COLUMNS * ROWS) : 0;
    const int m = FIRST_ROW + row * TM, n = FIRST_COLUMN + column * 4;
#if KS == 1
    if (m >= M || n >= N) return;
#endif
    const int begin = FIRST_TERM, end = begin + min(K_CHUNK, K - begin);

    ivec3 patches[TM];
    sum4 sums[TM][QUADS];
    UNROLL for (int i = 0; i < TM; i++) {
        patches[i] = patch_of(m + i PASS);
        UNROLL for (int j = 0; j < QUADS; j++)
            sums[i][j] = KS > 1 ? 0 : residual_quad(m + i, n + j * COLUMNS * 4 PASS);
    }
    int columns[QUADS];
    UNROLL for (int j = 0; j < QUADS; j++) columns[j] = min(n + j * COLUMNS * 4, NP - 4);

    for (int k = begin - (uint)begin % (uint)C; k < end; k += C) {
        const ivec3 tap = term_of(k PASS);
        const int last = min(C, end - k);
        for (int c = max(0, begin - k) + slice * VC; c < last; c += KS * VC) {
            sum4 weights[VC][QUADS];
            UNROLL for (int t = 0; t < VC; t++)
                UNROLL for (int j = 0; j < QUADS; j++) weights[t][j] = WEIGHTS(k + c + t, columns[j]);
            UNROLL for (int i = 0; i < TM; i++) {
#if VC == 4
                sum4 x = PADDING;
                if (INSIDE(patches[i] + tap)) x = CENTRED(load_src((patches[i] + tap).z + c));
                UNROLL for (int j = 0; j < QUADS; j++) {
#ifdef HALF_PRODUCTS
                    sums[i][j] += in_half_products(x, weights[0][j], weights[1][j], weights[2][j], weights[3][j]);
#else
                    ADD_PRODUCTS(sums[i][j], x.x, weights[0][j]);
                    ADD_PRODUCTS(sums[i][j], x.y, weights[1][j]);
                    ADD_PRODUCTS(sums[i][j], x.z, weights[2][j]);
                    ADD_PRODUCTS(sums[i][j], x.w, weights[3][j]);
#endif
                }
#else
                sum1 x = PADDING;
                if (INSIDE(patches[i] + tap)) x = CENTRED(load_src((patches[i] + tap).z + c * SRC_CHANNEL).x);
                UNROLL for (int j = 0; j < QUADS; j++) ADD_PRODUCTS(sums[i][j], x, weights[0][j]);
#endif
            }
        }
    }

#if KS > 1
    UNROLL for (int i = 0; i < TM; i++)
        UNROLL for (int j = 0; j < QUADS; j++)
            shared[(slice * BM + row * TM + i) * (BN / 4) + j * COLUMNS + column] = sums[i][j];
    store_slices(shared PASS);
#else
    UNROLL for (int i = 0; i < TM; i++)
        UNROLL for (int j = 0; j < QUADS; j++)
            store_biased(m + i, n + j * COLUMNS * 4, sums[i][j] PASS);
#endif
}
