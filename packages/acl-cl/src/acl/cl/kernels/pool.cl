// Max or average pooling. `scales` has the float that turns each output pixel's sum into its average.

// The taps from .x up to .y of a window that starts at `start` meet one of `size` pixels.
HELPER int2 taps_inside(int start, int size, int taps, int dilation) {
    const int first = (max(0, -start) + dilation - 1) / dilation;
    return (int2)(first, min(taps, (max(0, size - start) + dilation - 1) / dilation));
}

KERNEL pool(Source src, Source scales, Target dst ARGS) {
    if (get_global_id(0) >= ITEMS) return;
    const uint index = get_global_id(0) * V, pixel = index / (uint)C, line = pixel / (uint)OW, image = line / (uint)OH;
    const int c = index - pixel * C, ox = pixel - line * OW, oy = line - image * OH;
    const int top = oy * SH - PT, left = ox * SW - PL;
    const int2 rows = taps_inside(top, H, KH, DH), columns = taps_inside(left, W, KW, DW);
    sum4 result = IS_MAX ? LEAST : 0;
    for (int ky = rows.x; ky < rows.y; ky++) {
        for (int kx = columns.x; kx < columns.y; kx++) {
            const sum4 x = CENTRED(LOAD(SRC_T, src, ((image * H + top + ky * DH) * W + left + kx * DW) * C + c));
            result = IS_MAX ? LARGER(result, x) : result + x;
        }
    }
    STORE(DST_T, dst, index, SCALED(result, IS_MAX ? 1.0f : LOAD1(F32, scales, oy * OW + ox)));
}
