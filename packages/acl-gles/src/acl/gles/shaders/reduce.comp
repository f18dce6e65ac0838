#version 310 es
// A sum, maximum or minimum, as KIND says, of each of PARTS stretches of CHUNK elements; dst is [outer][PARTS][INNER].
#define DST_SLOT 1
#include "lanes.glsl"
#include "scaling.glsl"

void main() {
    int index = min(ROW, ITEMS - 1) * V, stretch = over(index, INNER), outer = over(stretch, PARTS);
    int begin = (stretch - outer * PARTS) * CHUNK, count = min(CHUNK, LENGTH - begin);
    int start = (outer * LENGTH + begin) * INNER + index - stretch * INNER;
    sum4 result = KIND == ADD ? sum4(0) : KIND == MAXIMUM ? sum4(LEAST) : -sum4(LEAST);
    for (int i = LANE; i < count; i += LANES) result = combine(KIND, result, CENTRED(load(start + i * INNER)));
    result = across_lanes(KIND, result);
    if (LANE == 0 && ROW < ITEMS) store(index, scaled(result, SCALE));
}
