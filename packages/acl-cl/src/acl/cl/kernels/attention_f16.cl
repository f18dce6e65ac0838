// The products of `attention_mma` in F16.

HELPER uint two_halves(float first, float second) { return as_uint2(narrow((float4)(first, second, 0.0f, 0.0f))).x; }

HELPER void multiply_keys(float scores[][4], uint queries[][4], local const uint4 *keys ARGS) {
    UNROLL for (int t = 0; t < DEPTH_STEPS; t++) {
        UNROLL for (int j = 0; j < BLOCK_KEYS / 16; j++) {
            uint x[4];
            LOAD_MATRICES(x, keys + KEY_PLACE(j, t));
            MULTIPLY_F16(scores[2 * j], queries[t], x[0], x[1]);
            MULTIPLY_F16(scores[2 * j + 1], queries[t], x[2], x[3]);
        }
    }
}

HELPER void add_values(float sums[][4], float scores[][4], local const uint4 *values ARGS) {
    UNROLL for (int t = 0; t < BLOCK_KEYS / 16; t++) {
        uint shares[4];
        UNROLL for (int i = 0; i < 4; i++)
            shares[i] = two_halves(scores[2 * t + i / 2][i % 2 * 2], scores[2 * t + i / 2][i % 2 * 2 + 1]);
        UNROLL for (int j = 0; j < (WIDTH + 15) / 16; j++) {
            uint x[4];
            LOAD_TRANSPOSED(x, values + 16 * t * VALUE_PITCH + swizzled(LANE % 16, 2 * j + LANE / 16, VALUE_PITCH));
            MULTIPLY_F16(sums[2 * j], shares, x[0], x[1]);
            MULTIPLY_F16(sums[2 * j + 1], shares, x[2], x[3]);
        }
    }
}

HELPER void store_row(int start, float sums[][4], int row ARGS) {
    UNROLL for (int j = 0; j < WIDTH / 8; j++)
        *(global uint *)address_in_dst(start + 8 * j + LANE % 4 * 2) = two_halves(sums[j][2 * row], sums[j][2 * row + 1]);
}
