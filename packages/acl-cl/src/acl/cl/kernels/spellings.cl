// The shared kernels' words in OpenCL C.

#ifndef HELPER
#define HELPER static inline __attribute__((always_inline))
#endif
#define UNROLL _Pragma("unroll")
#define ID ((int)get_local_id(0))
#define ITEM ((int)get_global_id(0))
#define GROUP ((int3)((int)get_group_id(0), (int)get_group_id(1), (int)get_group_id(2)))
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

// A load that is not wanted is skipped.
#define SAFE_INDEX(wanted, index) (index)
#define LOADED_IF(wanted, x) ((wanted) ? (x) : sum4(0))

// max, min and clamp would lose NaN.
#if SUM_T == F32
HELPER float4 larger(float4 a, float4 b) { return select(b, a, a > b || a != a); }
HELPER float4 smaller(float4 a, float4 b) { return select(b, a, a < b || a != a); }
#endif

HELPER float4 bounded(float4 x, float lower, float upper) {
    x = select(x, (float4)(lower), x < lower);
    return select(x, (float4)(upper), x > upper);
}

HELPER float4 rounded_quotient(float4 a, float4 b) {
    const float4 quotient = a / b, refined = quotient + fma(-quotient, b, a) / b;
    return select(quotient, refined, isfinite(refined));
}

// Halves move as integers, which every compiler does in one access, and need no cl_khr_fp16.
HELPER float4 widen(ushort4 bits) { return vload_half4(0, (const half *)&bits); }

HELPER ushort4 narrow(float4 x) {
    ushort4 bits;
    vstore_half4_rte(x, 0, (half *)&bits);
    return bits;
}
