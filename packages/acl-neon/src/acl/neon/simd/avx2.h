/* AVX2 with FMA and F16C: 16 registers of 8 lanes. */
#include <immintrin.h>

#define TILE_ROWS(vectors) ((vectors) == 1 ? 8 : (vectors) == 2 ? 6 : 4)
enum { TILE_VECTORS = 3, PAIRS_INTERLEAVED = 1 };

WRAPPER vf vf_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
WRAPPER vf vf_max(vf a, vf b) { return _mm256_max_ps(a, b); }
WRAPPER vf vf_min(vf a, vf b) { return _mm256_min_ps(a, b); }
WRAPPER vf vf_sqrt(vf x) { return _mm256_sqrt_ps(x); }
WRAPPER vf vf_load_part(const void *p, int count) { return _mm256_maskload_ps(p, (__m256i)vi_first_lanes(count)); }
WRAPPER vf vf_load_halves(const void *p) { return _mm256_cvtph_ps(_mm_loadu_si128(p)); }
WRAPPER void vf_store_halves(void *p, vf x) { _mm_storeu_si128(p, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
WRAPPER vi vi_round(vf x) { return (vi)_mm256_cvtps_epi32(x); }

WRAPPER __m128i as_shorts(vi x) {
    return _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
}
WRAPPER vi vi_load_shorts(const void *p) { return (vi)_mm256_cvtepi16_epi32(_mm_loadu_si128(p)); }
WRAPPER vi vi_load_uint8(const void *p) { return (vi)_mm256_cvtepu8_epi32(_mm_loadl_epi64(p)); }
WRAPPER vi vi_load_int8(const void *p) { return (vi)_mm256_cvtepi8_epi32(_mm_loadl_epi64(p)); }
WRAPPER void vi_store_shorts(void *p, vi x) { _mm_storeu_si128(p, as_shorts(x)); }
WRAPPER vi vi_unzip(vi a, vi b) { return (vi)_mm256_packs_epi32((__m256i)a, (__m256i)b); }
WRAPPER vi vi_narrow(vi a, vi b) { return (vi)_mm256_permute4x64_epi64((__m256i)vi_unzip(a, b), 0xD8); }
WRAPPER vi vi_zip_low(vi a, vi b) { return (vi)_mm256_unpacklo_epi16((__m256i)a, (__m256i)b); }
WRAPPER vi vi_zip_high(vi a, vi b) { return (vi)_mm256_unpackhi_epi16((__m256i)a, (__m256i)b); }

/* The two accumulating steps are assembly. A tile fills all 16 registers, and left to itself the compiler reorders
   it, rotates the sums through registers and reloads the weights: 80% of the peak instead of 95%. */
WRAPPER vf vf_add_product(vf sum, vf a, vf b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}
/* The widest tile has one register left for the broadcast. Naming it keeps the compiler from spilling a sum. */
WRAPPER void vf_add_three_products(vf *sums, const vf *b, const char *a, int index) {
    __asm__ volatile("vbroadcastss %6, %%ymm15\n\tvfmadd231ps %%ymm15, %3, %0\n\t"
                     "vfmadd231ps %%ymm15, %4, %1\n\tvfmadd231ps %%ymm15, %5, %2"
                     : "+x"(sums[0]), "+x"(sums[1]), "+x"(sums[2])
                     : "x"(b[0]), "x"(b[1]), "x"(b[2]), "m"(((const float *)a)[index])
                     : "xmm15");
}
WRAPPER vi vi_dot2(vi sum, vi a, vi b) {
    vi products;
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(b), "xm"(a));
    return sum;
}

/* AVX-VNNI. As assembly it needs no build of its own: the table offers its kernel only where the processor has it. */
#ifdef RECENT_ASSEMBLER
#define BYTE_DOT_LOWEST 0
WRAPPER vi vi_dot4(vi sum, vi weights, vi x) {
    __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(weights));
    return sum;
}
#define vi_dot4_word(sum, b, a, index) vi_dot4(sum, b, words_splat(a, index))
WRAPPER __m256i widened_bytes(const void *p) { return _mm256_cvtepu8_epi16(_mm_loadu_si128(p)); }
WRAPPER vi vi_byte_triples(const void *a, const void *b, const void *c, int half) {
    vi pairs = (vi)(widened_bytes(a) | _mm256_slli_epi16(widened_bytes(b), 8)), thirds = (vi)widened_bytes(c);
    return half ? vi_zip_high(pairs, thirds) : vi_zip_low(pairs, thirds);
}
WRAPPER vi vi_rounded_shorts(vf a, vf b, int offset) {
    return (vi)_mm256_adds_epi16((__m256i)vi_unzip(vi_round(a), vi_round(b)), _mm256_set1_epi16(offset));
}
WRAPPER vi vi_pack_bytes(vi a, vi b) { return (vi)_mm256_packus_epi16((__m256i)a, (__m256i)b); }
WRAPPER vi vi_order_fours(vi x) { return (vi)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)(vi){0, 4, 1, 5, 2, 6, 3, 7}); }
WRAPPER vi vi_order_eights(vi x) { return (vi)_mm256_permute4x64_epi64((__m256i)x, 0xD8); }
WRAPPER vi vi_max_bytes(vi a, vi b) { return (vi)_mm256_max_epu8((__m256i)a, (__m256i)b); }
WRAPPER vi vi_min_bytes(vi a, vi b) { return (vi)_mm256_min_epu8((__m256i)a, (__m256i)b); }
#endif
