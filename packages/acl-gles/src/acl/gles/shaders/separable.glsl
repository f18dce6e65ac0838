// A depthwise convolution and the 1x1 convolution after it. The group leaves BK channels of its BM pixels in shared
// memory, and multiplies them there. The window is the depthwise layer's.
#include "first_layer"
#include "product"

// An invocation keeps to one quad of channels, and so loads its taps once. An odd pitch spreads pixels over the banks.
#define ACROSS (BK / 4)
#define DOWN (WG / ACROSS)
#define PITCH (ACROSS | 1)
#define STEPS ((ACROSS + KS - 1) / KS)

shared sum4 tile[BM * PITCH > SLICE_QUADS ? BM * PITCH : SLICE_QUADS];
#include "slices"

sum4 bounded_sum(sum4 total, int c) {
#if SUM_T == S32
    vec4 steps = roundEven(vec4(total) * load_first_scales(c));
    return ivec4(clamp(steps, FIRST_LOWEST, FIRST_HIGHEST));
#else
    return keep_nan(clamp(total, FIRST_LOWEST, FIRST_HIGHEST), total);
#endif
}

void filter_pixels(int first) {
    int quad = modulo(ID, ACROSS), c = first + 4 * quad, top = over(ID, ACROSS);
    if (top >= min(DOWN, BM) || c >= C) return;
    sum4 taps[KH * KW], bias = load_first_bias(c);
    UNROLL for (int t = 0; t < KH * KW; t++) taps[t] = load_taps(t * C + c);
    UNROLL for (int i = 0; i < (BM + DOWN - 1) / DOWN; i++) {
        int row = top + i * DOWN;
        ivec3 start = patch_of(FIRST_ROW + row);
        sum4 total = bias;
        UNROLL for (int t = 0; t < KH * KW; t++) {
            int y = t / KW * DH, x = t % KW * DW;
            ivec3 place = start + ivec3(x, y, (y * W + x) * C + c);
            bool inside = INSIDE(place);
            total += only_if(inside, CENTRED(load_src(inside ? place.z : 0))) * taps[t];
        }
        if (BM % DOWN == 0 || row < BM) tile[row * PITCH + quad] = bounded_sum(total, c);
    }
}

void accumulate(int first, int quad) {
    bool wanted = all(bvec2(ACROSS % KS == 0 || quad < ACROSS, C % BK == 0 || first + 4 * quad < C));
    int at = wanted ? quad : 0;
    sum4 x[TM];
    UNROLL for (int i = 0; i < TM; i++) x[i] = only_if(wanted, tile[(ROW + i * ROWS) * PITCH + at]);
    UNROLL for (int t = 0; t < 4; t++) {
        UNROLL for (int j = 0; j < QUADS; j++) {
            int index = WEIGHT_INDEX(first + 4 * at + t, FIRST_COLUMN + 4 * (COLUMN + j * COLUMNS));
            sum4 weights = only_if(wanted, load_weights(index));
            UNROLL for (int i = 0; i < TM; i++) sums[i * QUADS + j] += x[i][t] * weights;
        }
    }
}

KERNEL {
    start_sums();
    for (int first = 0; first < C; first += BK) {
        filter_pixels(first);
        SYNCHRONISE();
        for (int done = 0; done < STEPS; done += 4) {
            // Four at a time, so that their loads overlap.
            UNROLL for (int next = 0; next < 4; next++) {
                if (STEPS % 4 == 0 || done + next < STEPS) accumulate(first, (done + next) * KS + SLICE);
            }
        }
        SYNCHRONISE();
    }
    store_sums();
}
