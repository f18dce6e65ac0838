// The input transform of Winograd's F(TILE, 3). An item takes one channel of one tile; dst is F32 [SIDE^2][tiles][C].

#define SIDE (TILE + 2)

HELPER void transform(float *d, int step) {
    const float d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step];
#if TILE == 2
    d[0] = d0 - d2;
    d[step] = d1 + d2;
    d[2 * step] = d2 - d1;
    d[3 * step] = d1 - d3;
#else
    const float d4 = d[4 * step], d5 = d[5 * step];
    d[0] = 4.0f * d0 - 5.0f * d2 + d4;
    d[step] = (d4 - 4.0f * d2) + (d3 - 4.0f * d1);
    d[2 * step] = (d4 - 4.0f * d2) - (d3 - 4.0f * d1);
    d[3 * step] = (d4 - d2) + 2.0f * (d3 - d1);
    d[4 * step] = (d4 - d2) - 2.0f * (d3 - d1);
    d[5 * step] = 4.0f * d1 - 5.0f * d3 + d5;
#endif
}

KERNEL winograd_input(Source src, Target dst ARGS) {
    const uint item = get_global_id(0);
    if (item >= ITEMS) return;
    const uint tile = item / (uint)C, line = tile / (uint)ACROSS, image = line / (uint)DOWN;
    const int c = item - tile * C, left = (tile - line * ACROSS) * TILE - PL, top = (line - image * DOWN) * TILE - PT;
    float d[SIDE * SIDE];
    UNROLL for (int i = 0; i < SIDE; i++) UNROLL for (int j = 0; j < SIDE; j++) {
        const int y = top + i, x = left + j;
        d[i * SIDE + j] = 0.0f;
        if ((uint)y < (uint)H && (uint)x < (uint)W)
            d[i * SIDE + j] = LOAD1(SRC_T, src, ((image * H + y) * W + x) * C + c);
    }
    UNROLL for (int i = 0; i < SIDE; i++) transform(d + i * SIDE, 1);
    UNROLL for (int j = 0; j < SIDE; j++) transform(d + j, SIDE);
    UNROLL for (int i = 0; i < SIDE * SIDE; i++) STORE1(F32, dst, i * ITEMS + item, d[i]);
}
