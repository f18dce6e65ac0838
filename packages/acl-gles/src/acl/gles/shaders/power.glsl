// C's pow. GLSL's is undefined unless the base is positive.

float power(float base, float exponent) {
    if (floatBitsToUint(exponent) << 1 == 0u || floatBitsToUint(base) == floatBitsToUint(1.0)) return 1.0;
    if (any(is_nan(vec4(base, exponent, 0.0, 0.0)))) return NAN;
    float size = abs(base);
    if (base < 0.0 && !isinf(base) && floor(exponent) != exponent) return NAN;
    if (size == 0.0 || isinf(size) || isinf(exponent)) size = size == 1.0 ? 1.0 : size > 1.0 == exponent > 0.0 ? INFINITY : 0.0;
    else size = exponent == 2.0 ? size * size : pow(size, exponent);
    bool is_odd = abs(exponent) < 16777216.0 && fract(0.5 * exponent) == 0.5;
    return is_odd && floatBitsToInt(base) < 0 ? -size : size;
}
