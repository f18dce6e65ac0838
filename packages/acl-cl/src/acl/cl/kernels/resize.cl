// Linear and cubic resizing. `taps` has (input index, weight) pairs: KH for each output row and, from word COLUMNS_AT
// on, KW for each output column. Weights are floats, or integers for an 8-bit tensor.

KERNEL resize(Source src, Table taps, Target dst ARGS) {
    if (get_global_id(0) >= ITEMS) return;
    const uint index = get_global_id(0) * V, pixel = index / (uint)C, line = pixel / (uint)OW, image = line / (uint)OH;
    const int c = index - pixel * C;
    const int rows = (line - image * OH) * KH * 2, columns = COLUMNS_AT + (pixel - line * OW) * KW * 2;
    sum4 result = 0;
    for (int ky = 0; ky < KH; ky++) {
        const int start = (image * H + taps[rows + 2 * ky]) * W;
        sum4 row = 0;
        for (int kx = 0; kx < KW; kx++)
            row += CENTRED(LOAD(SRC_T, src, (start + taps[columns + 2 * kx]) * C + c)) *
                   LOAD1(SUM_T, taps, columns + 2 * kx + 1);
        result += row * LOAD1(SUM_T, taps, rows + 2 * ky + 1);
    }
    STORE(DST_T, dst, index, SCALED(result, SCALE));
}
