// Reductions along the middle axis of [outer][LENGTH][INNER]. A group takes WG / LANES of the ITEMS rows, and LANES
// items share each. Items beyond the last row repeat it, since all must reach the barriers, but store nothing.

#define ROWS (WG / LANES)
#define LANE ((int)(LANES_FIRST ? (uint)get_local_id(0) % LANES : (uint)get_local_id(0) / ROWS))
#define ROW \
    ((uint)get_group_id(0) * ROWS + (LANES_FIRST ? (uint)get_local_id(0) / LANES : (uint)get_local_id(0) % ROWS))
#define LANE_STEP (LANES_FIRST ? 1 : ROWS)

#define ADD 0
#define MAXIMUM 1
#define MINIMUM 2

HELPER sum4 combine(int kind, sum4 a, sum4 b) {
    return kind == ADD ? a + b : kind == MAXIMUM ? LARGER(a, b) : SMALLER(a, b);
}

// Gives each lane the result over all lanes of its row. `shared` has WG entries.
HELPER sum4 across_lanes(int kind, sum4 own, local sum4 *shared) {
#if LANES > 1
    const int id = get_local_id(0);
    shared[id] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = LANES / 2; reach > 0; reach /= 2) {
        if (LANE < reach) shared[id] = combine(kind, shared[id], shared[id + reach * LANE_STEP]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    own = shared[id - LANE * LANE_STEP];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return own;
}
