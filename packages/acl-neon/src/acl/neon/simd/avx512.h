/* AVX-512 F, BW, DQ and VL, and VNNI under ACL_BYTE_DOT: 32 registers of 16 lanes. */
#ifdef ACL_SIMDE
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#define X(name) simde_mm512_##name
#define Y(name) simde_mm256_##name
typedef simde__m512i zmm;
typedef simde__m256 ymm_floats;
#else
#include <immintrin.h>
#define X(name) _mm512_##name
#define Y(name) _mm256_##name
typedef __m512i zmm;
typedef __m256 ymm_floats;
#endif

#define TILE_ROWS(vectors) ((vectors) == 4 ? 6 : 8)
enum { TILE_VECTORS = 4, PAIRS_INTERLEAVED = 1 };

typedef int16_t sixteen_shorts __attribute__((vector_size(32), aligned(1), may_alias));
typedef union { vf whole; ymm_floats half[2]; } two_halves;

WRAPPER vf vf_fma(vf a, vf b, vf c) { return X(fmadd_ps)(a, b, c); }
WRAPPER vf vf_max(vf a, vf b) { return X(max_ps)(a, b); }
WRAPPER vf vf_min(vf a, vf b) { return X(min_ps)(a, b); }
WRAPPER vf vf_sqrt(vf x) { return X(sqrt_ps)(x); }
WRAPPER vf vf_load_halves(const void *p) {
    two_halves x;
    for (int i = 0; i < 2; i++) x.half[i] = Y(cvtph_ps)(_mm_loadu_si128((const __m128i *)p + i));
    return x.whole;
}
WRAPPER void vf_store_halves(void *p, vf whole) {
    two_halves x = {whole};
    for (int i = 0; i < 2; i++) _mm_storeu_si128((__m128i *)p + i, Y(cvtps_ph)(x.half[i], 0));
}

#ifdef ACL_SIMDE /* which lacks these conversions, and whose masked load reads the whole vector */
WRAPPER vi vi_round(vf x) { return (vi)(x + 0x1.8p23f) - (vi)vf_splat(0x1.8p23f); }
#define EACH_LANE(type) vi r; for (int i = 0; i < LANES; i++) r[i] = ((const type *)p)[i]; return r
WRAPPER vf vf_load_part(const void *p, int count) { vf x = {0}; copy_short(&x, p, 4 * count); return x; }
WRAPPER vi vi_load_shorts(const void *p) { EACH_LANE(int16_t); }
WRAPPER vi vi_load_uint8(const void *p) { EACH_LANE(uint8_t); }
WRAPPER vi vi_load_int8(const void *p) { EACH_LANE(int8_t); }
#else
WRAPPER vi vi_round(vf x) { return (vi)_mm512_cvtps_epi32(x); }
WRAPPER vf vf_load_part(const void *p, int count) { return _mm512_maskz_loadu_ps((1u << count) - 1, p); }
WRAPPER vi vi_load_shorts(const void *p) { return (vi)_mm512_cvtepi16_epi32(_mm256_loadu_si256(p)); }
WRAPPER vi vi_load_uint8(const void *p) { return (vi)_mm512_cvtepu8_epi32(_mm_loadu_si128(p)); }
WRAPPER vi vi_load_int8(const void *p) { return (vi)_mm512_cvtepi8_epi32(_mm_loadu_si128(p)); }

#define LOOKS_UP_VECTORS 1
WRAPPER vi vi_look_up(const vi *table, vi indices) {
    zmm found[8], at = (zmm)indices;
    for (int i = 0; i < 8; i++) found[i] = _mm512_permutex2var_epi32((zmm)table[2 * i], at, (zmm)table[2 * i + 1]);
    for (int count = 4; count; count /= 2) {
        __mmask16 upper = _mm512_test_epi32_mask(at, (zmm)vi_splat(32 * count));
        for (int i = 0; i < count; i++) found[i] = _mm512_mask_blend_epi32(upper, found[i], found[i + count]);
    }
    return (vi)found[0];
}

#define LOOKS_UP_BYTES 1
WRAPPER zmm look_up_low_bytes(const vi *table, zmm x) {
    zmm at = _mm512_srli_epi16(x, 1), lower = _mm512_permutex2var_epi16((zmm)table[0], at, (zmm)table[1]);
    zmm upper = _mm512_permutex2var_epi16((zmm)table[2], at, (zmm)table[3]);
    zmm pairs = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(x, _mm512_set1_epi16(128)), lower, upper);
    return _mm512_mask_srli_epi16(pairs, _mm512_test_epi16_mask(x, _mm512_set1_epi16(1)), pairs, 8);
}
WRAPPER vi vi_look_up_bytes(const vi *table, vi indices) {
    zmm odd = _mm512_slli_epi16(look_up_low_bytes(table, _mm512_srli_epi16((zmm)indices, 8)), 8);
    return (vi)_mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAA, look_up_low_bytes(table, (zmm)indices), odd);
}
#endif

WRAPPER void vi_store_shorts(void *p, vi x) { *(sixteen_shorts *)p = __builtin_convertvector(x, sixteen_shorts); }
WRAPPER vi vi_unzip(vi a, vi b) { return (vi)X(packs_epi32)((zmm)a, (zmm)b); }
WRAPPER vi even_eights_first(vi x) { return (vi)X(permutexvar_epi64)(X(set_epi64)(7, 5, 3, 1, 6, 4, 2, 0), (zmm)x); }
WRAPPER vi vi_narrow(vi a, vi b) { return even_eights_first(vi_unzip(a, b)); }
WRAPPER vi vi_zip_low(vi a, vi b) { return (vi)X(unpacklo_epi16)((zmm)a, (zmm)b); }
WRAPPER vi vi_zip_high(vi a, vi b) { return (vi)X(unpackhi_epi16)((zmm)a, (zmm)b); }

#if defined(ACL_SIMDE)
WRAPPER vi vi_dot2(vi sum, vi a, vi b) { return vi_add(sum, (vi)X(madd_epi16)((zmm)a, (zmm)b)); }
#elif defined(ACL_BYTE_DOT)
WRAPPER vi vi_dot2(vi sum, vi a, vi b) { __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); return sum; }
#else
WRAPPER vi vi_dot2(vi sum, vi a, vi b) {
    sum = vi_add(sum, (vi)X(madd_epi16)((zmm)a, (zmm)b));
    __asm__("" : "+v"(sum)); /* keeps the compiler from reordering the additions and running out of registers */
    return sum;
}
#endif

#ifdef ACL_BYTE_DOT
#define BYTE_DOT_LOWEST 0
#ifdef ACL_SIMDE
WRAPPER vi vi_dot4(vi sum, vi weights, vi x) { return (vi)X(dpbusd_epi32)((zmm)sum, (zmm)x, (zmm)weights); }
WRAPPER zmm load_half(const void *p) { vi x = {0}; memcpy(&x, p, 32); return (zmm)x; }
#else /* Assembly, since gcc 12 copies the sum around the intrinsic. */
WRAPPER vi vi_dot4(vi sum, vi weights, vi x) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
    return sum;
}
WRAPPER zmm load_half(const void *p) { return _mm512_castsi256_si512(_mm256_loadu_si256(p)); }
#endif
#define vi_dot4_word(sum, b, a, index) vi_dot4(sum, b, words_splat(a, index))
WRAPPER zmm spread_eights(const void *p) { return X(permutexvar_epi64)(X(set_epi64)(3, 3, 2, 2, 1, 1, 0, 0), load_half(p)); }
WRAPPER vi vi_byte_triples(const void *a, const void *b, const void *c, int half) {
    vi pairs = (vi)X(unpacklo_epi8)(spread_eights(a), spread_eights(b));
    vi thirds = (vi)X(cvtepi8_epi16)(Y(loadu_si256)(c));
    return half ? vi_zip_high(pairs, thirds) : vi_zip_low(pairs, thirds);
}
WRAPPER vi vi_rounded_shorts(vf a, vf b, int offset) {
#ifdef ACL_SIMDE /* whose rounding is for small sizes */
    a = vf_min(vf_splat(1024), vf_max(vf_splat(-1024), a)), b = vf_min(vf_splat(1024), vf_max(vf_splat(-1024), b));
#endif
    return (vi)X(adds_epi16)((zmm)vi_unzip(vi_round(a), vi_round(b)), X(set1_epi16)(offset));
}
WRAPPER vi vi_pack_bytes(vi a, vi b) { return (vi)X(packus_epi16)((zmm)a, (zmm)b); }
WRAPPER vi vi_order_fours(vi x) {
    return (vi)X(permutexvar_epi32)((zmm)(vi){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}, (zmm)x);
}
#define vi_order_eights even_eights_first
WRAPPER vi vi_max_bytes(vi a, vi b) { return (vi)X(max_epu8)((zmm)a, (zmm)b); }
WRAPPER vi vi_min_bytes(vi a, vi b) { return (vi)X(min_epu8)((zmm)a, (zmm)b); }
#endif
