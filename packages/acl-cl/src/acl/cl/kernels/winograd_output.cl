// The output transform of Winograd's F(TILE, 3), with the epilogue. An item takes four channels of one tile;
// src is F32 [SIDE^2][tiles][NP].
#include "epilogue.cl"

#define SIDE (TILE + 2)

HELPER void transform(const float4 *m, float4 *out, int step) {
#if TILE == 2
    out[0] = m[0] + m[1] + m[2];
    out[step] = m[1] - m[2] - m[3];
#else
    out[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
    out[step] = (m[1] - m[2]) + 2.0f * (m[3] - m[4]);
    out[2 * step] = (m[1] + m[2]) + 4.0f * (m[3] + m[4]);
    out[3 * step] = (m[1] - m[2]) + 8.0f * (m[3] - m[4]) + m[5];
#endif
}

KERNEL winograd_output(Source src, Source params, Source residual, Target dst ARGS) {
    const uint item = get_global_id(0);
    if (item >= ITEMS) return;
    const uint tile = item / (uint)(NP / 4), line = tile / (uint)ACROSS, image = line / (uint)DOWN;
    const int n = (item - tile * (NP / 4)) * 4;
    const int left = (tile - line * ACROSS) * TILE, top = (line - image * DOWN) * TILE;
    float4 rows[TILE * SIDE];
    UNROLL for (int j = 0; j < SIDE; j++) {
        float4 column[SIDE];
        UNROLL for (int i = 0; i < SIDE; i++) column[i] = LOAD4(F32, src, ((i * SIDE + j) * ITEMS + item) * 4);
        transform(column, rows + j, SIDE);
    }
    UNROLL for (int i = 0; i < TILE; i++) {
        float4 pixels[TILE];
        transform(rows + i * SIDE, pixels, 1);
        UNROLL for (int j = 0; j < TILE; j++) {
            if (top + i >= OH || left + j >= OW) continue;
            const int index = ((image * OH + top + i) * OW + left + j) * N + n;
            store_result(params, dst, index, n, N - n, pixels[j] + initial_sums(residual, index, N - n PASS) PASS);
        }
    }
}
