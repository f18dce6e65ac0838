// Products of words: four bytes of the input, of BYTES_T, times four signed bytes of weights. The input is not centred,
// and SRC_ZERO is a word of its zero points.
#undef CENTRED
#define CENTRED(x) (x)
#define PADDING SRC_ZERO

#if BYTES_T == U8
#define BYTES_NAME "u"
#define as_bytes as_uchar4
#else
#define BYTES_NAME "s"
#define as_bytes as_char4
#endif

HELPER int plus_dot(int sum, int x, int weights) {
#if defined(RECENT_NVIDIA)
    __asm__("dp4a." BYTES_NAME "32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(x), "r"(weights));
    return sum;
#elif defined(__opencl_c_integer_dot_product_input_4x8bit)
    return sum + dot(as_bytes(x), as_char4(weights));
#else
    const int4 products = convert_int4(as_bytes(x)) * convert_int4(as_char4(weights));
    return sum + products.x + products.y + products.z + products.w;
#endif
}

HELPER int4 plus_dots(int4 sums, int x, int4 w) {
    return (int4)(plus_dot(sums.x, x, w.x), plus_dot(sums.y, x, w.y), plus_dot(sums.z, x, w.z), plus_dot(sums.w, x, w.w));
}

#define ADD_PRODUCTS(sums, x, weights) sums = plus_dots(sums, x, weights)
