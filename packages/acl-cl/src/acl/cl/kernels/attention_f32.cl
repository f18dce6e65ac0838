// The products of `attention_mma` in F32, from split operands. Tensor cores round their sums towards zero, so the
// small products, and each block's values, are summed apart.

// The rest of an infinity is NaN, and its leading part alone gives the right product.
HELPER float with_small(float leading, float small) { return isinf(leading) ? leading : leading + small; }

HELPER void multiply_keys(float scores[][4], uint queries[][4], local const uint4 *keys ARGS) {
    float small[BLOCK_KEYS / 8][4];
    UNROLL for (int i = 0; i < BLOCK_KEYS / 2; i++) small[i / 4][i % 4] = 0.0f;
    UNROLL for (int t = 0; t < DEPTH_STEPS; t++) {
        uint query[4], query_rest[4];
        UNROLL for (int i = 0; i < 4; i++) split(queries[t][i], query + i, query_rest + i);
        UNROLL for (int j = 0; j < BLOCK_KEYS / 16; j++) {
            uint x[4], x_rest[4];
            LOAD_MATRICES(x, keys + KEY_PLACE(j, t));
            UNROLL for (int i = 0; i < 4; i++) split(x[i], x + i, x_rest + i);
            UNROLL for (int i = 0; i < 2; i++) {
                MULTIPLY_TF32(small[2 * j + i], query_rest, x[2 * i], x[2 * i + 1]);
                MULTIPLY_TF32(scores[2 * j + i], query, x[2 * i], x[2 * i + 1]);
                MULTIPLY_TF32(small[2 * j + i], query, x_rest[2 * i], x_rest[2 * i + 1]);
            }
        }
    }
    UNROLL for (int i = 0; i < BLOCK_KEYS / 2; i++)
        scores[i / 4][i % 4] = with_small(scores[i / 4][i % 4], small[i / 4][i % 4]);
}

// Keys are taken in the order in which the lanes hold their scores, and columns as in `split_products`.
HELPER void add_values(float sums[][4], float scores[][4], local const uint4 *values ARGS) {
    UNROLL for (int j = 0; j < SUM_TILES; j += 4) {
        float parts[4][4], small[4][4];
        UNROLL for (int i = 0; i < 16; i++) parts[i / 4][i % 4] = small[i / 4][i % 4] = 0.0f;
        UNROLL for (int t = 0; t < BLOCK_KEYS / 8; t++) {
            uint shares[4], shares_rest[4], x[8], x_rest[8];
            UNROLL for (int i = 0; i < 4; i++) split(as_uint(scores[t][i % 2 * 2 + i / 2]), shares + i, shares_rest + i);
            UNROLL for (int i = 0; i < 2; i++) {
                const int place = swizzled(LANE % 4 * 2 + i, 2 * j + LANE / 4, VALUE_PITCH);
                split_quad(values[8 * t * VALUE_PITCH + place], x + i, x_rest + i, 2);
            }
            UNROLL for (int i = 0; i < 4; i++) {
                MULTIPLY_TF32(small[i], shares_rest, x[2 * i], x[2 * i + 1]);
                MULTIPLY_TF32(parts[i], shares, x[2 * i], x[2 * i + 1]);
                MULTIPLY_TF32(small[i], shares, x_rest[2 * i], x_rest[2 * i + 1]);
            }
        }
        UNROLL for (int i = 0; i < 16; i++) sums[j + i / 4][i % 4] += with_small(parts[i / 4][i % 4], small[i / 4][i % 4]);
    }
}

HELPER void store_row(int start, float sums[][4], int row ARGS) {
    UNROLL for (int i = 0; i < SUM_TILES / 2; i++) {
        const int j = i / 2 * 4, t = 2 * row + i % 2, column = 8 * j + LANE % 4 * 8 + i % 2 * 4;
        const float4 quad = (float4)(sums[j][t], sums[j + 1][t], sums[j + 2][t], sums[j + 3][t]);
        if (column < WIDTH) *(global float4 *)address_in_dst(start + column) = quad;
    }
}
