// Local response normalization along the last axis, of C channels.

KERNEL lrn(Source src, Target dst ARGS) {
    if (get_global_id(0) >= ITEMS) return;
    const int index = get_global_id(0), c = (uint)index % (uint)C;
    float squares = 0.0f;
    for (int i = -min(c, BEFORE); i <= min(C - 1 - c, AFTER); i++) {
        const float x = LOAD1(SRC_T, src, index + i);
        squares += x * x;
    }
    STORE1(DST_T, dst, index, LOAD1(SRC_T, src, index) / pow(BIAS + SCALE * squares, BETA));
}
