// The 8-bit rounding rule. Rounding between the product and the sum keeps a compiler from fusing them.

#if DST_BITS == 8
ivec4 requantize(vec4 x, vec4 scale) {
    return ivec4(clamp(roundEven(x * scale) + float(DST_ZERO), float(LOWEST), float(HIGHEST)));
}
#endif

// What to store for a sum in which 1 stands for `scale` units of the output.
Result scaled(sum4 x, float scale) {
#if DST_BITS == 8
    return requantize(vec4(x), vec4(scale));
#elif DST_T == S32
    return ivec4(x);
#else
    return vec4(x) * scale;
#endif
}
