// Direct convolution: each invocation slides over the taps with TM pixels x TN channels in registers, and reads input
// and weights through the cache.
#include "product"

#if KS > 1
shared sum4 tile[SLICE_QUADS];
#endif
#include "slices"

#ifdef HALF_PRODUCTS  // four terms are multiplied and added in F16, and the long sum stays in F32
#define PRECISION mediump
#else
#define PRECISION highp
#endif

KERNEL {
    int m = FIRST_ROW + ROW, n = FIRST_COLUMN + COLUMN * 4;
#if KS == 1
    if (m >= M || n >= N) return;
#endif
    int begin = FIRST_TERM, end = begin + min(K_CHUNK, K - begin);

    ivec3 patches[TM];
    UNROLL for (int i = 0; i < TM; i++) patches[i] = patch_of(m + i * ROWS);
    start_sums();

    for (int k = begin - modulo(begin, C); k < end; k += C) {
        ivec3 tap = term_of(k);
        int last = min(C, end - k);
        for (int c = max(0, begin - k) + SLICE * VC; c < last; c += KS * VC) {
            ivec3 term = tap + ivec3(0, 0, VC == 4 ? c : c * SRC_CHANNEL);
            PRECISION sum4 x[TM];
            UNROLL for (int i = 0; i < TM; i++) {
                ivec3 place = patches[i] + term;
                bool inside = INSIDE(place);
                x[i] = only_if(inside, CENTRED(load_src(inside ? place.z : 0)));
            }
#ifdef HALF_PRODUCTS
            UNROLL for (int j = 0; j < QUADS; j++) {
                mediump vec4 parts[TM];
                UNROLL for (int t = 0; t < 4; t++) {
                    mediump vec4 weights = load_weights(WEIGHT_INDEX(k + c + t, n + j * COLUMNS * 4));
                    UNROLL for (int i = 0; i < TM; i++) parts[i] = t == 0 ? x[i][t] * weights : parts[i] + x[i][t] * weights;
                }
                UNROLL for (int i = 0; i < TM; i++) sums[i * QUADS + j] += parts[i];
            }
#else
            UNROLL for (int t = 0; t < VC; t++) {
                UNROLL for (int j = 0; j < QUADS; j++) {
                    sum4 weights = load_weights(WEIGHT_INDEX(k + c + t, n + j * COLUMNS * 4));
                    UNROLL for (int i = 0; i < TM; i++) sums[i * QUADS + j] += x[i][t] * weights;
                }
            }
#endif
        }
    }
    store_sums();
}
