// Implicit GEMM through local memory. The next BK terms are fetched into registers while the present ones are used,
// and with two STAGES a step needs one barrier. VC is 4 where four terms are neighbours in the input.
#define PAIRS_ROWS
#include "slices"

#define A_PITCH (BM + 4)  // patches are stored transposed; the slack spreads a row's terms over the banks
#define A_QUADS (BK * A_PITCH / 4)
#define STAGE_QUADS (A_QUADS + BK * BN / 4)
#define A_ACROSS (BK / VC)  // items that fetch one patch
#define A_DOWN (WG / A_ACROSS)
#define A_FETCHES ((BM + A_DOWN - 1) / A_DOWN)
#define B_DOWN (WG / (BN / 4))
#define B_FETCHES ((BK + B_DOWN - 1) / B_DOWN)

#if VC == 4
typedef sum4 Fetched;
#define FETCH(i) load_src(i)
#else
typedef sum1 Fetched;
#define FETCH(i) load_src(i).x
#endif

#define A_ROW(i) (over(ID, A_ACROSS) + (i) * A_DOWN)
#define A_TERM (modulo(ID, A_ACROSS) * VC)
#define B_TERM(i) (over(ID, BN / 4) + (i) * B_DOWN)
#define B_QUAD modulo(ID, BN / 4)
#define OWN_ROW(i) (((i) / 4 * ROWS + row) * 4 + (i) % 4)
#define OWN_QUAD(j) ((j) * COLUMNS + column)

HELPER void fetch(const ivec3 *patches, int k, int end, Fetched *a, sum4 *b ARGS) {
    const ivec3 term = term_of(k + A_TERM PASS);
    UNROLL for (int i = 0; i < A_FETCHES; i++) {
        a[i] = PADDING;
        if ((BM % A_DOWN == 0 || A_ROW(i) < BM) && k + A_TERM < end && INSIDE(patches[i] + term))
            a[i] = CENTRED(FETCH((patches[i] + term).z));
    }
    const int n = min(FIRST_COLUMN + B_QUAD * 4, NP - 4);
    UNROLL for (int i = 0; i < B_FETCHES; i++) {
        b[i] = 0;
        if ((BK % B_DOWN == 0 || B_TERM(i) < BK) && k + B_TERM(i) < end) b[i] = WEIGHTS(k + B_TERM(i), n);
    }
}

HELPER void stash(local sum4 *stage, const Fetched *a, const sum4 *b) {
    UNROLL for (int i = 0; i < A_FETCHES; i++) {
        if (BM % A_DOWN != 0 && A_ROW(i) >= BM) continue;
        local sum1 *at = (local sum1 *)stage + A_TERM * A_PITCH + A_ROW(i);
#if VC == 4
        at[0] = a[i].x;
        at[A_PITCH] = a[i].y;
        at[2 * A_PITCH] = a[i].z;
        at[3 * A_PITCH] = a[i].w;
#else
        at[0] = a[i];
#endif
    }
    UNROLL for (int i = 0; i < B_FETCHES; i++)
        if (BK % B_DOWN == 0 || B_TERM(i) < BK) stage[A_QUADS + B_TERM(i) * (BN / 4) + B_QUAD] = b[i];
}

SHARED sum4 shared[STAGES * STAGE_QUADS > SLICE_QUADS ? STAGES * STAGE_QUADS : SLICE_QUADS];

KERNEL {
    const int column = COLUMN, row = ROW, slice = SLICE;
    const int end = FIRST_TERM + min(K_CHUNK, K - FIRST_TERM);

    ivec3 patches[A_FETCHES];
    UNROLL for (int i = 0; i < A_FETCHES; i++) patches[i] = patch_of(FIRST_ROW + A_ROW(i) PASS);
    Fetched next_a[A_FETCHES];
    sum4 next_b[B_FETCHES];
    fetch(patches, FIRST_TERM, end, next_a, next_b PASS);
    sum4 sums[TM][QUADS];
    UNROLL for (int i = 0; i < TM; i++) UNROLL for (int j = 0; j < QUADS; j++)
        sums[i][j] = KS > 1 ? 0 : residual_quad(FIRST_ROW + OWN_ROW(i), FIRST_COLUMN + OWN_QUAD(j) * 4 PASS);

    int stage = 0;
    for (int k = FIRST_TERM; k < end; k += BK) {
        stash(shared + stage, next_a, next_b);
        SYNCHRONISE();
        fetch(patches, k + BK, end, next_a, next_b PASS);
        local const sum4 *a = shared + stage + slice * (BK / KS) * (A_PITCH / 4) + row;
        local const sum4 *b = shared + stage + A_QUADS + slice * (BK / KS) * (BN / 4) + column;
        UNROLL for (int t = 0; t < BK / KS; t++) {
            sum4 weights[QUADS];
            UNROLL for (int j = 0; j < QUADS; j++) weights[j] = b[t * (BN / 4) + j * COLUMNS];
            UNROLL for (int i = 0; i < TM / 4; i++) {
                const sum4 x = a[t * (A_PITCH / 4) + i * ROWS];
                UNROLL for (int j = 0; j < QUADS; j++) {
                    ADD_PRODUCTS(sums[4 * i][j], x.x, weights[j]);
                    ADD_PRODUCTS(sums[4 * i + 1][j], x.y, weights[j]);
                    ADD_PRODUCTS(sums[4 * i + 2][j], x.z, weights[j]);
                    ADD_PRODUCTS(sums[4 * i + 3][j], x.w, weights[j]);
                }
            }
        }
#if STAGES == 2
        stage = STAGE_QUADS - stage;
#else
        SYNCHRONISE();
#endif
    }

#if KS > 1 && STAGES == 2
    SYNCHRONISE();
#endif
    UNROLL for (int i = 0; i < TM; i++) {
        UNROLL for (int j = 0; j < QUADS; j++) {
#if KS > 1
            shared[(slice * BM + OWN_ROW(i)) * (BN / 4) + OWN_QUAD(j)] = sums[i][j];
#else
            store_biased(FIRST_ROW + OWN_ROW(i), FIRST_COLUMN + OWN_QUAD(j) * 4, sums[i][j] PASS);
#endif
        }
    }
#if KS > 1
    store_slices(shared PASS);
#endif
}
