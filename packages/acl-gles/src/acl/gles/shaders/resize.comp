#version 310 es
// Linear and cubic resizing. `taps` has (input index, weight) pairs: KH for each output row and, from word COLUMNS_AT
// on, KW for each output column. Weights are floats, or integers for an 8-bit tensor.
#include "common.glsl"
#define SRC_V V
#include "src.glsl"
#define DST_SLOT 2
#include "dst.glsl"
#include "scaling.glsl"

READS(1, Taps, uvec2, taps);

void main() {
    if (!within(ITEM, ITEMS)) return;
    int index = ITEM * V, pixel = over(index, C), line = over(pixel, OW), image = over(line, OH), c = index - pixel * C;
    int rows = (line - image * OH) * KH, columns = (COLUMNS_AT >> 1) + (pixel - line * OW) * KW;
    sum4 result = sum4(0);
    for (int ky = 0; ky < KH; ky++) {
        uvec2 row = taps[rows + ky];
        sum4 along_row = sum4(0);
        for (int kx = 0; kx < KW; kx++) {
            uvec2 column = taps[columns + kx];
            sum4 x = CENTRED(load(((image * H + int(row.x)) * W + int(column.x)) * C + c));
            along_row += x * element(SUM_T, column.y, 0);
        }
        result += along_row * element(SUM_T, row.y, 0);
    }
    store(index, scaled(result, SCALE));
}
