// NVIDIA's instructions for tensor cores, from compute capability 8 on. All 32 lanes of a warp must reach each of them.

#define SHARED_ADDRESS(at) ((uint)(size_t)(at))

// Starts to copy 16 bytes, or to write zeros.
HELPER void start_copy(local uint4 *target, global const void *source, bool wanted) {
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"(SHARED_ADDRESS(target)), "l"((ulong)source), "r"(wanted ? 16 : 0) : "memory");
}

// The same for 8 bytes.
HELPER void start_half_copy(local uint2 *target, global const void *source, bool wanted) {
    __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;"
                     :: "r"(SHARED_ADDRESS(target)), "l"((ulong)source), "r"(wanted ? 8 : 0) : "memory");
}

// Copies are waited for in batches, of which the latest `pending` may be left.
#define END_BATCH() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_BATCHES(pending) __asm__ volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

#define SYNCHRONISE_WARP() __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory")

// Four matrices of 8 rows of 16 bytes. Each lane names one row, and gets word `lane % 4` of row `lane / 4` of each.
#define MATRIX_LOAD(variant, r, at)                                                            \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" variant ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                     : "=r"((r)[0]), "=r"((r)[1]), "=r"((r)[2]), "=r"((r)[3]) : "r"(SHARED_ADDRESS(at)) : "memory")
#define LOAD_MATRICES(r, at) MATRIX_LOAD("", r, at)
#define LOAD_TRANSPOSED(r, at) MATRIX_LOAD(".trans", r, at)

// Adds a 16 x 8 product to F32 sums: of 16 terms in F16, or of 8 in TF32.
#define MATRIX_PRODUCT(shape, types, sums, a, b0, b1)                                      \
    __asm__ volatile("mma.sync.aligned." shape ".row.col.f32." types ".f32 "                \
                     "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                \
                     : "+f"((sums)[0]), "+f"((sums)[1]), "+f"((sums)[2]), "+f"((sums)[3])   \
                     : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"(b0), "r"(b1))
#define MULTIPLY_F16(sums, a, b0, b1) MATRIX_PRODUCT("m16n8k16", "f16.f16", sums, a, b0, b1)
#define MULTIPLY_TF32(sums, a, b0, b1) MATRIX_PRODUCT("m16n8k8", "tf32.tf32", sums, a, b0, b1)

// The same to integer sums, of 8 words of four bytes.
#define MULTIPLY_BYTES(sums, a, b0, b1)                                                    \
    __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32." BYTES_NAME "8.s8.s32 "        \
                     "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                \
                     : "+r"((sums)[0]), "+r"((sums)[1]), "+r"((sums)[2]), "+r"((sums)[3])   \
                     : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"(b0), "r"(b1))

// The `x` of the lane whose number differs in `bits`.
HELPER float exchanged(float x, int bits ARGS) {
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=f"(other) : "f"(x), "r"(bits));
    return other;
}

// Makes an item's stores so far visible to the whole device, and loads what others have so published.
#define PUBLISH() __asm__ volatile("fence.acq_rel.gpu;" ::: "memory")

HELPER uint2 load_published_2(global const uint2 *at) {
    uint x, y;
    __asm__ volatile("ld.relaxed.gpu.global.v2.b32 {%0,%1}, [%2];" : "=r"(x), "=r"(y) : "l"((ulong)at) : "memory");
    return (uint2)(x, y);
}

HELPER uint4 load_published_4(global const uint4 *at) {
    uint x, y, z, w;
    __asm__ volatile("ld.relaxed.gpu.global.v4.b32 {%0,%1,%2,%3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "l"((ulong)at) : "memory");
    return (uint4)(x, y, z, w);
}
