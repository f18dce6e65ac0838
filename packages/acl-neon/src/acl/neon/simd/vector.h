/* One-line wrappers over the instruction set that this extension is built for; ukernels/vector.pxd documents them.
   What the compiler's vector extensions express well is here, and the rest is in one header for each set. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#define WRAPPER static inline __attribute__((always_inline, unused))

/* Older compilers come with assemblers that lack AVX-VNNI and BF16. */
#if __GNUC__ >= 11 || __clang_major__ >= 13
#define RECENT_ASSEMBLER
#endif

/* Micro-kernels are specialised by inlining calls with constant arguments, so inlining must not be left to chance. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

#if defined(ACL_AVX512)
#define LANES 16
#elif defined(ACL_AVX2)
#define LANES 8
#else
#define LANES 4
#endif

typedef float vf __attribute__((vector_size(4 * LANES)));
typedef int32_t vi __attribute__((vector_size(4 * LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * LANES)));
typedef uint16_t vw __attribute__((vector_size(4 * LANES)));
typedef uint8_t vb __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vf __attribute__((vector_size(4 * LANES), aligned(1), may_alias));

WRAPPER vf vf_load(const void *p) { return *(const unaligned_vf *)p; }
WRAPPER void vf_store(void *p, vf x) { *(unaligned_vf *)p = x; }
WRAPPER vf vf_splat(float x) { return x - (vf){0}; }
WRAPPER vf vf_add(vf a, vf b) { return a + b; }
WRAPPER vf vf_sub(vf a, vf b) { return a - b; }
WRAPPER vf vf_mul(vf a, vf b) { return a * b; }
WRAPPER vf vf_div(vf a, vf b) { return a / b; }
WRAPPER vf vf_abs(vf x) { return (vf)((vi)x & INT32_MAX); }
WRAPPER vf vf_with_sign(vf size, vf sign) { return (vf)((vi)size | ((vi)sign & INT32_MIN)); }
WRAPPER vf vf_select(vi mask, vf a, vf b) { return (vf)((mask & (vi)a) | (~mask & (vi)b)); }
WRAPPER vi vf_greater(vf a, vf b) { return a > b; }
WRAPPER vf vf_power_of_two(vf biased) { return (vf)((vu)biased << 23); }
WRAPPER vf vf_from_ints(vi x) { return __builtin_convertvector(x, vf); }
WRAPPER float vf_lane(vf x, int lane) { return x[lane]; }

WRAPPER vi vi_load(const void *p) { return (vi)vf_load(p); }
WRAPPER void vi_store(void *p, vi x) { vf_store(p, (vf)x); }
WRAPPER vi vi_splat(int32_t x) { return x - (vi){0}; }
WRAPPER vi vi_add(vi a, vi b) { return (vi)((vu)a + (vu)b); }
WRAPPER vi vi_mul(vi a, vi b) { return (vi)((vu)a * (vu)b); }
WRAPPER vi vi_splat_bytes(int x) { return (vi)((uint8_t)x - (vb){0}); }
WRAPPER vi vi_bits(vf x) { return (vi)x; }
WRAPPER vf vf_add_ints(vf a, vf b, int times) { return (vf)((vu)a + (vu)b * (uint32_t)times); }
WRAPPER vf vf_add_shorts(vf a, vf b, int times) { return (vf)((vw)a + (vw)b * (uint16_t)times); }
WRAPPER vi vi_shift_right(vi x, int bits) { return x >> bits; }
WRAPPER vi vi_nibble(vi x, int place) { return (vi)((vu)x >> 4 * place & 15); }
WRAPPER vi vi_lane_numbers(void) {
    static const int32_t index[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vi_load(index);
}
WRAPPER vi vi_first_lanes(int count) { return vi_lane_numbers() < count; }

WRAPPER vf vf_zip(vf a, vf b, int half) {
#ifdef __clang__
    vf zipped;
    for (int i = 0; i < LANES; i++) zipped[i] = (i % 2 ? b : a)[half * LANES / 2 + i / 2];
    return zipped;
#else
    return __builtin_shuffle(a, b, (vi_lane_numbers() >> 1) + (vi_lane_numbers() & 1) * LANES + half * LANES / 2);
#endif
}

WRAPPER vf vf_load_every_other(const void *p) {
    vf a = vf_load(p), b = vf_load((const float *)p + LANES - 1);
#ifdef __clang__
    for (int i = 0; i < LANES; i++) a[i] = i < LANES / 2 ? a[2 * i] : b[2 * i - LANES + 1];
    return a;
#else
    return __builtin_shuffle(a, b, 2 * vi_lane_numbers() - (vi_lane_numbers() >= LANES / 2));
#endif
}

WRAPPER vf partners(vf x, int distance) {
#ifdef __clang__
    vf swapped;
    for (int i = 0; i < LANES; i++) swapped[i] = x[i ^ distance];
    return swapped;
#else
    return __builtin_shuffle(x, vi_lane_numbers() ^ distance);
#endif
}

WRAPPER vf vf_lane_total(vf x) {
    for (int distance = LANES / 2; distance; distance /= 2) x += partners(x, distance);
    return x;
}

/* Hides a loop counter's value. The compiler then neither prepares trip counts nor keeps a pointer for each row. */
WRAPPER intptr_t opaque(intptr_t x) { __asm__("" : "+r"(x)); return x; }

WRAPPER void prefetch(const void *p) { __builtin_prefetch(p, 0, 2); }
WRAPPER void prefetch_near(const void *p) { __builtin_prefetch(p, 0, 3); }

/* A copy of under 64 bytes that never becomes a call, which would spill every vector register around it. */
WRAPPER void copy_short(void *to, const void *from, int bytes) {
    int done = 0;
    if (LANES > 8 && (bytes & 32)) { memcpy(to, from, 32); done = 32; }
    if (LANES > 4 && (bytes & 16)) { memcpy((char *)to + done, (const char *)from + done, 16); done += 16; }
    if (bytes & 8) { memcpy((char *)to + done, (const char *)from + done, 8); done += 8; }
    if (bytes & 4) { memcpy((char *)to + done, (const char *)from + done, 4); done += 4; }
    if (bytes & 2) { memcpy((char *)to + done, (const char *)from + done, 2); done += 2; }
    if (bytes & 1) { memcpy((char *)to + done, (const char *)from + done, 1); }
}

/* Taking x's address would keep all of a tile's sums on the stack. */
#if defined(ACL_AVX512) && !defined(ACL_SIMDE)
#include <immintrin.h>
WRAPPER void vi_store_bytes(void *p, vi x, int count) { _mm512_mask_storeu_epi8(p, (1ull << count) - 1, (__m512i)x); }
#elif defined(ACL_SIMDE) && defined(ACL_AVX512)
WRAPPER void vi_store_bytes(void *p, vi x, int count) { copy_short(p, &x, count); }
#else
WRAPPER void vi_store_bytes(void *p, vi x, int count) {
    typedef uint64_t eights __attribute__((vector_size(4 * LANES)));
    eights all = (eights)x;
    uint64_t first = all[0], second = all[1];
    char *to = (char *)p;
    if (LANES > 4 && (count & 16)) {
        memcpy(to, &first, 8), memcpy(to + 8, &second, 8);
        to += 16, first = all[LANES / 2 - 2], second = all[LANES / 2 - 1];
    }
    if (count & 8) memcpy(to, &first, 8), to += 8, first = second;
    uint32_t four = (uint32_t)first;
    if (count & 4) memcpy(to, &four, 4), to += 4, first >>= 32;
    uint16_t two = (uint16_t)first;
    if (count & 2) memcpy(to, &two, 2), to += 2, first >>= 16;
    if (count & 1) *to = (char)first;
}
#endif
WRAPPER void vf_store_part(void *p, vf x, int count) { vi_store_bytes(p, (vi)x, 4 * count); }

#if defined(ACL_AVX512)
#include "avx512.h"
#elif defined(ACL_AVX2)
#include "avx2.h"
#elif defined(ACL_NEON)
#include "neon.h"
#else
#include "generic.h"
#endif

/* Keeps a loaded vector in a register: on x86 the compiler would rather load it again for each use. */
#if defined(ACL_AVX2) || (defined(ACL_AVX512) && !defined(ACL_SIMDE))
WRAPPER vf vf_held(vf x) { __asm__ volatile("" : "+v"(x)); return x; }
#else
WRAPPER vf vf_held(vf x) { return x; }
#endif
WRAPPER vi vi_held(vi x) { return (vi)vf_held((vf)x); }

WRAPPER vf vf_lane_max(vf x) {
    for (int distance = LANES / 2; distance; distance /= 2) x = vf_max(x, partners(x, distance));
    return x;
}

#ifndef LOOKS_UP_VECTORS
#define LOOKS_UP_VECTORS 0 /* so this is never called */
#define vi_look_up(table, indices) (indices)
#endif

#ifndef ACL_AVX2
#define vf_add_product(sum, a, b) vf_fma(a, b, sum)
#endif

#ifndef ACL_NEON
#define vi_round_to_short vi_round
#define vi_dot_seconds vi_dot2
#define vi_finish_dot2_word(sum, b, a, index) (sum) /* one instruction does both products */
/* Without a multiply by lane, each word is broadcast straight from memory. */
typedef const char *words;
WRAPPER words words_load(const char *p) { return p; }
WRAPPER words words_load_one(const char *p) { return p; }
WRAPPER vi words_splat(words a, int index) { int32_t x; memcpy(&x, a + 4 * index, 4); return vi_splat(x); }
WRAPPER vf vf_fma_word(vf sum, vf b, words a, int index) { return vf_add_product(sum, b, vf_splat(((const float *)a)[index])); }
WRAPPER vi vi_start_dot2_word(vi sum, vi b, words a, int index) { return vi_dot2(sum, b, words_splat(a, index)); }
WRAPPER vf vf_max_nan(vf a, vf b) { return (vf)((vi)vf_max(a, b) | (a != a)); }
WRAPPER vf vf_min_nan(vf a, vf b) { return (vf)((vi)vf_min(a, b) | (a != a)); }
#endif

#if defined(ACL_AVX512) && !defined(ACL_SIMDE)
/* Assembly, or the compiler rotates a wide tile's sums through registers, and issues all its prefetches at once. */
WRAPPER vf vf_fma_word_in_order(vf sum, vf b, words a, int index) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(b), "v"(vf_splat(((const float *)a)[index])));
    return sum;
}
#else
#define vf_fma_word_in_order vf_fma_word
#endif

#ifndef ACL_AVX2
WRAPPER void vf_add_three_products(vf *sums, const vf *b, words a, int index) {
    for (int j = 0; j < 3; j++) sums[j] = vf_fma_word_in_order(sums[j], b[j], a, index);
}
#endif

#ifndef BYTE_DOT_LOWEST
#define BYTE_DOT_LOWEST 1
#define vi_dot4_word vi_start_dot2_word /* never called: the table offers no such kernels */
#define vi_dot4 vi_dot2
#define vi_byte_triples(a, b, c, half) vi_splat(0)
#endif

#if BYTE_DOT_LOWEST <= 0 || defined(ACL_NEON)
#define HOLDS_BYTES 1
#else
#define HOLDS_BYTES 0 /* so these are never called */
#define vi_rounded_shorts(a, b, offset) vi_splat(0)
#define vi_pack_bytes vi_add
#define vi_order_fours(x) (x)
#define vi_order_eights(x) (x)
#define vi_max_bytes vi_add
#define vi_min_bytes vi_add
#endif
#ifdef ACL_NEON
#define LOWEST_BYTE (-128)
#define vi_load_bytes vi_load_int8
#else
#define LOWEST_BYTE 0
#define vi_load_bytes vi_load_uint8
#endif
WRAPPER void vi_store_half(void *p, vi x, int half) {
    typedef int32_t halves __attribute__((vector_size(2 * LANES), aligned(1), may_alias));
    union { vi whole; halves part[2]; } both = {x};
    *(halves *)p = both.part[half];
}

#ifndef LOOKS_UP_BYTES
#define LOOKS_UP_BYTES 0 /* so this is never called */
#define vi_look_up_bytes(table, indices) (indices)
#endif

#if defined(ACL_NEON) && !defined(ACL_BYTE_DOT)
#define HAS_BYTE_PRODUCTS 1
#else
#define HAS_BYTE_PRODUCTS 0 /* so these are never called */
#define vi_first_products(b, a, index) (b)
#define vi_second_products(b, a, index) (b)
#define vi_add_second_products(products, b, a, index) (b)
#define vi_add_pairs vi_add
#endif

/* These are assembly, so that the set with the byte dot product serves processors with and without them. */
#if defined(ACL_BYTE_DOT) && defined(RECENT_ASSEMBLER) && defined(ACL_AVX512) && !defined(ACL_SIMDE)
#define HAS_BFLOAT16 1
WRAPPER vi vi_round_to_bfloat16(vf a, vf b) {
    vi both;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "v"(a), "v"(b));
    return both;
}
WRAPPER vf vf_dot2_word(vf sum, vi b, words a, int index) {
    __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(b), "v"(words_splat(a, index)));
    return sum;
}
#elif defined(ACL_BYTE_DOT) && defined(RECENT_ASSEMBLER) && defined(ACL_NEON) && defined(__linux__)
#define HAS_BFLOAT16 1
#ifdef __clang__
#define WITH_OPTIONS "" /* clang 14 ignores the directive, so setup.py passes a flag */
#else
#define WITH_OPTIONS ".arch armv8.2-a+dotprod+fp16+bf16+i8mm\n\t"
#endif
WRAPPER vi vi_round_to_bfloat16(vf a, vf b) {
    vi both;
    __asm__(WITH_OPTIONS "bfcvtn %0.4h, %1.4s\n\tbfcvtn2 %0.8h, %2.4s" : "=&w"(both) : "w"(a), "w"(b));
    return both;
}
#define BFLOAT16_LANE(i) ({ __asm__(WITH_OPTIONS "bfdot %0.4s, %1.8h, %2.2h[" #i "]" : "+w"(sum) : "w"(b), "w"(a)); sum; })
WRAPPER vf vf_dot2_word(vf sum, vi b, words a, int index) { BY_LANE(index, BFLOAT16_LANE) }
#define HAS_BYTE_MATRICES 1
WRAPPER vi vi_add_matrices(vi sum, vi a, vi b) {
    __asm__(WITH_OPTIONS "smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}
#else
#define HAS_BFLOAT16 0 /* so these are never called */
#define vi_round_to_bfloat16(a, b) ((vi)((a) + (b)))
#define vf_dot2_word(sum, b, a, index) (sum)
#endif

#ifndef HAS_BYTE_MATRICES
#define HAS_BYTE_MATRICES 0 /* so this is never called */
#define vi_add_matrices vi_dot2
#endif

#ifndef HAS_HALVES
#define HAS_HALVES 0 /* so these are never called */
#define vh_pair(x) (x)
#define vh_add vf_add
#define vh_max vf_max
#define vh_min vf_min
#define vh_add_product vf_add_product
#define vh_fma_first vf_fma_word
#define vh_fma_second vf_fma_word
#endif

#if defined(ACL_NEON) || defined(ACL_AVX512)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* Tiles keep their sums in registers only if the loops over them are unrolled completely. Cython cannot put a pragma
   before a loop, so every later loop gets one. clang heeds it just where it knows the count; gcc has limits instead. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#pragma clang diagnostic ignored "-Wkeyword-macro"
#define for _Pragma("clang loop unroll(full)") for
#endif
