// An invocation's sums, which lie ROWS rows and COLUMNS quads apart.

sum4 sums[TM * QUADS];

void start_sums() {
    UNROLL for (int i = 0; i < TM; i++) {
        UNROLL for (int j = 0; j < QUADS; j++) {
            int row = i * ROWS + ROW, quad = j * COLUMNS + COLUMN;
            sums[i * QUADS + j] = KS > 1 ? sum4(0) : residual_quad(FIRST_ROW + row, FIRST_COLUMN + quad * 4);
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
        int m = FIRST_ROW + over(at, BN / 4), n = FIRST_COLUMN + modulo(at, BN / 4) * 4;
        sum4 total = residual_quad(m, n);
        UNROLL for (int slice = 0; slice < KS; slice++) total += tile[slice * (BM * BN / 4) + at];
        store_quad(m, n, total);
    }
#endif
}
