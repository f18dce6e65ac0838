// The index of the first largest element along the middle axis of [outer][LENGTH][INNER], or of the LAST.
// NaN counts as the largest.

KERNEL argmax(Source src, Target dst ARGS) {
    const uint item = get_global_id(0);
    if (item >= ITEMS) return;
    const int start = item / (uint)INNER * (LENGTH - 1) * INNER + item;
    int best = LAST ? LENGTH - 1 : 0;
    sum1 peak = LOAD1(SRC_T, src, start + best * INNER);
    for (int step = 1; step < LENGTH; step++) {
        const int i = LAST ? LENGTH - 1 - step : step;
        const sum1 x = LOAD1(SRC_T, src, start + i * INNER);
        if (peak == peak && !(x <= peak)) {
            peak = x;
            best = i;
        }
    }
#if DST_T == S64
    *TO(int2, dst, item) = (int2)(best, 0);
#else
    STORE1(S32, dst, item, best);
#endif
}
