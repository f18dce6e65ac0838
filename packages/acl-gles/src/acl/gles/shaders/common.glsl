// What every shader starts with: the group's shape, the element types, and loads.
//
// An upper-case name is a constant or a word of a uniform, as the host chose. GROUP is the work group's
// position in the whole grid. All arithmetic is on four lanes; where V is 1, only the first is stored.
// The host writes out the loops that are marked with UNROLL.

layout(local_size_x = WG) in;

#define F32 0
#define F16 1
#define U8 2
#define S8 3
#define S32 4
#define S64 5
#define S16 6

#define ID int(gl_LocalInvocationID.x)
#define ITEM (GROUP.x * WG + ID)
#define SYNCHRONISE() memoryBarrierShared(); barrier()
#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

// ES 3.1 guarantees four storage blocks, so a shader sees each buffer in one way: as words, or as quads of elements.
#define READS(slot, Block, Type, name) layout(std430, binding = slot) restrict readonly buffer Block { Type name[]; }

// Unsigned division, which is the cheaper one.
int over(int dividend, int divisor) { return int(uint(dividend) / uint(divisor)); }
int modulo(int dividend, int divisor) { return int(uint(dividend) % uint(divisor)); }
bool within(int index, int size) { return uint(index) < uint(size); }

// Compilers may assume that there is no NaN, but they leave a test of the bits alone.
bvec4 is_nan(vec4 x) { return greaterThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u)); }
vec4 keep_nan(vec4 result, vec4 x) { return mix(result, x, is_nan(x)); }

// For t >= 0. The sum would round a small t away, and GLSL's log has only absolute accuracy near 1.
vec4 log_one_plus(vec4 t) {
    return mix(log(1.0 + t), t * (1.0 - t * (1.0 / 2.0 - t * (1.0 / 3.0 - t / 4.0))), lessThan(t, vec4(0.04)));
}

#if SRC_T == F32 || SRC_T == S32
#define SrcQuad uvec4
#elif SRC_T == F16
#define SrcQuad uvec2
#else
#define SrcQuad uint
#endif

vec4 halves(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }

#if SRC_T <= F16
#define SUM_T F32
#define sum1 float
#define sum4 vec4
#define LEAST (-INFINITY)
#define CENTRED(x) (x)

vec4 decode(int type, uvec4 words) { return uintBitsToFloat(words); }
vec4 decode(int type, uvec2 words) { return halves(words); }
float element(int type, uint word, int index) {
    return type == F32 ? uintBitsToFloat(word) : unpackHalf2x16(word >> (index & 1) * 16).x;
}
vec4 larger(vec4 a, vec4 b) { return keep_nan(keep_nan(max(a, b), a), b); }
vec4 smaller(vec4 a, vec4 b) { return keep_nan(keep_nan(min(a, b), a), b); }

// A select and not a branch, so that the loads of one invocation overlap.
vec4 only_if(bool wanted, vec4 x) { return mix(vec4(0.0), x, bvec4(wanted)); }
#else
#define SUM_T S32
#define sum1 int
#define sum4 ivec4
#define LEAST (-65536)
#define CENTRED(x) ((x) - SRC_ZERO)

ivec4 decode(int type, uvec4 words) { return ivec4(words); }
ivec4 decode(int type, uvec2 words) { return ivec4(words.xxyy << uvec4(16, 0, 16, 0)) >> 16; }
ivec4 decode(int type, uint word) {
    uvec4 topmost = uvec4(word) << uvec4(24, 16, 8, 0);
    return type == S8 ? ivec4(topmost) >> 24 : ivec4(topmost >> 24);
}
int element(int type, uint word, int index) {
    uint topmost = word << (24 - (index & 3) * 8);
    return type == S32 ? int(word) : type == S8 ? int(topmost) >> 24 : int(topmost >> 24);
}
ivec4 larger(ivec4 a, ivec4 b) { return max(a, b); }
ivec4 smaller(ivec4 a, ivec4 b) { return min(a, b); }
ivec4 only_if(bool wanted, ivec4 x) { return x & -int(wanted); }
#endif

// `i` counts elements. LOAD4 reads a buffer of quads at a multiple of 4; the others read a buffer of words.
#define WORD_OF(type, i) ((i) >> (type == F32 || type == S32 ? 0 : type == F16 ? 1 : 2))
#define LOAD1(type, name, i) element(type, name[WORD_OF(type, i)], i)
#define LOAD4(type, name, i) decode(type, name[(i) >> 2])
#define GATHER(type, name, at) sum4(LOAD1(type, name, at.x), LOAD1(type, name, at.y), LOAD1(type, name, at.z), LOAD1(type, name, at.w))

// Four neighbouring elements from `first` on. Where only `count` are left, the last is repeated.
ivec4 neighbours(int first, int count) { return first + min(ivec4(0, 1, 2, 3), count - 1); }
