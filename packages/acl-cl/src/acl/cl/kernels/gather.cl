// Moves units of UNIT bytes. `axes` has (extent, stride, table) for each of RANK axes, innermost first: index i on an
// axis adds i * stride to the source's offset or, where `table` is not 0, axes[table + i]. A negative entry there asks
// for the fill. The output is runs of RUN units, PITCH apart, from DST_AT on.

#if UNIT == 1
typedef uchar Unit;
#define FILL ((uchar)FILL_LOW)
#elif UNIT == 2
typedef ushort Unit;
#define FILL ((ushort)FILL_LOW)
#elif UNIT == 4
typedef int Unit;
#define FILL FILL_LOW
#elif UNIT == 8
typedef int2 Unit;
#define FILL ((int2)(FILL_LOW, FILL_HIGH))
#else
typedef int4 Unit;
#define FILL ((int4)(FILL_LOW, FILL_HIGH, FILL_LOW, FILL_HIGH))
#endif

KERNEL gather(Source src, Table axes, Target dst ARGS) {
    const uint item = get_global_id(0);
    if (item >= ITEMS) return;
    uint rest = item, offset = SRC_AT;
    bool filled = false;
    for (int axis = 0; axis < RANK; axis++) {
        const uint extent = axes[3 * axis], outer = axis + 1 < RANK ? rest / extent : 0, index = rest - outer * extent;
        const int table = axes[3 * axis + 2];
        if (table) {
            filled |= axes[table + index] < 0;
            offset += axes[table + index];
        } else {
            offset += index * axes[3 * axis + 1];
        }
        rest = outer;
    }
    Unit unit = FILL;
    if (!filled) unit = *AT(Unit, src, offset);
    const uint run = RUN == PITCH ? 0 : item / (uint)RUN;
    *TO(Unit, dst, DST_AT + item + run * (PITCH - RUN)) = unit;
}
