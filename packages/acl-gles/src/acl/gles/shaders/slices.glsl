// An invocation's sums, which lie ROWS rows and COLUMNS quads apart.

sum4 sums[TM * QUADS];

void start_sums() {
    int m = FIRST_ROW + ROW, n = FIRST_COLUMN + COLUMN * 4;
    UNROLL for (int j = 0; j < QUADS; j++) {
        sum4 bias = only_if(SLICE == 0, bias_quad(n + j * COLUMNS * 4));
        UNROLL for (int i = 0; i < TM; i++) sums[i * QUADS + j] = bias;
    }
    if (HAS_RESIDUAL != 0 && SLICE == 0) {
        UNROLL for (int i = 0; i < TM; i++) {
            UNROLL for (int j = 0; j < QUADS; j++) {
                sums[i * QUADS + j] += residual_quad(m + i * ROWS, n + j * COLUMNS * 4);
            }
        }
    }
}

// Several slices are first added up in `tile`, as [KS][BM][BN / 4].
void store_sums() {
    UNROLL for (int i = 0; i < TM; i++) {
        UNROLL for (int j = 0; j < QUADS; j++) {
            int row = i * ROWS + ROW, quad = j * COLUMNS + COLUMN;
#if KS > 1
            tile[(SLICE * BM + row) * (BN / 4) + quad] = sums[i * QUADS + j];
#else
            store_quad(FIRST_ROW + row, FIRST_COLUMN + quad * 4, sums[i * QUADS + j]);
#endif
        }
    }
#if KS > 1
    SYNCHRONISE();
    for (int at = ID; at < BM * BN / 4; at += WG) {
        sum4 total = tile[at];
        UNROLL for (int slice = 1; slice < KS; slice++) total += tile[slice * (BM * BN / 4) + at];
        store_quad(FIRST_ROW + over(at, BN / 4), FIRST_COLUMN + modulo(at, BN / 4) * 4, total);
    }
#endif
}
