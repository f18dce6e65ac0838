#version 310 es
// Max or average pooling. `scales` has the float that turns each output pixel's sum into its average.
#include "common.glsl"
#define SRC_V V
#include "src.glsl"
#define DST_SLOT 2
#include "dst.glsl"
#include "scaling.glsl"

READS(1, Scales, float, scales);

// The taps from .x up to .y of a window that starts at `start` meet one of `size` pixels.
ivec2 taps_inside(int start, int size, int taps, int dilation) {
    ivec2 reach = max(ivec2(-start, size - start), 0) + dilation - 1;
    return ivec2(over(reach.x, dilation), min(taps, over(reach.y, dilation)));
}

void main() {
    if (!within(ITEM, ITEMS)) return;
    int index = ITEM * V, pixel = over(index, C), line = over(pixel, OW), image = over(line, OH);
    int c = index - pixel * C, ox = pixel - line * OW, oy = line - image * OH;
    int top = oy * SH - PT, left = ox * SW - PL;
    ivec2 rows = taps_inside(top, H, KH, DH), columns = taps_inside(left, W, KW, DW);
    sum4 result = IS_MAX != 0 ? sum4(LEAST) : sum4(0);
    for (int ky = rows.x; ky < rows.y; ky++) {
        for (int kx = columns.x; kx < columns.y; kx++) {
            sum4 x = CENTRED(load(((image * H + top + ky * DH) * W + left + kx * DW) * C + c));
            result = IS_MAX != 0 ? larger(result, x) : result + x;
        }
    }
    store(index, scaled(result, IS_MAX != 0 ? 1.0 : scales[oy * OW + ox]));
}
