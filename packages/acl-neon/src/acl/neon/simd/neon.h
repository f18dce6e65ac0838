/* Armv8 NEON, and the dot product extension under ACL_BYTE_DOT: 32 registers of 4 lanes. */
#include <arm_neon.h>

/* A tile holds its sums, four words of each of its rows, and one word of weights for each column. */
#define TILE_ROWS(vectors) ((vectors) == 4 ? 5 : (vectors) == 3 ? 6 : 8)
enum { TILE_VECTORS = 4, PAIRS_INTERLEAVED = 0 };

WRAPPER vf vf_fma(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }
WRAPPER vf vf_max(vf a, vf b) { return vmaxq_f32(a, b); }
WRAPPER vf vf_min(vf a, vf b) { return vminq_f32(a, b); }
#define vf_max_nan vf_max
#define vf_min_nan vf_min
WRAPPER vf vf_sqrt(vf x) { return vsqrtq_f32(x); }
WRAPPER vf vf_load_part(const void *p, int count) {  /* lane by lane: a copy would go through the stack */
    vf x = {0};
    if (count > 0) x = vld1q_lane_f32(p, x, 0);
    if (count > 1) x = vld1q_lane_f32((const float *)p + 1, x, 1);
    if (count > 2) x = vld1q_lane_f32((const float *)p + 2, x, 2);
    if (count > 3) x = vld1q_lane_f32((const float *)p + 3, x, 3);
    return x;
}
WRAPPER void store_lanes(float *p, vf x, int count) {  /* taking x's address would keep a tile's sum on the stack */
    if (count > 0) vst1q_lane_f32(p, x, 0);
    if (count > 1) vst1q_lane_f32(p + 1, x, 1);
    if (count > 2) vst1q_lane_f32(p + 2, x, 2);
    if (count > 3) vst1q_lane_f32(p + 3, x, 3);
}
#define vf_store_part(p, x, count) store_lanes((float *)(p), x, count)
WRAPPER vf vf_load_halves(const void *p) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p))); }
WRAPPER void vf_store_halves(void *p, vf x) { vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(x))); }
WRAPPER vi vi_round(vf x) { return vcvtnq_s32_f32(x); }
WRAPPER vi vi_round_to_short(vf x) { return (vi)(x + 0x1.8p23f); } /* four times as quick; narrowing drops the rest */

WRAPPER uint32x2_t one_word(const void *p) { uint32_t x; memcpy(&x, p, 4); return vdup_n_u32(x); }
WRAPPER vi vi_load_shorts(const void *p) { return vmovl_s16(vld1_s16(p)); }
WRAPPER vi vi_load_uint8(const void *p) { return (vi)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)one_word(p)))); }
WRAPPER vi vi_load_int8(const void *p) { return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)one_word(p)))); }
WRAPPER vi vi_unzip(vi a, vi b) { return (vi)vuzp1q_s16((int16x8_t)a, (int16x8_t)b); }
WRAPPER vi vi_narrow(vi a, vi b) { return vi_unzip(a, b); }
WRAPPER void vi_store_shorts(void *p, vi x) { vst1_s16(p, vmovn_s32(x)); }
WRAPPER vi vi_zip_low(vi a, vi b) { return (vi)vzip1q_s64((int64x2_t)a, (int64x2_t)b); }
WRAPPER vi vi_zip_high(vi a, vi b) { return (vi)vzip2q_s64((int64x2_t)a, (int64x2_t)b); }
#ifdef __clang__ /* which would give each half of a weight vector a register, and spill */
WRAPPER vi vi_dot_firsts(vi sum, vi a, vi b) { __asm__("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum) : "w"(a), "w"(b)); return sum; }
WRAPPER vi vi_dot_seconds(vi sum, vi a, vi b) { __asm__("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b)); return sum; }
#else
WRAPPER vi vi_dot_firsts(vi sum, vi a, vi b) { return vmlal_s16(sum, vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)); }
WRAPPER vi vi_dot_seconds(vi sum, vi a, vi b) { return vmlal_high_s16(sum, (int16x8_t)a, (int16x8_t)b); }
#endif
WRAPPER vi vi_dot2(vi sum, vi a, vi b) { return vi_dot_seconds(vi_dot_firsts(sum, a, b), a, b); }

WRAPPER int16x4_t rounded_half(vf x, int offset) {
    return vqmovn_s32(vqsubq_s32(vi_round_to_short(x), vi_splat(0x4B400000 - offset)));
}
WRAPPER vi vi_rounded_shorts(vf a, vf b, int offset) { return (vi)vcombine_s16(rounded_half(a, offset), rounded_half(b, offset)); }
WRAPPER vi vi_pack_bytes(vi a, vi b) { return (vi)vqmovn_high_s16(vqmovn_s16((int16x8_t)a), (int16x8_t)b); }
#define vi_order_fours(x) (x)
#define vi_order_eights(x) (x)
WRAPPER vi vi_max_bytes(vi a, vi b) { return (vi)vmaxq_s8((int8x16_t)a, (int8x16_t)b); }
WRAPPER vi vi_min_bytes(vi a, vi b) { return (vi)vminq_s8((int8x16_t)a, (int8x16_t)b); }

#define LOOKS_UP_BYTES 1
WRAPPER vi vi_look_up_bytes(const vi *table, vi indices) {
    vb found = {0};
    for (int i = 0; i < 4; i++) {
        uint8x16x4_t quarter = {{(vb)table[4 * i], (vb)table[4 * i + 1], (vb)table[4 * i + 2], (vb)table[4 * i + 3]}};
        found |= (vb)vqtbl4q_u8(quarter, (vb)indices - (uint8_t)(64 * i));
    }
    return (vi)found;
}

/* A lane must be a literal; each switch folds away once the loop around it is unrolled. */
#define BY_LANE(index, form) \
    switch (index) { case 0: return form(0); case 1: return form(1); case 2: return form(2); default: return form(3); }

typedef vi words;
WRAPPER words words_load(const char *p) { return vi_load(p); }
WRAPPER words words_load_one(const char *p) { int32_t x; memcpy(&x, p, 4); return vdupq_n_s32(x); }

#define FMA_LANE(i) vfmaq_laneq_f32(sum, b, (vf)a, i)
WRAPPER vf vf_fma_word(vf sum, vf b, words a, int index) { BY_LANE(index, FMA_LANE) }

/* As assembly, since around the intrinsics gcc 12 moves the sums from register to register, and spills. */
#define SHORT_LANE(text, i) ({ __asm__(text ", %2.h[%3]" : "+w"(sum) : "w"(b), "x"(a), "i"(i)); sum; })
#define FIRST_LANE(i) SHORT_LANE("smlal %0.4s, %1.4h", 2 * i)
#define SECOND_LANE(i) SHORT_LANE("smlal2 %0.4s, %1.8h", 2 * i + 1)
WRAPPER vi vi_start_dot2_word(vi sum, vi b, words a, int index) { BY_LANE(index, FIRST_LANE) }
WRAPPER vi vi_finish_dot2_word(vi sum, vi b, words a, int index) { BY_LANE(index, SECOND_LANE) }

#ifdef ACL_BYTE_DOT
#define BYTE_DOT_LOWEST (-128)
#define DOT4_LANE(i) ({ __asm__("sdot %0.4s, %1.16b, %2.4b[" #i "]" : "+w"(sum) : "w"(b), "w"(a)); sum; })
WRAPPER vi vi_dot4_word(vi sum, vi b, words a, int index) { BY_LANE(index, DOT4_LANE) }
WRAPPER vi vi_dot4(vi sum, vi weights, vi x) { __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(weights), "w"(x)); return sum; }
WRAPPER vi vi_byte_triples(const void *a, const void *b, const void *c, int half) {
    int8x16_t thirds = vld1q_s8(c);
    int16x8_t pairs = (int16x8_t)vzip1q_s8(vld1q_s8(a), vld1q_s8(b)), twice = (int16x8_t)vzip1q_s8(thirds, thirds);
    return (vi)(half ? vzip2q_s16(pairs, twice) : vzip1q_s16(pairs, twice));
}

/* Assembly, so that the compiler uses F16 arithmetic nowhere else: it is an option of the architecture. */
#define HAS_HALVES 1
#ifdef __clang__
#define WITH_HALVES "" /* clang 14 lacks the directive, so setup.py passes a flag */
#else
#define WITH_HALVES ".arch_extension fp16\n\t"
#endif
#define HALVES(instruction, result, a, b) __asm__(WITH_HALVES instruction " %0.8h, %1.8h, %2.8h" : result : "w"(a), "w"(b))
WRAPPER vf vh_add(vf a, vf b) { HALVES("fadd", "=w"(a), a, b); return a; }
WRAPPER vf vh_max(vf bound, vf x) { HALVES("fmax", "=w"(x), x, bound); return x; }
WRAPPER vf vh_min(vf bound, vf x) { HALVES("fmin", "=w"(x), x, bound); return x; }
WRAPPER vf vh_add_product(vf sum, vf a, vf b) { HALVES("fmla", "+w"(sum), a, b); return sum; }
WRAPPER float vh_pair(float x) { return ((float32x2_t)vcvt_f16_f32(vdupq_n_f32(x)))[0]; }
#define HALF_LANE(i) ({ __asm__(WITH_HALVES "fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(b), "x"(a), "i"(i)); sum; })
#define FIRST_HALF(i) HALF_LANE(2 * i)
#define SECOND_HALF(i) HALF_LANE(2 * i + 1)
WRAPPER vf vh_fma_first(vf sum, vf b, words a, int index) { BY_LANE(index, FIRST_HALF) }
WRAPPER vf vh_fma_second(vf sum, vf b, words a, int index) { BY_LANE(index, SECOND_HALF) }
#else
/* As assembly, or gcc takes the pairs through general registers. */
#define PAIR(i) ({ int8x16_t pair; __asm__("dup %0.8h, %1.h[%2]" : "=w"(pair) : "w"(a), "i"(i)); pair; })
#define FIRST_PAIR(i) vget_low_s8(PAIR(2 * i))
#define SECOND_PAIR(i) PAIR(2 * i + 1)
WRAPPER int8x8_t first_pair(words a, int index) { BY_LANE(index, FIRST_PAIR) }
WRAPPER int8x16_t second_pair(words a, int index) { BY_LANE(index, SECOND_PAIR) }
WRAPPER vi vi_first_products(vi b, words a, int index) {
    return (vi)vmull_s8(vget_low_s8((int8x16_t)b), first_pair(a, index));
}
WRAPPER vi vi_second_products(vi b, words a, int index) {
    return (vi)vmull_high_s8((int8x16_t)b, second_pair(a, index));
}
WRAPPER vi vi_add_second_products(vi products, vi b, words a, int index) {
    return (vi)vmlal_high_s8((int16x8_t)products, (int8x16_t)b, second_pair(a, index));
}
WRAPPER vi vi_add_pairs(vi sum, vi products) { return vpadalq_s16(sum, (int16x8_t)products); }
#endif
