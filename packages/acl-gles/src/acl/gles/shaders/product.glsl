// What the shaders share that compute a convolution as the product of an M x K matrix of patches, which is never
// stored, and K x N weights in rows of NP. Row m is an output pixel, and k is (ky * KW + kx) * C + c.
// The grid is (tiles of BM x BN, parts of K_CHUNK terms, batch); the batch counts groups or separate products.
// VC is 4 where four terms are neighbours in the input.
#include "common.glsl"
#define SRC_V VC
#include "src.glsl"
#include "epilogue.glsl"

#define BATCH GROUP.z
#define TILES_ACROSS over(N + BN - 1, BN)
#define FIRST_ROW (over(GROUP.x, TILES_ACROSS) * BM)
#define FIRST_COLUMN (modulo(GROUP.x, TILES_ACROSS) * BN)
#define FIRST_TERM (GROUP.y * K_CHUNK)

// An invocation holds TM x TN sums. The group is KS slices of ROWS x COLUMNS, and each slice takes its share of K.
#define ROWS (BM / TM)
#define COLUMNS (BN / TN)
#define QUADS (TN / 4)
#define COLUMN modulo(ID, COLUMNS)
#define ROW modulo(over(ID, COLUMNS), ROWS)
#define SLICE (KS > 1 ? over(ID, COLUMNS * ROWS) : 0)
#define SLICE_QUADS (KS > 1 ? KS * BM * BN / 4 : 0)

// A place is (x, y, offset): where a patch starts in the input, or how far a term lies from its patch's start.
ivec3 patch_of(int row) {
    int m = min(row, M - 1);
#if POINTWISE
    return ivec3(0, 0, BATCH * SRC_BATCH + m * SRC_PIXEL);
#else
    int line = over(m, OW), image = over(line, OH);
    int y = (line - image * OH) * SH - PT, x = (m - line * OW) * SW - PL;
    return ivec3(x, y, BATCH * SRC_BATCH + image * SRC_IMAGE + (y * W + x) * SRC_PIXEL);
#endif
}

ivec3 term_of(int k) {
#if POINTWISE
    return ivec3(0, 0, k);
#else
    int tap = over(k, C), ky = over(tap, KW), y = ky * DH, x = (tap - ky * KW) * DW;
    return ivec3(x, y, (y * W + x) * SRC_PIXEL + (k - tap * C) * SRC_CHANNEL);
#endif
}

// Whether a patch's start plus a term lies in the input, and not in its padding.
bool is_inside(ivec3 place) { return POINTWISE != 0 || all(bvec2(within(place.x, W), within(place.y, H))); }

int weight_index(int k, int n) { return BATCH * WEIGHT_BATCH + k * NP + min(n, NP - 4); }
int output_index(int m, int n) { return BATCH * DST_BATCH + m * DST_PIXEL + n; }

sum4 bias_quad(int n) { return bias_at(BATCH * BIAS_BATCH + min(n, NP - 4)); }

sum4 residual_quad(int m, int column) {
    int n = min(column, NP - 4);
    return residual_at(output_index(min(m, M - 1), n), N - n);
}

void store_quad(int m, int n, sum4 total) {
    if (m < M && n < N) store_result(GROUP.y * DST_SIZE + output_index(m, n), BATCH * BIAS_BATCH + n, N - n, total);
}
