// `gemm` for F16 on NVIDIA's tensor cores, with F32 sums. C and N are multiples of 8, and all moves are of 8 halves.
// A warp computes 8 * TM rows x 32 columns, in instructions of 16 x 8 x 16.
#include "slices"

#define WARP_ROWS (8 * TM)
#define A_PITCH (BK / 8 + 1)  // in octets; the slack puts the eight rows of a matrix on different banks
#define B_PITCH (BN / 8 + 1)
#define A_OCTETS (BM * A_PITCH)
#define STAGE_OCTETS (A_OCTETS + BK * B_PITCH)
#define OUT_PITCH 10  // in quads of floats
#define OUT_OCTETS (WG / 32 * 16 * OUT_PITCH)
#define A_FETCHES (BM * BK / 8 / WG)
#define B_FETCHES (BN * BK / 8 / WG)

#define A_ROW(i) ((int)(id / (BK / 8)) + (i) * (WG / (BK / 8)))
#define A_OCTET ((int)(id % (BK / 8)))
#define B_TERM(i) ((int)(id / (BN / 8)) + (i) * (WG / (BN / 8)))
#define B_OCTET ((int)(id % (BN / 8)))

#define LOAD_MATRICES(variant, r, at)                                                     \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" variant ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])                         \
                 : "r"((uint)(size_t)(at))                                                \
                 : "memory")

HELPER void multiply_add(float *sums, const uint *a, const uint *b) {
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                     "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                     : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

HELPER void fetch(const ivec3 *patches, int k, int end, uint4 *a, uint4 *b ARGS) {
    const uint id = get_local_id(0);
    const ivec3 term = term_of(k + A_OCTET * 8 PASS);
    UNROLL for (int i = 0; i < A_FETCHES; i++) {
        a[i] = 0;
        if (k + A_OCTET * 8 < end && INSIDE(patches[i] + term))
            a[i] = *(global const uint4 *)address_in_src((patches[i] + term).z);
    }
    const int start = BATCH * WEIGHT_BATCH + min(FIRST_COLUMN + B_OCTET * 8, NP - 8);
    UNROLL for (int i = 0; i < B_FETCHES; i++) {
        b[i] = 0;
        if (k + B_TERM(i) < end)
            b[i] = *(global const uint4 *)address_in_weights(start + (k + B_TERM(i)) * NP);
    }
}

KERNEL {
    local uint4 shared[STAGES * STAGE_OCTETS > OUT_OCTETS ? STAGES * STAGE_OCTETS : OUT_OCTETS];
    const uint id = get_local_id(0), lane = id % 32, warp = id / 32;
    const int top = warp / (BN / 32) * WARP_ROWS, left = warp % (BN / 32) * 32;
    const int end = FIRST_TERM + min(K_CHUNK, K - FIRST_TERM);

    ivec3 patches[A_FETCHES];
    UNROLL for (int i = 0; i < A_FETCHES; i++) patches[i] = patch_of(FIRST_ROW + A_ROW(i) PASS);
    float sums[WARP_ROWS / 16][16];
    UNROLL for (int i = 0; i < WARP_ROWS / 16; i++) UNROLL for (int j = 0; j < 16; j++) sums[i][j] = 0.0f;

    uint4 next_a[A_FETCHES], next_b[B_FETCHES];
    fetch(patches, FIRST_TERM, end, next_a, next_b PASS);
    int stage = 0;
    for (int k = FIRST_TERM; k < end; k += BK) {
        local uint4 *a = shared + stage, *b = a + A_OCTETS;
        UNROLL for (int i = 0; i < A_FETCHES; i++) a[A_ROW(i) * A_PITCH + A_OCTET] = next_a[i];
        UNROLL for (int i = 0; i < B_FETCHES; i++) b[B_TERM(i) * B_PITCH + B_OCTET] = next_b[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch(patches, k + BK, end, next_a, next_b PASS);
        a += (top + lane % 16) * A_PITCH + lane / 16;
        b += lane % 16 * B_PITCH + left / 8 + lane / 16;
        UNROLL for (int t = 0; t < BK / 16; t++) {
            uint weights[2][4];
            UNROLL for (int j = 0; j < 2; j++) LOAD_MATRICES(".trans", weights[j], b + 16 * t * B_PITCH + 2 * j);
            UNROLL for (int i = 0; i < WARP_ROWS / 16; i++) {
                uint x[4];
                LOAD_MATRICES("", x, a + 16 * i * A_PITCH + 2 * t);
                UNROLL for (int j = 0; j < 4; j++) multiply_add(sums[i] + 4 * j, x, weights[j / 2] + j % 2 * 2);
            }
        }
#if STAGES == 2
        stage = STAGE_OCTETS - stage;
#else
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }

    // A lane holds pairs of columns. Through local memory they become whole rows, for wide stores.
    local float4 *out = (local float4 *)shared + warp * 16 * OUT_PITCH;
    local float2 *pairs = (local float2 *)(out + lane / 4 * OUT_PITCH) + lane % 4;
    UNROLL for (int i = 0; i < WARP_ROWS / 16; i++) {
        const int m = FIRST_ROW + top + 16 * i + lane / 8, n = FIRST_COLUMN + left + lane % 8 * 4;
        float4 initial[4];
        UNROLL for (int j = 0; j < 4; j++) initial[j] = residual_quad(m + 4 * j, n PASS);
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int j = 0; j < 4; j++) {
            pairs[4 * j] = (float2)(sums[i][4 * j], sums[i][4 * j + 1]);
            pairs[4 * j + 16 * OUT_PITCH] = (float2)(sums[i][4 * j + 2], sums[i][4 * j + 3]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int j = 0; j < 4; j++)
            store_biased(m + 4 * j, n, initial[j] + out[(4 * j + lane / 8) * OUT_PITCH + lane % 8] PASS);
    }
}
