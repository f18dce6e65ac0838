#version 310 es
// The output transform of Winograd's F(TILE, 3), with the epilogue. An invocation takes four channels of one tile;
// src is F32 [SIDE * SIDE][tiles][NP].
#include "common.glsl"
#include "epilogue.glsl"

#define SIDE (TILE + 2)

READS(0, Src, vec4, src);

vec4[TILE] transform(vec4 m[SIDE]) {
#if TILE == 2
    return vec4[](m[0] + m[1] + m[2], m[1] - m[2] - m[3]);
#else
    vec4 near_sum = m[1] + m[2], near_gap = m[1] - m[2], far_sum = m[3] + m[4], far_gap = m[3] - m[4];
    return vec4[](m[0] + near_sum + far_sum, near_gap + 2.0 * far_gap, near_sum + 4.0 * far_sum,
                  near_gap + 8.0 * far_gap + m[5]);
#endif
}

void main() {
    if (!within(ITEM, ITEMS)) return;
    int tile = over(ITEM, NP / 4), band = over(tile, ACROSS), image = over(band, DOWN);
    int n = (ITEM - tile * (NP / 4)) * 4, left = (tile - band * ACROSS) * TILE, top = (band - image * DOWN) * TILE;
    vec4 rows[TILE * SIDE], line[SIDE], bias = bias_at(n);
    UNROLL for (int j = 0; j < SIDE; j++) {
        UNROLL for (int i = 0; i < SIDE; i++) line[i] = src[(i * SIDE + j) * ITEMS + ITEM];
        vec4 column[TILE] = transform(line);
        UNROLL for (int i = 0; i < TILE; i++) rows[i * SIDE + j] = column[i];
    }
    UNROLL for (int i = 0; i < TILE; i++) {
        UNROLL for (int j = 0; j < SIDE; j++) line[j] = rows[i * SIDE + j];
        vec4 pixels[TILE] = transform(line);
        UNROLL for (int j = 0; j < TILE; j++) {
            int index = ((image * OH + top + i) * OW + left + j) * N + n;
            if (top + i < OH && left + j < OW) {
                store_result(index, n, N - n, pixels[j] + bias + residual_at(index, N - n));
            }
        }
    }
}
