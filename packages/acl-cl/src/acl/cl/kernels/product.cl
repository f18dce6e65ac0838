// What the kernels share that compute a convolution as the product of an M x K matrix of patches, which is never
// stored, and K x N weights in rows of NP. Row m is an output pixel, and k is (ky * KW + kx) * C + c.
// The grid is (tiles of BM x BN, parts of K_CHUNK terms, batch); the batch counts groups or separate products.
#include "epilogue.cl"

#define BATCH ((int)get_group_id(2))
#define TILES_ACROSS ((uint)(N + BN - 1) / BN)
#define FIRST_ROW ((int)((uint)get_group_id(0) / TILES_ACROSS) * BM)
#define FIRST_COLUMN ((int)((uint)get_group_id(0) % TILES_ACROSS) * BN)
#define FIRST_TERM ((int)get_group_id(1) * K_CHUNK)

// Where a patch starts in the input, or how far a term lies from its patch's start.
typedef struct {
    int y, x, offset;
} Place;

HELPER Place patch_of(uint m ARGS) {
    m = min(m, (uint)M - 1);
#if POINTWISE
    const Place patch = {0, 0, BATCH * SRC_BATCH + m * SRC_PIXEL};
#else
    const uint line = m / (uint)OW, image = line / (uint)OH;
    const int y = (line - image * OH) * SH - PT, x = (m - line * OW) * SW - PL;
    const Place patch = {y, x, BATCH * SRC_BATCH + image * SRC_IMAGE + ((uint)y * W + x) * SRC_PIXEL};
#endif
    return patch;
}

HELPER Place term_of(uint k ARGS) {
#if POINTWISE
    const Place term = {0, 0, k};
#else
    const uint tap = k / (uint)C, ky = tap / (uint)KW, y = ky * DH, x = (tap - ky * KW) * DW;
    const Place term = {y, x, (y * W + x) * SRC_PIXEL + (k - tap * C) * SRC_CHANNEL};
#endif
    return term;
}

#if POINTWISE
#define INSIDE(patch, term) true
#else
#define INSIDE(patch, term) ((uint)((patch).y + (term).y) < (uint)H && (uint)((patch).x + (term).x) < (uint)W)
#endif
#define OFFSET(patch, term) ((int)((uint)(patch).offset + (uint)(term).offset))
#define WEIGHTS(k, n) LOAD4(WEIGHT_T, params + 4 * (size_t)WEIGHTS_AT, BATCH * WEIGHT_BATCH + (k) * NP + (n))

HELPER sum4 initial_quad(Source residual, int m, int n ARGS) {
    n = min(n, NP - 4);
    return initial_sums(residual, BATCH * DST_BATCH + min(m, M - 1) * DST_PIXEL + n, N - n PASS);
}

HELPER void store_quad(Source params, Target dst, int m, int n, sum4 sums ARGS) {
    if (m >= M || n >= N) return;
    const int index = (int)get_group_id(1) * DST_SIZE + BATCH * DST_BATCH + m * DST_PIXEL + n;
    store_result(params, dst, index, BATCH * BIAS_BATCH + n, N - n, sums PASS);
}

// An item holds TM x TN sums. The group is KS slices of ROWS x COLUMNS items, and each slice takes its share of K.
#define ROWS (BM / TM)
#define COLUMNS (BN / TN)
#define QUADS (TN / 4)

// Adds up the tiles that the slices have left in `tiles`, as [KS][BM][BN / 4], and stores the result.
HELPER void store_slices(Source params, Source residual, Target dst, local const sum4 *tiles ARGS) {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint at = get_local_id(0); at < BM * BN / 4; at += WG) {
        const int m = FIRST_ROW + at / (BN / 4), n = FIRST_COLUMN + at % (BN / 4) * 4;
        sum4 sums = initial_quad(residual, m, n PASS);
        UNROLL for (int slice = 0; slice < KS; slice++) sums += tiles[slice * (BM * BN / 4) + at];
        store_quad(params, dst, m, n, sums PASS);
    }
}
