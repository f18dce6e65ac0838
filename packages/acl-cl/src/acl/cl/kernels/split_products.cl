// The products of `gemm_mma` in F32, from split operands.

HELPER void accumulate(float sums[][TN / 2][4], local const uint4 *a, int first, local const uint4 *b, int left ARGS) {
    uint weights[2 * TN], weights_rest[2 * TN];
    UNROLL for (int j = 0; j < TN / 2; j += 4) {
        UNROLL for (int t = 0; t < 4; t++) {
            const uint4 quad = b[4 * t * B_UNITS + B_PLACE(LANE % 4, left + 2 * j + LANE / 4)];
            split_quad(quad, weights + 4 * j + t, weights_rest + 4 * j + t, 4);
        }
    }
    UNROLL for (int i = 0; i < TM / 2; i++) {
        uint x[8], x_rest[8];
        UNROLL for (int t = 0; t < 4; t += 2)
            LOAD_MATRICES(x + 2 * t, a + 16 * i * A_UNITS + swizzled(LANE % 16, first + LANE / 16 + t, A_UNITS));
        UNROLL for (int t = 0; t < 8; t++) split(x[t], x + t, x_rest + t);
        UNROLL for (int j = 0; j < TN / 2; j++) {
            // Tensor cores round their sums towards zero, so the long sum is kept out of them.
            float part[4] = {0.0f, 0.0f, 0.0f, 0.0f};
            UNROLL for (int t = 0; t < 4; t += 2) {
                MULTIPLY_TF32(part, x_rest + 2 * t, weights[4 * j + t], weights[4 * j + t + 1]);
                MULTIPLY_TF32(part, x + 2 * t, weights_rest[4 * j + t], weights_rest[4 * j + t + 1]);
            }
            UNROLL for (int t = 0; t < 4; t += 2) MULTIPLY_TF32(part, x + 2 * t, weights[4 * j + t], weights[4 * j + t + 1]);
            UNROLL for (int t = 0; t < 4; t++) sums[i][j][t] += part[t];
        }
    }
}

// An infinity cannot be split, and gives NaN. Such results are computed again by this.
HELPER float4 plain_sums(int m, int n, int end ARGS) {
    const ivec3 patch = patch_of(m PASS);
    float4 sums = 0.0f;
    _Pragma("unroll 1") for (int k = FIRST_TERM; k < end; k += 4) {
        const ivec3 place = patch + term_of(k PASS);
        const float4 x = INSIDE(place) ? load_src(place.z) : (float4)(0.0f);
        sums += x.x * load_weights(WEIGHT_INDEX(k, n)) + x.y * load_weights(WEIGHT_INDEX(k + 1, n));
        sums += x.z * load_weights(WEIGHT_INDEX(k + 2, n)) + x.w * load_weights(WEIGHT_INDEX(k + 3, n));
    }
    return sums;
}
