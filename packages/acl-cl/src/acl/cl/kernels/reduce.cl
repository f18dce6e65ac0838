// A sum, maximum or minimum, as KIND says, of each of PARTS stretches of CHUNK elements; dst is [outer][PARTS][INNER].
#include "lanes.cl"

KERNEL reduce(Source src, Target dst ARGS) {
    local sum4 shared[WG];
    const uint index = min(ROW, (uint)ITEMS - 1) * V, stretch = index / (uint)INNER, outer = stretch / (uint)PARTS;
    const int begin = (stretch - outer * PARTS) * CHUNK, count = min(CHUNK, LENGTH - begin);
    const int start = (outer * LENGTH + begin) * INNER + index - stretch * INNER;
    sum4 result = KIND == ADD ? 0 : KIND == MAXIMUM ? LEAST : -LEAST;
    for (int i = LANE; i < count; i += LANES)
        result = combine(KIND, result, CENTRED(LOAD(SRC_T, src, start + i * INNER)));
    result = across_lanes(KIND, result, shared);
    if (LANE == 0 && ROW < ITEMS) STORE(DST_T, dst, index, SCALED(result, SCALE));
}
