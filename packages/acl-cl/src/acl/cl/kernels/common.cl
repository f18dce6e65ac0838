// Precedes every kernel: loads, stores, activations and the 8-bit rounding rule.
//
// An upper-case name that is not defined here is a constant or a kernel argument, as the host chose. ARGS declares
// the arguments, and PASS hands them to a helper.
// All arithmetic is on four lanes; where V is 1, only the first is stored.

#define F32 0
#define F16 1
#define U8 2
#define S8 3
#define S32 4
#define S64 5
#define S16 6

#define KERNEL kernel __attribute__((reqd_work_group_size(WG, 1, 1))) void
#ifndef HELPER
#define HELPER static inline __attribute__((always_inline))
#endif
#define UNROLL _Pragma("unroll")
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

typedef global const uchar *restrict Source;
typedef global uchar *restrict Target;
typedef global const int *restrict Table;

#define AT(type, p, i) ((global const type *)(p) + (i))
#define TO(type, p, i) ((global type *)(p) + (i))

// Halves move as integers, which every compiler does in one access, and need no cl_khr_fp16.
HELPER float4 widen(ushort4 bits) { return vload_half4(0, (const half *)&bits); }

HELPER ushort4 narrow(float4 x) {
    ushort4 bits;
    vstore_half4_rte(x, 0, (half *)&bits);
    return bits;
}

#define load1_0(p, i) (*AT(float, p, i))
#define load1_1(p, i) vload_half(0, AT(half, p, i))
#define load1_2(p, i) ((int)*AT(uchar, p, i))
#define load1_3(p, i) ((int)*AT(char, p, i))
#define load1_4(p, i) (*AT(int, p, i))
#define load4_0(p, i) (*(global const float4 *)AT(float, p, i))
#define load4_1(p, i) widen(*(global const ushort4 *)AT(ushort, p, i))
#define load4_2(p, i) convert_int4(*(global const uchar4 *)AT(uchar, p, i))
#define load4_3(p, i) convert_int4(*(global const char4 *)AT(char, p, i))
#define load4_4(p, i) (*(global const int4 *)AT(int, p, i))
#define load4_6(p, i) convert_int4(*(global const short4 *)AT(short, p, i))
#define store1_0(p, i, x) (*TO(float, p, i) = (x))
#define store1_1(p, i, x) vstore_half_rte(x, 0, TO(half, p, i))
#define store1_2(p, i, x) (*TO(uchar, p, i) = (uchar)(x))
#define store1_3(p, i, x) (*TO(char, p, i) = (char)(x))
#define store1_4(p, i, x) (*TO(int, p, i) = (x))
#define store4_0(p, i, x) (*(global float4 *)TO(float, p, i) = (x))
#define store4_1(p, i, x) (*(global ushort4 *)TO(ushort, p, i) = narrow(x))
#define store4_2(p, i, x) (*(global uchar4 *)TO(uchar, p, i) = convert_uchar4(x))
#define store4_3(p, i, x) (*(global char4 *)TO(char, p, i) = convert_char4(x))
#define store4_4(p, i, x) (*(global int4 *)TO(int, p, i) = (x))

// `i` counts elements, and is a multiple of 4 for the accesses of four.
#define LOAD1(type, p, i) PASTE(load1_, type)(p, i)
#define LOAD4(type, p, i) PASTE(load4_, type)(p, i)
#define STORE1(type, p, i, x) PASTE(store1_, type)(p, i, x)
#define STORE4(type, p, i, x) PASTE(store4_, type)(p, i, x)

#if SRC_T <= F16
typedef float sum1;
typedef float4 sum4;
#define SUM_T F32
#define CENTRED(x) (x)
#define LEAST (-INFINITY)
#define LARGER(a, b) select(b, a, (a) > (b) || (a) != (a))  // max and min would lose NaN
#define SMALLER(a, b) select(b, a, (a) < (b) || (a) != (a))
#else
typedef int sum1;
typedef int4 sum4;
#define SUM_T S32
#define CENTRED(x) ((x) - SRC_ZERO)
#define LEAST (-65536)
#define LARGER(a, b) max(a, b)
#define SMALLER(a, b) min(a, b)
#endif

// Four indices from `first` on, of which those beyond `count` repeat the last.
#define LANES_FROM(first, count) ((first) + min((int4)(0, 1, 2, 3), (int4)((count) - 1)))
#define LOAD_LANES(type, p, at) \
    ((sum4)(LOAD1(type, p, (at).x), LOAD1(type, p, (at).y), LOAD1(type, p, (at).z), LOAD1(type, p, (at).w)))

#if V == 4
#define LOAD(type, p, i) LOAD4(type, p, i)
#define STORE(type, p, i, lanes) STORE4(type, p, i, lanes)
#else
#define LOAD(type, p, i) ((sum4)(LOAD1(type, p, i)))
#define STORE(type, p, i, lanes) STORE1(type, p, i, (lanes).x)
#endif

// NaN becomes LOWEST.
#define REQUANTIZE(x, scale) \
    convert_int4(fmin(fmax(rint(convert_float4(x) * (scale)) + (float)DST_ZERO, (float4)(LOWEST)), (float4)(HIGHEST)))

#if DST_T == U8 || DST_T == S8
#define SCALED(x, scale) REQUANTIZE(x, scale)
#elif DST_T == S32
#define SCALED(x, scale) (x)
#else
#define SCALED(x, scale) ((x) * (scale))
#endif

HELPER float4 bounded(float4 x, float lower, float upper) {
    x = select(x, (float4)(lower), x < lower);
    return select(x, (float4)(upper), x > upper);
}

#ifdef ACT
// ACT is a position in ActivationFunction, and 0 for all that only clamp.
HELPER float4 activate(float4 x, float a, float b) {
#if ACT == 0
    return bounded(x, b, a);
#elif ACT == 4
    return select(a * x, x, x > 0.0f);
#elif ACT == 5
    return 1.0f / (1.0f + exp(-x));
#elif ACT == 6
    return a * tanh(b * x);
#elif ACT == 7
    return fmax(x, (float4)(0.0f)) + log1p(exp(-fabs(x)));
#elif ACT == 8
    return select(a * expm1(x), x, x > 0.0f);
#elif ACT == 9
    return fabs(x);
#elif ACT == 10
    return x * x;
#elif ACT == 11
    return sqrt(x);
#elif ACT == 12
    return a * x + b;
#elif ACT == 13
    return x * bounded(x * (1.0f / 6.0f) + 0.5f, 0.0f, 1.0f);
#elif ACT == 14
    return x / (1.0f + exp(-a * x));
#elif ACT == 15
    return 0.5f * x * (1.0f + erf(x * M_SQRT1_2_F));
#elif ACT == 16
    return x / (1.0f + exp(-1.5957691216f * (x + 0.044715f * x * x * x)));  // 1 + tanh would cancel
#elif ACT == 17
    return bounded(a * x + b, 0.0f, 1.0f);
#elif ACT == 18
    return exp(x);
#elif ACT == 19
    return log(x);
#elif ACT == 20
    return erf(x);
#elif ACT == 21
    return rsqrt(x);
#elif ACT == 22
    return floor(x);
#elif ACT == 23
    return ceil(x);
#endif
}
#endif
