// Stores an invocation's sums, which lie ROWS rows and COLUMNS quads apart. Several slices are first added up in
// `tile`, as [KS][BM][BN / 4].

void store_sums(sum4 sums[TM * QUADS]) {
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
