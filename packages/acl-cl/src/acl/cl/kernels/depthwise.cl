// Depthwise convolution: an item computes TH x TW pixels of four output channels, and loads each input once for all
// of them. Tiles above 1 x 1 need a constant kernel and stride, and no dilation. Weights are [KH * KW][NP].
#include "epilogue.cl"

#if TH * TW > 1 || UNROLLED
#define TAPS UNROLL
#else
#define TAPS
#endif

KERNEL depthwise(Source src, Source params, Source residual, Target dst ARGS) {
    const uint item = get_global_id(0);
    if (item >= ITEMS) return;
    const uint across = (uint)(OW + TW - 1) / TW, down = (uint)(OH + TH - 1) / TH;
    const uint tile = item / (uint)(NP / 4), line = tile / across, image = line / down;
    const int n = (item - tile * (NP / 4)) * 4, ox = (tile - line * across) * TW, oy = (line - image * down) * TH;
    Source weights = params + 4 * (size_t)WEIGHTS_AT;
#if VC == 1
    const int4 channels = LANES_FROM(n, N - n) / MULTIPLIER;
#endif

    sum4 sums[TH][TW];
    UNROLL for (int i = 0; i < TH; i++) UNROLL for (int j = 0; j < TW; j++) sums[i][j] = 0;
    TAPS for (int r = 0; r < (TH - 1) * SH + KH; r++) {
        const int y = oy * SH - PT + r * DH;
        TAPS for (int s = 0; s < (TW - 1) * SW + KW; s++) {
            const int x = ox * SW - PL + s * DW;
            sum4 value = 0;
            if ((uint)y < (uint)H && (uint)x < (uint)W) {
                const int pixel = ((image * H + y) * W + x) * C;
#if VC == 4
                value = CENTRED(LOAD4(SRC_T, src, pixel + n));
#else
                value = CENTRED(LOAD_LANES(SRC_T, src, pixel + channels));
#endif
            }
            UNROLL for (int i = 0; i < TH; i++) UNROLL for (int j = 0; j < TW; j++) {
                const int ky = r - i * SH, kx = s - j * SW;
                if (ky >= 0 && ky < KH && kx >= 0 && kx < KW)
                    sums[i][j] += value * LOAD4(WEIGHT_T, weights, (ky * KW + kx) * NP + n);
            }
        }
    }
    UNROLL for (int i = 0; i < TH; i++) UNROLL for (int j = 0; j < TW; j++) {
        if (oy + i >= OH || ox + j >= OW) continue;
        const int index = ((image * OH + oy + i) * OW + ox + j) * N + n;
        store_result(params, dst, index, n, N - n, sums[i][j] + initial_sums(residual, index, N - n PASS) PASS);
    }
}
