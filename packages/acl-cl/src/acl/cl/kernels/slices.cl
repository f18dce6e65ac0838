// Where a group's sums end. The bias is added last, which keeps it out of the registers until then.
#include "product"

#if SUM_T == F32
typedef float sum1;
#else
typedef int sum1;
#endif
#ifdef BYTES_T
#include "byte_products"
#else
#define PADDING 0
#define ADD_PRODUCTS(sums, x, weights) sums += (x) * (weights)
#endif
#define WEIGHTS(k, n) load_weights(BATCH * WEIGHT_BATCH + (k) * NP + (n))

HELPER void store_biased(int m, int n, sum4 sums ARGS) {
    if (m < M && n < N) store_quad(m, n, sums + bias_at(BATCH * BIAS_BATCH + n PASS) PASS);
}

// Adds up the tiles that the slices have left in `tiles`, as [KS][BM][BN / 4], and stores the result.
HELPER void store_slices(local const sum4 *tiles ARGS) {
    SYNCHRONISE();
    for (uint at = ID; at < BM * BN / 4; at += WG) {
        const int m = FIRST_ROW + at / (BN / 4), n = FIRST_COLUMN + at % (BN / 4) * 4;
        sum4 sums = residual_quad(m, n PASS);
        UNROLL for (int slice = 0; slice < KS; slice++) sums += tiles[slice * (BM * BN / 4) + at];
        store_biased(m, n, sums PASS);
    }
}
