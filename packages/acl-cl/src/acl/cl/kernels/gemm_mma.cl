// `gemm` on NVIDIA's tensor cores, with F32 or integer sums. Operands go to local memory in units of 16 bytes, STAGES - 1 steps
// ahead. A warp computes 8 * TM rows x 4 * TN columns, and KS warps share each step's terms.
#include "slices"
#include "matrix_units"
#include "fragments"

#define UNIT (SRC_T == F16 ? 8 : 4)
#ifndef A_PARTS  // 2 where an operand's halves come only in fours
#define A_PARTS 1
#define B_PARTS 1
#endif
#define WARP_ROWS (8 * TM)
#define WARP_COLUMNS (4 * TN)
#define WARP_TILES (WG / 32 / KS)
#define A_UNITS (BK / UNIT)
#define B_UNITS (BN / UNIT)
#define STAGE_UNITS (BM * A_UNITS + BK * B_UNITS)
#define OUT_PITCH (TN + UNIT / 4)
#define OUT_UNITS (WG / 32 * 16 * OUT_PITCH)
#define A_FETCHES (BM * A_UNITS / WG)
#define B_FETCHES (BK * B_UNITS / WG)
#define A_ROW(i) (over(ID, A_UNITS) + (i) * (WG / A_UNITS))
#define B_TERM(i) (over(ID, B_UNITS) + (i) * (WG / B_UNITS))
#if SRC_T == F16
#define B_PLACE(term, unit) swizzled(term, unit, B_UNITS)
#else
#define B_PLACE(term, unit) ((term) * B_UNITS + ((unit) ^ 2 * ((term) & 3)))  // four rows of two units are read together
#endif
#if KS > 1
#define SYNCHRONISE_TILE SYNCHRONISE
#else
#define SYNCHRONISE_TILE SYNCHRONISE_WARP
#endif

HELPER void copy_part(local uint4 *unit, int part, int parts, global const void *source, bool wanted) {
    if (parts == 1) start_copy(unit, source, wanted);
    else start_half_copy((local uint2 *)unit + part, source, wanted);
}

HELPER void fetch(local uint4 *stage, const ivec3 *patches, int k, int end ARGS) {
    const int a = modulo(ID, A_UNITS), b = modulo(ID, B_UNITS);
    UNROLL for (int part = 0; part < A_PARTS; part++) {
        const int first = k + a * UNIT + 4 * part;
        const ivec3 term = term_of(first PASS);
        UNROLL for (int i = 0; i < A_FETCHES; i++) {
            const bool wanted = first < end && INSIDE(patches[i] + term);
            local uint4 *target = stage + swizzled(A_ROW(i), a, A_UNITS);
#if defined(BYTES_T) && !POINTWISE
            if (!wanted) {
                *target = (uint4)(PADDING);
                continue;
            }
#endif
            copy_part(target, part, A_PARTS, address_in_src(wanted ? (patches[i] + term).z : 0), wanted);
        }
    }
    UNROLL for (int part = 0; part < B_PARTS; part++) {
        const int n = FIRST_COLUMN + b * UNIT + 4 * part;
        UNROLL for (int i = 0; i < B_FETCHES; i++) {
            const bool wanted = k + B_TERM(i) < end && n < NP;
            const int at = wanted ? BATCH * WEIGHT_BATCH + (k + B_TERM(i)) * NP + n : 0;
            copy_part(stage + BM * A_UNITS + B_PLACE(B_TERM(i), b), part, B_PARTS, address_in_weights(at), wanted);
        }
    }
}

// `accumulate` adds 16 terms to a warp's sums: those from unit `first` on of the rows at `a`, and the rows at `b` from
// unit `left` on. `lay_out` writes 16 rows of the sums in order.
#if SRC_T == F16
HELPER void accumulate(float sums[][TN / 2][4], local const uint4 *a, int first, local const uint4 *b, int left ARGS) {
    uint weights[TN / 4][4];
    UNROLL for (int j = 0; j < TN / 4; j++) LOAD_TRANSPOSED(weights[j], b + B_PLACE(LANE % 16, left + LANE / 16 + 2 * j));
    UNROLL for (int i = 0; i < TM / 2; i++) {
        uint x[4];
        LOAD_MATRICES(x, a + 16 * i * A_UNITS + swizzled(LANE % 16, first + LANE / 16, A_UNITS));
        UNROLL for (int j = 0; j < TN / 2; j++)
            MULTIPLY_F16(sums[i][j], x, weights[j / 2][j % 2 * 2], weights[j / 2][j % 2 * 2 + 1]);
    }
}

HELPER void lay_out(local float4 *out, float sums[][4]) {
    local float2 *pairs = (local float2 *)(out + LANE / 4 * OUT_PITCH) + LANE % 4;
    UNROLL for (int j = 0; j < TN / 2; j++) {
        pairs[4 * j] = (float2)(sums[j][0], sums[j][1]);
        pairs[4 * j + 16 * OUT_PITCH] = (float2)(sums[j][2], sums[j][3]);
    }
}
#else
// Of each 32 columns, product j takes those at 4 * n + j, so that a lane loads its weights as one quad.
HELPER void lay_out(local sum4 *out, sum1 sums[][4]) {
    UNROLL for (int j = 0; j < TN / 2; j += 4) {
        UNROLL for (int t = 0; t < 4; t++) {
            const int at = (LANE / 4 + t / 2 * 8) * OUT_PITCH + 2 * j + LANE % 4 * 2 + t % 2;
            out[at] = sum4_of(sums[j][t], sums[j + 1][t], sums[j + 2][t], sums[j + 3][t]);
        }
    }
}
#endif

#if SRC_T == F32
#include "split_products"
#elif SRC_T == S32
HELPER void accumulate(int sums[][TN / 2][4], local const uint4 *a, int first, local const uint4 *b, int left ARGS) {
    UNROLL for (int t = 0; t < 4; t += 2) {
        uint x[TM / 2][4];
        UNROLL for (int i = 0; i < TM / 2; i++)
            LOAD_MATRICES(x[i], a + 16 * i * A_UNITS + swizzled(LANE % 16, first + LANE / 16 + t, A_UNITS));
        UNROLL for (int j = 0; j < TN / 2; j += 4) {
            local const uint4 *quads = b + 4 * t * B_UNITS + B_PLACE(LANE % 4, left + 2 * j + LANE / 4);
            const uint4 low = quads[0], high = quads[4 * B_UNITS];
            UNROLL for (int i = 0; i < TM / 2; i++) {
                MULTIPLY_BYTES(sums[i][j], x[i], low.x, high.x);
                MULTIPLY_BYTES(sums[i][j + 1], x[i], low.y, high.y);
                MULTIPLY_BYTES(sums[i][j + 2], x[i], low.z, high.z);
                MULTIPLY_BYTES(sums[i][j + 3], x[i], low.w, high.w);
            }
        }
    }
}
#endif

#ifdef NORMALIZES
#include "last_group"
#endif

SHARED uint4 shared[STAGES * STAGE_UNITS > OUT_UNITS ? STAGES * STAGE_UNITS : OUT_UNITS] ALIGNED;

KERNEL {
    const int warp = over(ID, 32), tile = modulo(warp, WARP_TILES), slice = KS > 1 ? over(warp, WARP_TILES) : 0;
    const int top = over(tile, BN / WARP_COLUMNS) * WARP_ROWS, left = modulo(tile, BN / WARP_COLUMNS) * WARP_COLUMNS;
    const int end = FIRST_TERM + min(K_CHUNK, K - FIRST_TERM);

    ivec3 patches[A_FETCHES];
    UNROLL for (int i = 0; i < A_FETCHES; i++) patches[i] = patch_of(FIRST_ROW + A_ROW(i) PASS);
    UNROLL for (int ahead = 0; ahead < STAGES - 1; ahead++) {
        const int k = FIRST_TERM + ahead * BK;
        if (k < end) fetch(shared + ahead * STAGE_UNITS, patches, k, end PASS);
        END_BATCH();
    }
    sum1 sums[TM / 2][TN / 2][4];
    UNROLL for (int i = 0; i < TM * TN; i++) sums[i / (2 * TN)][i / 4 % (TN / 2)][i % 4] = 0;

    int stage = 0, spent = (STAGES - 1) * STAGE_UNITS;
    for (int k = FIRST_TERM; k < end; k += BK) {
        AWAIT_BATCHES(STAGES - 2);
        SYNCHRONISE();
        if (k + (STAGES - 1) * BK < end) fetch(shared + spent, patches, k + (STAGES - 1) * BK, end PASS);
        END_BATCH();
        UNROLL for (int i = 0; i < BK / 16 / KS; i++) {
            const int term = 16 * (i * KS + slice);
            local const uint4 *a = shared + stage + top * A_UNITS, *b = shared + stage + BM * A_UNITS + term * B_UNITS;
            accumulate(sums, a, over(term, UNIT), b, over(left, UNIT) PASS);
        }
        spent = stage;
        stage = stage == (STAGES - 1) * STAGE_UNITS ? 0 : stage + STAGE_UNITS;
    }

    // Through local memory the slices are added up, and a lane gets whole quads: OWN of each 16 rows.
#define OWN (TN / 2 / KS)
#define OWN_ROW(j) (((j) * KS + slice) * (32 / TN) + over(LANE, TN))
    local sum4 *out = (local sum4 *)shared;
    const int quad = modulo(ID, TN), n = FIRST_COLUMN + left + 4 * quad;
    const sum4 bias = bias_quad(n PASS);
    uint spoilt = 0;
    SYNCHRONISE();
    UNROLL for (int i = 0; i < TM / 2; i++) {
        const int m = FIRST_ROW + top + 16 * i;
        sum4 residuals[OWN];
        UNROLL for (int j = 0; j < OWN; j++) residuals[j] = residual_quad(m + OWN_ROW(j), n PASS);
        if (i > 0) SYNCHRONISE_TILE();
        lay_out(out + warp * 16 * OUT_PITCH, sums[i]);
        SYNCHRONISE_TILE();
        UNROLL for (int j = 0; j < OWN; j++) {
            local const sum4 *parts = out + (tile * 16 + OWN_ROW(j)) * OUT_PITCH + quad;
            sum4 total = parts[0];
            UNROLL for (int other = 1; other < KS; other++) total += parts[other * WARP_TILES * 16 * OUT_PITCH];
#if SUM_T == F32
            spoilt |= (uint)isnan(total.x + total.y + total.z + total.w) << (i * OWN + j);
#endif
            store_quad(m + OWN_ROW(j), n, total + residuals[j] + bias PASS);
        }
    }
#if SRC_T == F32
    for (int at = 0; spoilt != 0; at++, spoilt >>= 1) {
        const int m = FIRST_ROW + top + 16 * (at / OWN) + OWN_ROW(at % OWN);
        if (spoilt & 1) store_quad(m, n, plain_sums(m, n, end PASS) + residual_quad(m, n PASS) + bias PASS);
    }
#endif
#ifdef NORMALIZES
    normalize_if_last((local int *)shared PASS);
#endif
}
