// How the groups of a convoy take turns. `done` counts those that have ended, and is 0 between launches. A group waits
// only for groups with lower numbers, which the device has started before it.
#ifndef HELPER
#define HELPER static inline __attribute__((always_inline))
#endif
#define MOST_POLLS (1 << 26)  // a minute or so in which no group ends

// `at` of `items` items fetches its share of the lines into the device's cache.
HELPER void warm(global const uchar *bytes, uint size, uint at, uint items) {
#ifdef RECENT_NVIDIA
    for (uint line = at; line < size / 128; line += items)
        __asm__ volatile("prefetch.global.L2 [%0];" :: "l"((ulong)(bytes + 128 * line)));
#endif
}

// Afterwards the group sees what the first `count` groups stored.
HELPER void await_groups(global int *done, int count) {
    if (count == 0) return;
    if (get_local_id(0) == 0) {
#ifdef RECENT_NVIDIA
        for (int seen, before = 0, polls = 0;; before = seen) {
            __asm__ volatile("ld.relaxed.gpu.global.b32 %0, [%1];" : "=r"(seen) : "l"((ulong)done) : "memory");
            if (seen >= count) break;
            polls = seen == before ? polls + 1 : 0;
            if (polls == MOST_POLLS) __asm__ volatile("trap;");
            __asm__ volatile("nanosleep.u32 %0;" :: "r"(2 * min(count - seen, 500)));
        }
        __asm__ volatile("{ .reg .b32 seen; ld.acquire.gpu.global.b32 seen, [%0]; }" :: "l"((ulong)done) : "memory");
#else
        while (atomic_add(done, 0) < count) {}
#endif
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

// The group's launch has those from `first` to `end`. Only the last launch asks for the count, which takes longer.
HELPER void arrive(global int *done, int first, int end) {
    const bool is_last_launch = end == get_num_groups(0);
    if (first == 0 && is_last_launch) return;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) != 0) return;
#ifdef RECENT_NVIDIA
    __asm__ volatile("fence.acq_rel.gpu;" ::: "memory");
#endif
    if (!is_last_launch) atomic_inc(done);
    else if (atomic_inc(done) == end - 1) *done = 0;
}
