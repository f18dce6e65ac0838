// Follows a kernel whose groups may wait for earlier dispatches by a count, in place of a barrier between dispatches.
// They start once TURN.x groups have ended, and the last of TURN.y leaves the count at 0. Where TURN is 0, none does.
layout(std430, binding = TURN_BINDING) coherent volatile buffer turn_block { int groups_done; };

void main() {
    if (TURN.x > 0) {
        if (ID == 0) {
            while (groups_done < TURN.x) {}
            memoryBarrierBuffer();
        }
        barrier();
    }
    compute();
    if (TURN.y > 0) {
        barrier();
        if (ID == 0) {
            memoryBarrierBuffer();
            if (atomicAdd(groups_done, 1) == TURN.y - 1) atomicExchange(groups_done, 0);
        }
    }
}
