// The shared kernels' words in GLSL. The host writes out the loops that are marked with UNROLL.

layout(local_size_x = WG) in;

#define HELPER
#define ARGS
#define PASS
#ifdef TAKES_TURNS
#define KERNEL void compute()
#else
#define KERNEL void main()
#endif
#define SHARED shared
#define ID int(gl_LocalInvocationID.x)
#define ITEM (GROUP.x * WG + ID)
// On NVIDIA the barrier orders shared memory by itself, and the other call waits for every load. But in a baked product
// only that call keeps the compiler from putting the next step's loads off.
#if defined(GL_NV_gpu_shader5) && !defined(BAKED_PRODUCT)
#define SYNCHRONISE() barrier()
#else
#define SYNCHRONISE() memoryBarrierShared(); barrier()
#endif
#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

#define vec4_of vec4
#define ivec4_of ivec4
#define ivec3_of ivec3
#define to_vec4 vec4
#define to_ivec4 ivec4

#define both(a, b) all(bvec2(a, b))
#define mask_of bvec4
#define select mix
#define bounded clamp
#define fabs abs
#define rint roundEven
#define quick_exp2 exp2

// A load that is not wanted is made all the same, since a branch would keep an invocation's loads from overlapping.
#define SAFE_INDEX(wanted, index) ((wanted) ? (index) : 0)
#define LOADED_IF only_if

// Compilers may assume that there is no NaN, but they leave a test of the bits alone.
bvec4 is_nan(vec4 x) { return greaterThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u)); }
bvec4 is_zero(vec4 x) { return equal(floatBitsToUint(x) << 1, uvec4(0)); }
vec4 keep_nan(vec4 result, vec4 x) { return mix(result, x, is_nan(x)); }
vec4 in_halves(vec4 x) { return vec4(unpackHalf2x16(packHalf2x16(x.xy)), unpackHalf2x16(packHalf2x16(x.zw))); }

#if SUM_T == F32
vec4 larger(vec4 a, vec4 b) { return keep_nan(keep_nan(max(a, b), a), b); }
vec4 smaller(vec4 a, vec4 b) { return keep_nan(keep_nan(min(a, b), a), b); }
#include "math"
#endif
