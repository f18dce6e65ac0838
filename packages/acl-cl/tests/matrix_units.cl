// Stands in for the kernels' file of this name on any device. It follows the layouts in NVIDIA's PTX manual, and lanes
// meet in local memory. Copies are made at once.
#undef UNROLL
#define UNROLL _Pragma("unroll 1")
SHARED uint handed[WG * 8];

#define WARP_WORDS (handed + ID / 32 * 256)
#define SYNCHRONISE_WARP SYNCHRONISE
#define END_BATCH()
#define AWAIT_BATCHES(pending)

HELPER void start_copy(local uint4 *target, global const void *source, bool wanted) {
    *target = wanted ? *(global const uint4 *)source : (uint4)(0);
}

HELPER void start_half_copy(local uint2 *target, global const void *source, bool wanted) {
    *target = wanted ? *(global const uint2 *)source : (uint2)(0);
}

HELPER void load_matrices(uint *r, local const uint4 *at, bool transposed, local uint *words) {
    const int lane = ID % 32;
    vstore4(*at, lane, words);
    SYNCHRONISE();
    for (int i = 0; i < 4; i++) {
        local const ushort *halves = (local const ushort *)(words + 32 * i) + lane % 4 * 16 + lane / 4;
        r[i] = transposed ? halves[0] | (uint)halves[8] << 16 : words[32 * i + lane];
    }
    SYNCHRONISE();
}

HELPER float element(local const uint *words, int line, int k, int first, int pace, bool is_half) {
    const int word = is_half ? k / 2 : k;
    local const uint *at = words + (4 * line + word % 4) * 8 + first + word / 4 * pace;
    return is_half ? vload_half(k % 2, (local const half *)at) : as_float(*at & 0xffffe000);
}

HELPER void multiply(float *sums, const uint *a, uint b0, uint b1, bool is_half, local uint *words) {
    const int lane = ID % 32;
    vstore8((uint8)(a[0], a[1], a[2], a[3], b0, b1, 0, 0), lane, words);
    SYNCHRONISE();
    UNROLL for (int i = 0; i < (is_half ? 64 : 32); i++) {
        const float x = element(words, lane / 4, i / 4, i % 4 / 2, 2, is_half);
        sums[i % 4] += x * element(words, lane % 4 * 2 + i % 2, i / 4, 4, 1, is_half);
    }
    SYNCHRONISE();
}

#ifdef BYTES_T
HELPER void multiply_bytes(int *sums, const uint *a, uint b0, uint b1, local uint *words) {
    const int lane = ID % 32;
    vstore8((uint8)(a[0], a[1], a[2], a[3], b0, b1, 0, 0), lane, words);
    SYNCHRONISE();
    UNROLL for (int i = 0; i < 32; i++) {
        const int word = i / 4, row = lane / 4, column = lane % 4 * 2 + i % 2;
        const uint x = words[(4 * row + word % 4) * 8 + i % 4 / 2 + word / 4 * 2];
        sums[i % 4] = plus_dot(sums[i % 4], x, words[(4 * column + word % 4) * 8 + 4 + word / 4]);
    }
    SYNCHRONISE();
}
#endif

#define MULTIPLY_BYTES(sums, a, b0, b1) multiply_bytes(sums, a, b0, b1, WARP_WORDS)
#define LOAD_MATRICES(r, at) load_matrices(r, at, false, WARP_WORDS)
#define LOAD_TRANSPOSED(r, at) load_matrices(r, at, true, WARP_WORDS)
#define MULTIPLY_F16(sums, a, b0, b1) multiply(sums, a, b0, b1, true, WARP_WORDS)
#define MULTIPLY_TF32(sums, a, b0, b1) multiply(sums, a, b0, b1, false, WARP_WORDS)

HELPER float exchanged(float x, int bits ARGS) {
    handed[ID] = as_uint(x);
    SYNCHRONISE();
    x = as_float(handed[ID ^ bits]);
    SYNCHRONISE();
    return x;
}

#define PUBLISH() mem_fence(CLK_GLOBAL_MEM_FENCE)
#define load_published_2(at) (*(at))
#define load_published_4(at) (*(at))
