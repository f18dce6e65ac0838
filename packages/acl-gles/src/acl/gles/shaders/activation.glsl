// Functions of one element. GLSL lacks several, and leaves the others undefined outside their domains.

vec4 where_positive(vec4 x, vec4 chosen, vec4 otherwise) { return mix(otherwise, chosen, greaterThan(x, vec4(0.0))); }
vec4 where_small(vec4 x, float bound, vec4 chosen, vec4 otherwise) {
    return mix(otherwise, chosen, lessThan(abs(x), vec4(bound)));
}
vec4 unless_negative(vec4 x, vec4 result) { return mix(result, vec4(NAN), lessThan(x, vec4(0.0))); }
vec4 with_sign_of(vec4 x, vec4 magnitude) {
    return uintBitsToFloat(floatBitsToUint(abs(magnitude)) | floatBitsToUint(x) & 0x80000000u);
}

vec4 logarithm(vec4 x) {
    vec4 result = mix(log(x), vec4(-INFINITY), equal(x, vec4(0.0)));
    return keep_nan(unless_negative(x, mix(result, x, isinf(x))), x);
}

#if ACT == 6 || ACT == 8
vec4 exp_minus_one(vec4 x) {
    vec4 series = x * (1.0 + x * (1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x / 720.0)))));
    return where_small(x, 0.25, series, exp(x) - 1.0);
}

// Built-in ones overflow to NaN on some drivers.
vec4 hyperbolic_tangent(vec4 x) {
    vec4 t = exp_minus_one(-2.0 * abs(x));
    return with_sign_of(x, t / (t + 2.0));
}
#endif

#if ACT == 15 || ACT == 20
// Taylor's series near zero, and Abramowitz and Stegun's formula 7.1.26 (within 1.5e-7) elsewhere.
vec4 error_function(vec4 x) {
    vec4 s = x * x, t = 1.0 / (1.0 + 0.3275911 * abs(x));
    vec4 series = 1.128379167 * x * (1.0 - s * (1.0 / 3.0 - s * (1.0 / 10.0 - s * (1.0 / 42.0 - s / 216.0))));
    vec4 tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return where_small(x, 0.375, series, with_sign_of(x, 1.0 - tail * exp(-s)));
}
#endif

// ACT is a position in ActivationFunction, and 0 for all that only clamp.
vec4 function_of(vec4 x, float a, float b) {
#if ACT == 0
    return clamp(x, b, a);
#elif ACT == 4
    return where_positive(x, x, a * x);
#elif ACT == 5
    return 1.0 / (1.0 + exp(-x));
#elif ACT == 6
    return a * hyperbolic_tangent(b * x);
#elif ACT == 7
    return max(x, 0.0) + log_one_plus(exp(-abs(x)));
#elif ACT == 8
    return where_positive(x, x, a * exp_minus_one(x));
#elif ACT == 9
    return abs(x);
#elif ACT == 10
    return x * x;
#elif ACT == 11
    return unless_negative(x, mix(sqrt(x), x, isinf(x)));
#elif ACT == 12
    return a * x + b;
#elif ACT == 13
    return x * clamp(x * (1.0 / 6.0) + 0.5, 0.0, 1.0);
#elif ACT == 14
    return x / (1.0 + exp(-a * x));
#elif ACT == 15
    return 0.5 * x * (1.0 + error_function(x * 0.7071067812));
#elif ACT == 16
    return x / (1.0 + exp(-1.5957691216 * (x + 0.044715 * x * x * x)));  // 1 + tanh would cancel
#elif ACT == 17
    return clamp(a * x + b, 0.0, 1.0);
#elif ACT == 18
    return exp(x);
#elif ACT == 19
    return logarithm(x);
#elif ACT == 20
    return error_function(x);
#elif ACT == 21
    return unless_negative(x, inversesqrt(x));
#elif ACT == 22
    return floor(x);
#elif ACT == 23
    return ceil(x);
#endif
}

vec4 activate(vec4 x) { return keep_nan(function_of(x, ACT_A, ACT_B), x); }
