// Normalizes the rows of a product in the same launch: the last group to store its part of BM rows reads them all back.
// LANES items share a row, and hold HELD quads each. `arrivals` has a count for each BM rows, which is 0 between runs.
VIEW(affine, F32, 4)
VIEW(twin, DST_T, 4)

#if DST_T == F16
#define LOAD_STORED(i) widen(as_ushort4(load_published_2(address_in_dst(i))))
#else
#define LOAD_STORED(i) as_float4(load_published_4((global const uint4 *)address_in_dst(i)))
#endif
#define CHANNEL(i) (4 * ((i) * LANES + modulo(ID, LANES)))

HELPER bool is_last_group(local int *flag ARGS) {
    PUBLISH();
    SYNCHRONISE();
    if (ID == 0) {
        global int *count = (global int *)arrivals_bytes + over(GROUP.x, TILES_ACROSS);
        *flag = atomic_inc(count) == TILES_ACROSS - 1;
        if (*flag) {
            *count = 0;
            PUBLISH();
        }
    }
    SYNCHRONISE();
    return *flag;
}

HELPER float row_mean(float4 own ARGS) {
    float total = own.x + own.y + own.z + own.w;
    UNROLL for (int bit = 1; bit < LANES; bit *= 2) total += exchanged(total, bit PASS);
    return total / (float)N;
}

// As `normalize_held` does.
HELPER void normalize_row(int m ARGS) {
    const int start = min(m, M - 1) * N;
    float4 held[HELD], sums = 0.0f, squares = 0.0f;
    UNROLL for (int i = 0; i < HELD; i++) held[i] = LOAD_STORED(start + min(CHANNEL(i), N - 4));
#if CENTRES
    const float first = LOAD_STORED(start).x;
    UNROLL for (int i = 0; i < HELD; i++) {
        held[i] = only_if(CHANNEL(i) < N, held[i] - first);
        sums += held[i];
    }
    const float mean = row_mean(sums PASS);
#else
    const float mean = 0.0f;
#endif
    UNROLL for (int i = 0; i < HELD; i++) {
        held[i] = only_if(CHANNEL(i) < N, held[i] - mean);
        squares += held[i] * held[i];
    }
    const float factor = rsqrt(row_mean(squares PASS) + EPSILON);
    UNROLL for (int i = 0; i < HELD; i++) {
        const int n = min(CHANNEL(i), N - 4);
        held[i] = held[i] * factor * load_affine(n) + load_affine(N + n);
    }
    UNROLL for (int i = 0; i < HELD; i++)
        if (m < min(M, FIRST_ROW + BM) && CHANNEL(i) < N) store_twin(start + CHANNEL(i), held[i]);
}

HELPER void normalize_if_last(local int *flag ARGS) {
    if (!is_last_group(flag PASS)) return;
    _Pragma("unroll 1") for (int top = 0; top < BM; top += WG / LANES) normalize_row(FIRST_ROW + top + over(ID, LANES) PASS);
}
