// The shared kernels' words in OpenCL C.

#ifndef HELPER
#define HELPER static inline __attribute__((always_inline))
#endif
#define UNROLL _Pragma("unroll")
#define ID ((int)get_local_id(0))
#define ITEM (GROUP.x * WG + ID)
#ifdef IN_CONVOY
#define GROUP own_group
#elif defined(HAS_OFFSET)  // a group's number leaves out the offset at which a part of the grid starts
#define GROUP ((int3)((int)(get_group_id(0) + get_global_offset(0) / WG), (int)get_global_id(1), (int)get_global_id(2)))
#else
#define GROUP ((int3)((int)get_group_id(0), (int)get_group_id(1), (int)get_group_id(2)))
#endif
#define SYNCHRONISE() barrier(CLK_LOCAL_MEM_FENCE)

typedef float4 vec4;
typedef int4 ivec4;
typedef int3 ivec3;
#define float(x) ((float)(x))
#define int(x) ((int)(x))
#define uint(x) ((uint)(x))
#define vec4(x) ((float4)(x))
#define ivec4(x) ((int4)(x))
#define vec4_of (float4)
#define ivec4_of (int4)
#define ivec3_of (int3)
#define to_vec4 convert_float4
#define to_ivec4 convert_int4
#define floatBitsToInt as_int

#define both(a, b) ((a) && (b))
#define mask_of(truth) ((int4)(-(int)(truth)))
#define greaterThan isgreater
#define is_nan isnan
#define is_zero(x) ((x) == 0.0f)
#define keep_nan(result, x) (result)

// A load that is not wanted is skipped. Widening halves in a branch would make NVIDIA's GPUs wait for each load, which
// only the widest depthwise tiles can hide.
#if defined(RECENT_NVIDIA) && SRC_T == F16 && TW != 7
#define SAFE_INDEX(wanted, index) ((wanted) ? (index) : 0)
#define LOADED_IF only_if
#else
#define SAFE_INDEX(wanted, index) (index)
#define LOADED_IF(wanted, x) ((wanted) ? (x) : sum4(0))
#endif

// max, min and clamp would lose NaN.
#if SUM_T == F32
HELPER float4 larger(float4 a, float4 b) { return select(b, a, a > b || a != a); }
HELPER float4 smaller(float4 a, float4 b) { return select(b, a, a < b || a != a); }
#endif

#ifdef RECENT_NVIDIA
HELPER float bounded_one(float x, float lower, float upper) {
    __asm__("max.NaN.f32 %0, %0, %1; min.NaN.f32 %0, %0, %2;" : "+f"(x) : "f"(lower), "f"(upper));
    return x;
}

HELPER float4 bounded(float4 x, float a, float b) {
    return (float4)(bounded_one(x.x, a, b), bounded_one(x.y, a, b), bounded_one(x.z, a, b), bounded_one(x.w, a, b));
}
#else
HELPER float4 bounded(float4 x, float lower, float upper) {
    x = select(x, (float4)(lower), x < lower);
    return select(x, (float4)(upper), x > upper);
}
#endif

HELPER float4 rounded_quotient(float4 a, float4 b) {
    const float4 quotient = a / b, refined = quotient + fma(-quotient, b, a) / b;
    return select(quotient, refined, isfinite(refined));
}

#ifdef RECENT_NVIDIA
#define quick_exp2 native_exp2
#else
#define quick_exp2 exp2
#endif

// Halves move as integers, which every compiler does in one access, and need no cl_khr_fp16.
HELPER float4 widen(ushort4 bits) { return vload_half4(0, (const half *)&bits); }

HELPER ushort4 narrow(float4 x) {
#ifdef RECENT_NVIDIA
    uint low, high;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(low) : "f"(x.y), "f"(x.x));
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(high) : "f"(x.w), "f"(x.z));
    return as_ushort4((uint2)(low, high));
#else
    ushort4 bits;
    vstore_half4_rte(x, 0, (half *)&bits);
    return bits;
#endif
}

HELPER float4 in_halves(float4 x) { return widen(narrow(x)); }
