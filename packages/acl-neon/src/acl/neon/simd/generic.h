/* The portable set: four lanes of whatever the compiler's baseline offers. */
#define TILE_ROWS(vectors) ((vectors) == 1 ? 8 : 4)
enum { TILE_VECTORS = 2, PAIRS_INTERLEAVED = 1 };

#define EACH_LANE(type, expression) type r; for (int i = 0; i < LANES; i++) r[i] = (expression); return r
typedef int16_t vs __attribute__((vector_size(16)));

WRAPPER vf vf_fma(vf a, vf b, vf c) { return a * b + c; }
WRAPPER vf vf_max(vf a, vf b) { return vf_select(a > b, a, b); }
WRAPPER vf vf_min(vf a, vf b) { return vf_select(a < b, a, b); }
WRAPPER vf vf_sqrt(vf x) { EACH_LANE(vf, sqrtf(x[i])); }
WRAPPER vf vf_load_part(const void *p, int count) { vf x = {0}; copy_short(&x, p, 4 * count); return x; }
WRAPPER vi vi_round(vf x) { return (vi)(x + 0x1.8p23f) - (vi)vf_splat(0x1.8p23f); }

WRAPPER vi vi_load_shorts(const void *p) { EACH_LANE(vi, ((const int16_t *)p)[i]); }
WRAPPER vi vi_load_uint8(const void *p) { EACH_LANE(vi, ((const uint8_t *)p)[i]); }
WRAPPER vi vi_load_int8(const void *p) { EACH_LANE(vi, ((const int8_t *)p)[i]); }
WRAPPER void vi_store_shorts(void *p, vi x) { for (int i = 0; i < LANES; i++) ((int16_t *)p)[i] = x[i]; }
WRAPPER vi vi_unzip(vi a, vi b) { return (vi)(vs){a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]}; }
WRAPPER vi vi_narrow(vi a, vi b) { return vi_unzip(a, b); }
WRAPPER vi zip(vs a, vs b, int i) { return (vi)(vs){a[i], b[i], a[i + 1], b[i + 1], a[i + 2], b[i + 2], a[i + 3], b[i + 3]}; }
WRAPPER vi vi_zip_low(vi a, vi b) { return zip((vs)a, (vs)b, 0); }
WRAPPER vi vi_zip_high(vi a, vi b) { return zip((vs)a, (vs)b, 4); }

#ifdef __SSE2__
#include <emmintrin.h>
WRAPPER vi vi_dot2(vi sum, vi a, vi b) { return vi_add(sum, (vi)_mm_madd_epi16((__m128i)a, (__m128i)b)); }
#else
WRAPPER vi pair_products(vs a, vs b) { EACH_LANE(vi, a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]); }
WRAPPER vi vi_dot2(vi sum, vi a, vi b) { return vi_add(sum, pair_products((vs)a, (vs)b)); }
#endif

WRAPPER vf vf_load_halves(const void *p) {
    vi half = vi_load_shorts(p), size = half & 0x7FFF;
    vf finite = (vf)(size << 13) * 0x1p112f;
    return vf_with_sign(vf_select(size >= 0x7C00, (vf)(size << 13 | 0x7F800000), finite), (vf)half);
}
WRAPPER void vf_store_halves(void *p, vf x) {
    vf size = vf_min(vf_splat(65536), vf_abs(x));
    /* Adding 2^13 times the exponent rounds to the eleven bits of a half, and leaves them in the low bits. */
    vi exponent = (vi)vf_max(size, vf_splat(0x1p-14f)) & 0x7F800000, shifter = (vi)((vu)exponent + (13u << 23));
    vi half = (vi)((vu)(size + (vf)shifter) - (vu)shifter + (vu)((exponent >> 13) - (113 << 10)));
    half = (vi)vf_select(x != x, (vf)vi_splat(0x7E00), (vf)half);
    vi_store_shorts(p, half | ((vi)x >> 16 & 0x8000));
}
