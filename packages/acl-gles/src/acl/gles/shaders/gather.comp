#version 310 es
// Moves units of UNIT bytes. `axes` has (extent, stride, table) for each of RANK axes, innermost first: index i on an
// axis adds i * stride to the source's offset or, where `table` is not 0, axes[table + i]. A negative entry there asks
// for the fill. The output is runs of RUN units, PITCH apart, from DST_AT on.
#include "common.glsl"

#if UNIT == 16
#define Unit ivec4
#define FILL ivec4(FILL_LOW, FILL_HIGH, FILL_LOW, FILL_HIGH)
#elif UNIT == 8
#define Unit ivec2
#define FILL ivec2(FILL_LOW, FILL_HIGH)
#else
#define Unit int
#define FILL FILL_LOW
#endif

READS(0, Src, Unit, src);
READS(1, Axes, int, axes);
layout(std430, binding = 2) restrict buffer Dst { Unit dst[]; };

#if UNIT >= 4
Unit load(int at) { return src[at]; }
void store(int at, Unit unit) { dst[at] = unit; }
#else
#define WORD(at) over(at, 4 / UNIT)
#define SHIFT(at) (at * 8 * UNIT & 31)

int load(int at) { return src[WORD(at)] >> SHIFT(at); }

// Other invocations own the rest of the word.
void store(int at, int unit) {
    int mask = ((1 << 8 * UNIT) - 1) << SHIFT(at);
    atomicAnd(dst[WORD(at)], ~mask);
    atomicOr(dst[WORD(at)], unit << SHIFT(at) & mask);
}
#endif

void main() {
    if (!within(ITEM, ITEMS)) return;
    int rest = ITEM, offset = SRC_AT;
    bool filled = false;
    for (int axis = 0; axis < RANK; axis++) {
        int extent = axes[3 * axis], outer = axis + 1 < RANK ? over(rest, extent) : 0, index = rest - outer * extent;
        int table = axes[3 * axis + 2];
        if (table != 0) {
            int entry = axes[table + index];
            filled = filled || entry < 0;
            offset += entry;
        } else {
            offset += index * axes[3 * axis + 1];
        }
        rest = outer;
    }
    int run = RUN == PITCH ? 0 : over(ITEM, RUN);
    store(DST_AT + ITEM + run * (PITCH - RUN), filled ? FILL : load(offset));
}
