#version 310 es
// Depthwise convolution in one pass: borders, depth multiplier, bias and activation included. An invocation computes
// TH x TW pixels of four output channels, and loads each input once for all of them. Tiles above 1 x 1 need a constant
// kernel and stride, and no dilation. Weights are [KH * KW][NP].
#include "common.glsl"
#define SRC_V VC
#include "src.glsl"
#include "epilogue.glsl"

// The centred inputs of output channels n to n + 3, or zeros in the padding.
sum4 input_at(int image, int y, int x, int n) {
    bool inside = all(bvec2(within(y, H), within(x, W)));
    int pixel = inside ? ((image * H + y) * W + x) * C : 0;
#if VC == 4
    return only_if(inside, CENTRED(load(pixel + n)));
#else
    ivec4 at = pixel + neighbours(n, N - n) / MULTIPLIER;
    return only_if(inside, CENTRED(GATHER(SRC_T, src, at)));
#endif
}

void main() {
    if (!within(ITEM, ITEMS)) return;
    int across = over(OW + TW - 1, TW), down = over(OH + TH - 1, TH);
    int tile = over(ITEM, NP / 4), line = over(tile, across), image = over(line, down);
    int n = (ITEM - tile * (NP / 4)) * 4, ox = (tile - line * across) * TW, oy = (line - image * down) * TH;
    int top = oy * SH - PT, left = ox * SW - PL;

    sum4 sums[TH * TW], bias = bias_at(n);
    UNROLL for (int i = 0; i < TH * TW; i++) sums[i] = bias;
#if TH * TW > 1
    sum4 weights[KH * KW];
    UNROLL for (int tap = 0; tap < KH * KW; tap++) weights[tap] = four_weights(tap * NP + n);
    UNROLL for (int r = 0; r < (TH - 1) * SH + KH; r++) {
        sum4 row[(TW - 1) * SW + KW];
        UNROLL for (int s = 0; s < (TW - 1) * SW + KW; s++) row[s] = input_at(image, top + r, left + s, n);
        UNROLL for (int i = 0; i < TH; i++) {
            int ky = clamp(r - i * SH, 0, KH - 1);
            if (ky == r - i * SH) {
                UNROLL for (int j = 0; j < TW; j++) {
                    UNROLL for (int kx = 0; kx < KW; kx++) sums[i * TW + j] += row[j * SW + kx] * weights[ky * KW + kx];
                }
            }
        }
    }
#elif UNROLLED
    UNROLL for (int tap = 0; tap < KH * KW; tap++) {
        sums[0] += input_at(image, top + tap / KW * DH, left + tap % KW * DW, n) * four_weights(tap * NP + n);
    }
#else
    for (int ky = 0; ky < KH; ky++) {
        for (int kx = 0; kx < KW; kx++) {
            sums[0] += input_at(image, top + ky * DH, left + kx * DW, n) * four_weights((ky * KW + kx) * NP + n);
        }
    }
#endif
    UNROLL for (int i = 0; i < TH; i++) {
        UNROLL for (int j = 0; j < TW; j++) {
            int index = ((image * OH + oy + i) * OW + ox + j) * N + n;
            if (oy + i < OH && ox + j < OW) store_result(index, n, N - n, sums[i * TW + j] + residual_at(index, N - n));
        }
    }
}
