// `attention` on NVIDIA's tensor cores. A warp takes 16 queries, and its scores never leave the registers: a lane has
// two of each eight keys for two queries. The next keys and values are copied while the present ones are used.
VIEW(query, DST_T, 1)
VIEW(key, DST_T, 1)
VIEW(value, DST_T, 1)
VIEW(dst, DST_T, 1)
#include "scores"
#include "matrix_units"
#include "fragments"

#define UNIT (DST_T == F16 ? 8 : 4)
#define DEPTH_STEPS ((DEPTH + 2 * UNIT - 1) / (2 * UNIT))
#define SUM_TILES ((WIDTH + 31) / 32 * 4)
#define PITCH_FOR(size) (((size) <= 32 ? 32 : (size) <= 64 ? 64 : 128) / UNIT)
#define KEY_PITCH PITCH_FOR(DEPTH)
#define VALUE_PITCH PITCH_FOR(WIDTH)
#define STAGE_UNITS (BLOCK_KEYS * (KEY_PITCH + VALUE_PITCH))
#define KEY_PLACE(j, t) (16 * (j) * KEY_PITCH + swizzled(LANE / 16 * 8 + LANE % 8, 2 * (t) + LANE / 8 % 2, KEY_PITCH))
#define LOG2_E 1.4426950409f

#if DST_T == F16
#include "attention_f16"
#else
#include "attention_f32"
#endif

// A block's rows of `size` elements, filled up with zeros.
HELPER void fetch(local uint4 *target, int pitch, global const void *source, int stride, int size, int first ARGS) {
    UNROLL for (int i = 0; i < BLOCK_KEYS * pitch / WG; i++) {
        const int row = over(ID, pitch) + i * (WG / pitch), unit = modulo(ID, pitch);
        const bool wanted = first + row < KEYS && UNIT * unit < size;
        const int at = wanted ? (first + row) * (stride / UNIT) + unit : 0;
        start_copy(target + swizzled(row, unit, pitch), (global const uint4 *)source + at, wanted);
    }
}

HELPER void fetch_block(local uint4 *stage, int head, int first ARGS) {
    fetch(stage, KEY_PITCH, address_in_key(KEY_AT), KEY_ROW, DEPTH, first PASS);
    fetch(stage + BLOCK_KEYS * KEY_PITCH, VALUE_PITCH, address_in_value(VALUE_AT), VALUE_ROW, WIDTH, first PASS);
}

SHARED uint4 shared[2 * STAGE_UNITS] ALIGNED;

KERNEL {
    const int blocks = over(QUERIES + WG / 2 - 1, WG / 2), head = over(GROUP.x, blocks);
    const int top = (GROUP.x - head * blocks) * (WG / 2), end = KEYS_SEEN(top + WG / 2);
    const int own = top + over(ID, 32) * 16 + LANE / 4;
    fetch_block(shared, head, 0 PASS);
    END_BATCH();

    uint queries[DEPTH_STEPS][4];
    UNROLL for (int i = 0; i < 4 * DEPTH_STEPS; i++) {
        const int at = QUERY_AT + min(own + i % 2 * 8, QUERIES - 1) * QUERY_ROW + i / 2 * UNIT;
        queries[i / 4][i % 4] = i / 2 * UNIT < DEPTH ? ((global const uint *)address_in_query(at))[LANE % 4] : 0;
    }
    float sums[SUM_TILES][4], peaks[2] = {-INFINITY, -INFINITY}, totals[2] = {0.0f, 0.0f};
    UNROLL for (int i = 0; i < 4 * SUM_TILES; i++) sums[i / 4][i % 4] = 0.0f;

    for (int first = 0, stage = 0; first < end; first += BLOCK_KEYS, stage = STAGE_UNITS - stage) {
        AWAIT_BATCHES(0);
        SYNCHRONISE();
        if (first + BLOCK_KEYS < end) fetch_block(shared + STAGE_UNITS - stage, head, first + BLOCK_KEYS PASS);
        END_BATCH();

        float scores[BLOCK_KEYS / 8][4];
        UNROLL for (int i = 0; i < BLOCK_KEYS / 2; i++) scores[i / 4][i % 4] = 0.0f;
        multiply_keys(scores, queries, shared + stage PASS);
        UNROLL for (int row = 0; row < 2; row++) {
#define SCORE(i) scores[(i) / 2][2 * row + (i) % 2]
            float highest = peaks[row];
            UNROLL for (int i = 0; i < BLOCK_KEYS / 4; i++) {
                SCORE(i) = score_of(SCORE(i), head, own + 8 * row, first + i / 2 * 8 + LANE % 4 * 2 + i % 2 PASS);
                highest = fmax(highest, SCORE(i));
            }
            highest = fmax(highest, exchanged(highest, 1 PASS));
            highest = fmax(highest, exchanged(highest, 2 PASS));
            const float base = highest > -INFINITY ? highest : 0.0f, kept = native_exp2((peaks[row] - base) * LOG2_E);
            peaks[row] = highest;
            totals[row] *= kept;
            UNROLL for (int i = 0; i < 2 * SUM_TILES; i++) sums[i / 2][2 * row + i % 2] *= kept;
            UNROLL for (int i = 0; i < BLOCK_KEYS / 4; i++) {
                SCORE(i) = native_exp2((SCORE(i) - base) * LOG2_E);
                totals[row] += SCORE(i);
            }
        }
        add_values(sums, scores, shared + stage + BLOCK_KEYS * KEY_PITCH PASS);
    }
    AWAIT_BATCHES(0);

    UNROLL for (int i = 0; i < 4; i++) totals[i % 2] += exchanged(totals[i % 2], 1 + i / 2 PASS);
    UNROLL for (int row = 0; row < 2; row++) {
        const bool is_zeros = ZEROES_UNDEFINED && !(totals[row] > 0.0f);
        const float factor = 1.0f / totals[row];
        UNROLL for (int i = 0; i < 2 * SUM_TILES; i++)
            sums[i / 2][2 * row + i % 2] = is_zeros ? 0.0f : sums[i / 2][2 * row + i % 2] * factor;
        if (own + 8 * row < QUERIES) store_row(DST_AT + (own + 8 * row) * DST_ROW, sums, row PASS);
    }
}
