// Implicit GEMM through shared memory. The next BK terms are fetched into registers while the present ones are used.
// A second stage in shared memory would save a barrier, but leaves room for too few groups.
#define PAIRS_ROWS
#include "product"

// Patches are stored as quads of terms, [BK / 4][A_PITCH], since some drivers store one lane of a shared vector by
// rewriting all four. The slack spreads the quads of one patch over the banks.
#define A_ACROSS (BK / 4)
#define A_PITCH (BM + (31 + BK) / BK)
#define A_QUADS (A_ACROSS * A_PITCH)
#define A_DOWN (WG / A_ACROSS)
#define A_FETCHES ((BM + A_DOWN - 1) / A_DOWN)
#define A_ROW(i) (over(ID, A_ACROSS) + (i) * A_DOWN)
#define A_QUAD modulo(ID, A_ACROSS)
#define B_ACROSS (BN / 4)
#define B_FETCHES ((BK * B_ACROSS + WG - 1) / WG)
#define B_FOR_ALL(i) (((i) + 1) * WG <= BK * B_ACROSS)
#define B_TERM(i) (WG % B_ACROSS == 0 ? over(ID, B_ACROSS) + (i) * (WG / B_ACROSS) : over(ID + (i) * WG, B_ACROSS))
#define B_QUAD(i) modulo(WG % B_ACROSS == 0 ? ID : ID + (i) * WG, B_ACROSS)
#define STAGE_QUADS (A_QUADS + BK * B_ACROSS)
#define WHOLE_STEPS (modulo(K, BK) == 0)

shared sum4 tile[STAGE_QUADS > SLICE_QUADS ? STAGE_QUADS : SLICE_QUADS];
#include "slices"

ivec3 patches[A_FETCHES];

// What `fetch` loads is left untouched until `stash`, since the first use of a load waits for it.
#if VC == 4
src_words next_a[A_FETCHES];
#else
sum4 next_a[A_FETCHES];
#endif
bool present[A_FETCHES * 4 / VC];
weights_words next_b[B_FETCHES];

void fetch(int first, int end) {
    int k = first + 4 * A_QUAD;
    UNROLL for (int lane = 0; lane < 4 / VC; lane++) {
        ivec3 term = term_of(k + lane);
        UNROLL for (int i = 0; i < A_FETCHES; i++) {
            ivec3 place = patches[i] + term;
            bool wanted = all(bvec2(WHOLE_STEPS || k + lane < end, INSIDE(place)));
            present[i * 4 / VC + lane] = wanted;
#if VC == 4
            next_a[i] = fetch_src(wanted ? place.z : 0);
#else
            next_a[i][lane] = load_src(wanted ? place.z : 0).x;
#endif
        }
    }
    UNROLL for (int i = 0; i < B_FETCHES; i++) {
        int term = WHOLE_STEPS && B_FOR_ALL(i) ? first + B_TERM(i) : min(first + B_TERM(i), end - 1);
        next_b[i] = fetch_weights(WEIGHT_INDEX(term, FIRST_COLUMN + 4 * B_QUAD(i)));
    }
}

void stash(int terms_left) {
    UNROLL for (int i = 0; i < A_FETCHES; i++) {
#if VC == 4
        sum4 x = only_if(present[i], CENTRED(decode_src(next_a[i])));
#else
        sum4 x;
        UNROLL for (int lane = 0; lane < 4; lane++) x[lane] = only_if(present[i * 4 + lane], CENTRED(next_a[i]))[lane];
#endif
        if ((i + 1) * A_DOWN <= BM || A_ROW(i) < BM) tile[A_QUAD * A_PITCH + A_ROW(i)] = x;
    }
    UNROLL for (int i = 0; i < B_FETCHES; i++) {
        sum4 weights = only_if(WHOLE_STEPS || B_TERM(i) < terms_left, decode_weights(next_b[i]));
        if (B_FOR_ALL(i) || B_TERM(i) < BK) tile[A_QUADS + i * WG + ID] = weights;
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

KERNEL {
    int end = FIRST_TERM + min(K_CHUNK, K - FIRST_TERM);
    UNROLL for (int i = 0; i < A_FETCHES; i++) patches[i] = patch_of(FIRST_ROW + A_ROW(i));
    fetch(FIRST_TERM, end);
    start_sums();
    for (int k = FIRST_TERM; k < end; k += BK) {
        stash(end - k);
        SYNCHRONISE();
        if (k + BK < end) fetch(k + BK, end);
        int a = SLICE * A_PITCH + ROW, b = A_QUADS + SLICE * BN + COLUMN;
        UNROLL for (int quad = 0; quad < A_ACROSS; quad += KS) {
            if (A_ACROSS % KS == 0 || quad + SLICE < A_ACROSS) accumulate(a + quad * A_PITCH, b + quad * BN);
        }
        SYNCHRONISE();
    }
    store_sums();
}
