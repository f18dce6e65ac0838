#version 310 es
// Implicit GEMM through shared memory. The next BK terms are fetched into registers while the present ones are used,
// and with two STAGES a step needs one barrier.
#include "product.glsl"

// Patches are stored as quads of terms, [BK / 4][A_PITCH], since some drivers store one lane of a shared vector by
// rewriting all four. The slack spreads the quads of one patch over the banks.
#define A_ACROSS (BK / 4)
#define A_PITCH (BM + (BK < 16 ? 4 : BK < 32 ? 2 : 1))
#define A_QUADS (A_ACROSS * A_PITCH)
#define A_DOWN (WG / A_ACROSS)
#define A_FETCHES ((BM + A_DOWN - 1) / A_DOWN)
#define A_ROW(i) (over(ID, A_ACROSS) + (i) * A_DOWN)
#define A_QUAD modulo(ID, A_ACROSS)
#define B_ACROSS (BN / 4)
#define B_DOWN (WG / B_ACROSS)
#define B_FETCHES ((BK + B_DOWN - 1) / B_DOWN)
#define B_TERM(i) (over(ID, B_ACROSS) + (i) * B_DOWN)
#define B_QUAD modulo(ID, B_ACROSS)
#define STAGE_QUADS (A_QUADS + BK * B_ACROSS)

shared sum4 tile[STAGES * STAGE_QUADS > SLICE_QUADS ? STAGES * STAGE_QUADS : SLICE_QUADS];
#include "slices.glsl"

ivec3 patches[A_FETCHES];
sum4 next_a[A_FETCHES], next_b[B_FETCHES];

void fetch(int first, int end) {
    int k = first + 4 * A_QUAD;
    bool whole_steps = modulo(K, BK) == 0 && modulo(K_CHUNK, BK) == 0;
    UNROLL for (int lane = 0; lane < 4; lane += VC) {
        ivec3 term = term_of(k + lane);
        UNROLL for (int i = 0; i < A_FETCHES; i++) {
            sum4 x = input_at(patches[i] + term, whole_steps || k + lane < end);
            next_a[i] = VC == 4 ? x : sum4(next_a[i].yzw, x.x);
        }
    }
    int n = min(FIRST_COLUMN + 4 * B_QUAD, NP - 4);
    UNROLL for (int i = 0; i < B_FETCHES; i++) {
        int term = first + B_TERM(i);
        if (whole_steps && BK % B_DOWN == 0) next_b[i] = weights_at(term, n);
        else next_b[i] = only_if(term < end, weights_at(min(term, end - 1), n));
    }
}

void stash(int stage) {
    UNROLL for (int i = 0; i < A_FETCHES; i++) {
        if (BM % A_DOWN == 0 || A_ROW(i) < BM) tile[stage + A_QUAD * A_PITCH + A_ROW(i)] = next_a[i];
    }
    UNROLL for (int i = 0; i < B_FETCHES; i++) {
        if (BK % B_DOWN == 0 || B_TERM(i) < BK) tile[stage + A_QUADS + B_TERM(i) * B_ACROSS + B_QUAD] = next_b[i];
    }
}

// Adds the products of four terms, whose patches start at tile[a] and whose weights start at tile[b].
void accumulate(int a, int b) {
    sum4 x[TM];
    UNROLL for (int i = 0; i < TM; i++) x[i] = tile[a + i * ROWS];
    UNROLL for (int t = 0; t < 4; t++) {
        UNROLL for (int j = 0; j < QUADS; j++) {
            sum4 weights = tile[b + t * B_ACROSS + j * COLUMNS];
            UNROLL for (int i = 0; i < TM; i++) sums[i * QUADS + j] += x[i][t] * weights;
        }
    }
}

void main() {
    int end = FIRST_TERM + min(K_CHUNK, K - FIRST_TERM);
    UNROLL for (int i = 0; i < A_FETCHES; i++) {
        patches[i] = patch_of(FIRST_ROW + A_ROW(i));
        next_a[i] = sum4(0);
    }
    fetch(FIRST_TERM, end);
    start_sums();
    int stage = 0;
    for (int k = FIRST_TERM; k < end; k += BK) {
        stash(stage);
        SYNCHRONISE();
        if (k + BK < end) fetch(k + BK, end);
        int a = stage + SLICE * A_PITCH + ROW, b = stage + A_QUADS + SLICE * BN + COLUMN;
        UNROLL for (int quad = 0; quad < A_ACROSS; quad += KS) {
            if (A_ACROSS % KS == 0 || quad + SLICE < A_ACROSS) accumulate(a + quad * A_PITCH, b + quad * BN);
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
    store_sums();
}
