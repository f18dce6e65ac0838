#version 310 es
// The input transform of Winograd's F(TILE, 3). An invocation takes one channel of one tile; dst is F32
// [SIDE * SIDE][tiles][C].
#include "common.glsl"

#define SIDE (TILE + 2)
#define Line float[SIDE]

READS(0, Src, uint, src);
layout(std430, binding = 1) restrict writeonly buffer Dst { float dst[]; };

Line transform(Line d) {
#if TILE == 2
    return Line(d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]);
#else
    float even = d[4] - 4.0 * d[2], odd = d[3] - 4.0 * d[1], near_even = d[4] - d[2], near_odd = 2.0 * (d[3] - d[1]);
    return Line(4.0 * d[0] - 5.0 * d[2] + d[4], even + odd, even - odd, near_even + near_odd, near_even - near_odd,
                4.0 * d[1] - 5.0 * d[3] + d[5]);
#endif
}

void main() {
    if (!within(ITEM, ITEMS)) return;
    int tile = over(ITEM, C), band = over(tile, ACROSS), image = over(band, DOWN);
    int c = ITEM - tile * C, left = (tile - band * ACROSS) * TILE - PL, top = (band - image * DOWN) * TILE - PT;
    float rows[SIDE * SIDE];
    Line line;
    UNROLL for (int i = 0; i < SIDE; i++) {
        UNROLL for (int j = 0; j < SIDE; j++) {
            bool inside = all(bvec2(within(top + i, H), within(left + j, W)));
            int at = inside ? ((image * H + top + i) * W + left + j) * C + c : 0;
            line[j] = mix(0.0, LOAD1(SRC_T, src, at), inside);
        }
        line = transform(line);
        UNROLL for (int j = 0; j < SIDE; j++) rows[i * SIDE + j] = line[j];
    }
    UNROLL for (int j = 0; j < SIDE; j++) {
        UNROLL for (int i = 0; i < SIDE; i++) line[i] = rows[i * SIDE + j];
        line = transform(line);
        UNROLL for (int i = 0; i < SIDE; i++) dst[(i * SIDE + j) * ITEMS + ITEM] = line[i];
    }
}
