// A depthwise convolution and the 1x1 convolution after it. The group leaves BK channels of its BM pixels in local
// memory, and multiplies them there. The window is the depthwise layer's.
#include "first_layer"
#include "slices"

#define ACROSS (BK / 4)  // an item keeps to one quad of channels, and so loads its taps once
#define DOWN (WG / ACROSS)
#define PITCH (ACROSS | 1)  // odd, to spread the pixels over the banks

HELPER void filter(int first, local sum4 *filtered ARGS) {
    const uint id = get_local_id(0);
    const int quad = id % ACROSS, c = first + 4 * quad, top = id / ACROSS;
    if (top >= min(DOWN, BM) || c >= C) return;
    const sum4 bias = load_first_bias(c);
    sum4 taps[KH * KW];
    UNROLL for (int t = 0; t < KH * KW; t++) taps[t] = load_taps(t * C + c);
    UNROLL for (int i = 0; i < (BM + DOWN - 1) / DOWN; i++) {
        const int row = top + i * DOWN;
        if (BM % DOWN != 0 && row >= BM) continue;
        const ivec3 patch = patch_of(FIRST_ROW + row PASS);
        sum4 sums = bias;
        UNROLL for (int t = 0; t < KH * KW; t++) {
            const int y = t / KW * DH, x = t % KW * DW;
            const ivec3 tap = ivec3_of(x, y, (int)(((uint)y * W + x) * C + c));
            sum4 value = 0;
            if (INSIDE(patch + tap)) value = CENTRED(load_src((patch + tap).z));
            sums += value * taps[t];
        }
#if SUM_T == S32
        const float4 steps = rint(convert_float4(sums) * load_first_scales(c));
        filtered[row * PITCH + quad] = convert_int4(clamp(steps, FIRST_LOWEST, FIRST_HIGHEST));
#else
        filtered[row * PITCH + quad] = bounded(sums, FIRST_LOWEST, FIRST_HIGHEST);
#endif
    }
}

SHARED sum4 shared[BM * PITCH > SLICE_QUADS ? BM * PITCH : SLICE_QUADS];

KERNEL {
    const uint id = get_local_id(0);
    const int column = id % COLUMNS, row = id / COLUMNS % ROWS, slice = KS > 1 ? id / (COLUMNS * ROWS) : 0;
    const int m = FIRST_ROW + row, n = FIRST_COLUMN + column * 4;

    sum4 sums[TM][QUADS];
    UNROLL for (int i = 0; i < TM; i++) UNROLL for (int j = 0; j < QUADS; j++)
        sums[i][j] = KS > 1 ? 0 : residual_quad(m + i * ROWS, n + j * COLUMNS * 4 PASS);

    for (int first = 0; first < C; first += BK) {
        filter(first, shared PASS);
        SYNCHRONISE();
        _Pragma("unroll 4") for (int step = 0; step < (ACROSS + KS - 1) / KS; step++) {
            const int quad = step * KS + slice;
            const bool wanted = (ACROSS % KS == 0 || quad < ACROSS) && (C % BK == 0 || first + 4 * quad < C);
            sum4 weights[4][QUADS];
            UNROLL for (int t = 0; t < 4; t++) UNROLL for (int j = 0; j < QUADS; j++) {
                weights[t][j] = 0;
                if (wanted) weights[t][j] = WEIGHTS(first + 4 * quad + t, min(n + j * COLUMNS * 4, NP - 4));
            }
            UNROLL for (int i = 0; i < TM; i++) {
                sum4 x = 0;
                if (wanted) x = shared[(row + i * ROWS) * PITCH + quad];
                UNROLL for (int j = 0; j < QUADS; j++) {
                    sums[i][j] += x.x * weights[0][j];
                    sums[i][j] += x.y * weights[1][j];
                    sums[i][j] += x.z * weights[2][j];
                    sums[i][j] += x.w * weights[3][j];
                }
            }
        }
        SYNCHRONISE();
    }

    UNROLL for (int i = 0; i < TM; i++) {
        UNROLL for (int j = 0; j < QUADS; j++) {
#if KS > 1
            shared[(slice * BM + row + i * ROWS) * (BN / 4) + j * COLUMNS + column] = sums[i][j];
#else
            store_biased(m + i * ROWS, n + j * COLUMNS * 4, sums[i][j] PASS);
#endif
        }
    }
#if KS > 1
    store_slices(shared PASS);
#endif
}
