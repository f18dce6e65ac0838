// Reductions along the middle axis of [outer][LENGTH][INNER]. A group takes WG / LANES of the ITEMS rows, and LANES
// invocations share each. Those beyond the last row repeat it, since all must reach the barriers, but store nothing.
#include "common.glsl"
#define SRC_V V
#include "src.glsl"
#include "dst.glsl"

#define ROWS (WG / LANES)
#define LANE (LANES_FIRST != 0 ? modulo(ID, LANES) : over(ID, ROWS))
#define ROW (GROUP.x * ROWS + (LANES_FIRST != 0 ? over(ID, LANES) : modulo(ID, ROWS)))
#define LANE_STEP (LANES_FIRST != 0 ? 1 : ROWS)

#define ADD 0
#define MAXIMUM 1
#define MINIMUM 2

sum4 combine(int kind, sum4 a, sum4 b) { return kind == ADD ? a + b : kind == MAXIMUM ? larger(a, b) : smaller(a, b); }

#if LANES > 1
shared sum4 partial[WG];
#endif

// Gives each lane the result over all lanes of its row.
sum4 across_lanes(int kind, sum4 own) {
#if LANES > 1
    partial[ID] = own;
    SYNCHRONISE();
    for (int reach = LANES / 2; reach > 0; reach /= 2) {
        if (LANE < reach) partial[ID] = combine(kind, partial[ID], partial[ID + reach * LANE_STEP]);
        SYNCHRONISE();
    }
    own = partial[ID - LANE * LANE_STEP];
    SYNCHRONISE();
#endif
    return own;
}
