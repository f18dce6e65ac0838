// The output, at binding DST_SLOT, written V elements at a time.

#if DST_T == F32 || DST_T == S32
#define DST_BITS 32
#elif DST_T == F16
#define DST_BITS 16
#else
#define DST_BITS 8
#endif

#if V == 1 || DST_BITS == 8
#define DstUnit uint
#elif DST_BITS == 16
#define DstUnit uvec2
#else
#define DstUnit uvec4
#endif

#if V == 1 && DST_BITS < 32
layout(std430, binding = DST_SLOT) restrict buffer Dst { uint dst[]; };
#else
layout(std430, binding = DST_SLOT) restrict writeonly buffer Dst { DstUnit dst[]; };
#endif

#if DST_T <= F16
#define Result vec4
#else
#define Result ivec4
#endif

#if V == 4
void store(int index, Result x) {
#if DST_T == F32
    dst[index >> 2] = floatBitsToUint(x);
#elif DST_T == S32
    dst[index >> 2] = uvec4(x);
#elif DST_T == F16
    dst[index >> 2] = uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw));
#else
    uvec4 bytes = (uvec4(x) & 255u) << uvec4(0, 8, 16, 24);
    dst[index >> 2] = bytes.x | bytes.y | bytes.z | bytes.w;
#endif
}
#else
void store(int index, Result x) {
#if DST_T == F32
    uint bits = floatBitsToUint(x.x);
#elif DST_T == F16
    uint bits = packHalf2x16(vec2(x.x, 0.0));
#else
    uint bits = uint(x.x);
#endif
#if DST_BITS == 32
    dst[index] = bits;
#else
    // GLSL stores nothing smaller than a word, and other invocations own the rest of this one.
    int word = WORD_OF(DST_T, index), shift = index * DST_BITS & 31;
    uint mask = ((1u << DST_BITS) - 1u) << shift;
    atomicAnd(dst[word], ~mask);
    atomicOr(dst[word], bits << shift & mask);
#endif
}
#endif
