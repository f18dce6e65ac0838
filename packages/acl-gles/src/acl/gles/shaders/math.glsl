// C's functions. GLSL lacks several, and leaves the others undefined outside their domains.

vec4 where_small(vec4 x, float bound, vec4 chosen, vec4 otherwise) {
    return mix(otherwise, chosen, lessThan(abs(x), vec4(bound)));
}
vec4 unless_negative(vec4 x, vec4 result) { return mix(result, vec4(NAN), lessThan(x, vec4(0.0))); }
vec4 with_sign_of(vec4 x, vec4 magnitude) {
    return uintBitsToFloat(floatBitsToUint(abs(magnitude)) | floatBitsToUint(x) & 0x80000000u);
}

vec4 rsqrt(vec4 x) { return unless_negative(x, inversesqrt(x)); }
vec4 c_sqrt(vec4 x) { return unless_negative(x, mix(sqrt(x), x, isinf(x))); }
vec4 c_log(vec4 x) { return unless_negative(x, mix(mix(log(x), vec4(-INFINITY), equal(x, vec4(0.0))), x, isinf(x))); }

// The sum would round a small t away, and GLSL's log has only absolute accuracy near 1.
vec4 log1p(vec4 t) { return where_small(t, 0.04, t * (1.0 - t * (0.5 - t * (1.0 / 3.0 - t / 4.0))), log(1.0 + t)); }

vec4 expm1(vec4 x) {
    vec4 series = x * (1.0 + x * (1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x / 720.0)))));
    return where_small(x, 0.25, series, exp(x) - 1.0);
}

// The built-in one overflows to NaN on some drivers.
vec4 c_tanh(vec4 x) {
    vec4 t = expm1(-2.0 * abs(x));
    return with_sign_of(x, t / (t + 2.0));
}

// Taylor's series near zero, and Abramowitz and Stegun's formula 7.1.26 (within 1.5e-7) elsewhere.
vec4 erf(vec4 x) {
    vec4 s = x * x, t = 1.0 / (1.0 + 0.3275911 * abs(x));
    vec4 series = 1.128379167 * x * (1.0 - s * (1.0 / 3.0 - s * (1.0 / 10.0 - s * (1.0 / 42.0 - s / 216.0))));
    vec4 tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return where_small(x, 0.375, series, with_sign_of(x, 1.0 - tail * exp(-s)));
}

// The sine, `quarters` quarter turns further on. The built-in ones promise 11 bits, and only up to pi.
vec4 turned_sine(vec4 x, int quarters) {
    vec4 turns = roundEven(x * 0.6366197724), r = x;
    // Pi / 2 in parts whose products are exact. The selects keep a compiler from adding the parts up.
    r = keep_nan(r - turns * 1.5703125, x);
    r = keep_nan(r - turns * 4.837512969970703125e-4, x);
    r -= turns * 7.54978995489188e-8;
    vec4 s = r * r;
    vec4 sine = r + r * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s / 362880.0)));
    vec4 cosine = 1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s / 40320.0)));
    ivec4 quadrant = ivec4(turns) + quarters;
    vec4 result = mix(sine, cosine, bvec4(quadrant & 1)) * vec4(1 - (quadrant & 2));
    return mix(mix(result, quarters == 0 ? sin(x) : cos(x), greaterThan(abs(x), vec4(1e5))), vec4(NAN), isinf(x));
}

// Two halvings of the angle bring it within the reach of a short series.
vec4 c_atan(vec4 x) {
    vec4 t = clamp(x, -1e18, 1e18);
    t /= 1.0 + sqrt(1.0 + t * t);
    t /= 1.0 + sqrt(1.0 + t * t);
    vec4 s = t * t, tail = 1.0 / 9.0 - s * (1.0 / 11.0 - s * (1.0 / 13.0 - s / 15.0));
    return 4.0 * t * (1.0 - s * (1.0 / 3.0 - s * (1.0 / 5.0 - s * (1.0 / 7.0 - s * tail))));
}

float c_pow(float base, float exponent) {
    if (floatBitsToUint(exponent) << 1 == 0u || floatBitsToUint(base) == floatBitsToUint(1.0)) return 1.0;
    if (any(is_nan(vec4(base, exponent, 0.0, 0.0)))) return NAN;
    float size = abs(base);
    if (base < 0.0 && !isinf(base) && floor(exponent) != exponent) return NAN;
    if (size == 0.0 || isinf(size) || isinf(exponent)) size = size == 1.0 ? 1.0 : size > 1.0 == exponent > 0.0 ? INFINITY : 0.0;
    else size = exponent == 2.0 ? size * size : pow(size, exponent);
    bool is_odd = abs(exponent) < 16777216.0 && fract(0.5 * exponent) == 0.5;
    return is_odd && floatBitsToInt(base) < 0 ? -size : size;
}

// a / b, correctly rounded, by long division of the mantissas.
float rounded_quotient(float a, float b) {
    float rough = a / b;
    ivec2 bits = floatBitsToInt(abs(vec2(a, b))), exponents = bits >> 23, mantissas = bits & 0x7fffff | 0x800000;
    if (uint((floatBitsToInt(rough) >> 23 & 255) - 2) >= 252u || min(exponents.x, exponents.y) == 0) return rough;
    int shift = mantissas.x < mantissas.y ? 1 : 0, rest = mantissas.x << shift, quotient = 0;
    for (int bit = 0; bit < 25; bit++) {
        int fits = rest >= mantissas.y ? 1 : 0;
        quotient = 2 * quotient + fits;
        rest = 2 * (rest - fits * mantissas.y);
    }
    return sign(rough) * intBitsToFloat((exponents.x - exponents.y - shift + 126 << 23) + (quotient + 1 >> 1));
}

#define EACH_LANE(f) vec4 f(vec4 a, vec4 b) { return vec4(f(a.x, b.x), f(a.y, b.y), f(a.z, b.z), f(a.w, b.w)); }
EACH_LANE(c_pow)
EACH_LANE(rounded_quotient)

#define sqrt c_sqrt
#define log c_log
#define tanh c_tanh
#define pow c_pow
#define sin(x) turned_sine(x, 0)
#define cos(x) turned_sine(x, 1)
#define atan c_atan
