// Bias, residual, and the activation or requantization at the store.
// `params` holds, in 32-bit words: the bias, the scales at SCALES_AT, and the weights at WEIGHTS_AT.
#if PARTIAL
#undef DST_T
#define DST_T SUM_T
#endif
#ifndef WEIGHT_T
#define WEIGHT_T F32
#endif
#define DST_SLOT 3
#include "dst.glsl"

#if WEIGHT_T == F32
#define WeightQuad uvec4
READS(1, Params, uvec4, params);
uvec4 four_words(int word) { return params[word >> 2]; }
uvec4 packed_weights(int index) { return params[(WEIGHTS_AT >> 2) + (index >> 2)]; }
#else
#define WeightQuad uvec2
READS(1, Params, uvec2, params);
uvec4 four_words(int word) { return uvec4(params[word >> 1], params[(word >> 1) + 1]); }
uvec2 packed_weights(int index) { return params[(WEIGHTS_AT >> 1) + (index >> 2)]; }
#endif
sum4 four_weights(int index) { return decode(WEIGHT_T, packed_weights(index)); }

// A sum starts from the bias and the residual, so that the arithmetic hides the wait for them.
sum4 bias_at(int channel) { return PARTIAL != 0 ? sum4(0) : decode(SUM_T, four_words(channel)); }

#if PARTIAL || SUM_T == S32
#define ADDS_RESIDUAL false

sum4 residual_at(int index, int count) { return sum4(0); }
#else
#define ADDS_RESIDUAL (HAS_RESIDUAL != 0)
READS(2, Residual, DstUnit, residual);

sum4 residual_at(int index, int count) {
    if (!ADDS_RESIDUAL) return sum4(0);
#if V == 4
    return LOAD4(DST_T, residual, index);
#else
    ivec4 at = neighbours(index, count);
    return GATHER(DST_T, residual, at);
#endif
}
#endif

#if PARTIAL
Result epilogue(int channel, sum4 total) { return total; }
#elif SUM_T == S32
#include "scaling.glsl"

Result epilogue(int channel, sum4 total) {
    return requantize(vec4(total), uintBitsToFloat(four_words(SCALES_AT + channel)));
}
#else
#include "activation.glsl"

Result epilogue(int channel, sum4 total) { return activate(total); }
#endif

// Writes four channels from element `index` on, or `count` where fewer are left. PARTIAL stores the bare sums.
void store_result(int index, int channel, int count, sum4 total) {
    Result result = epilogue(channel, total);
#if V == 4
    store(index, result);
#else
    for (int lane = 0; lane < min(count, 4); lane++) {
        store(index + lane, result);
        result = result.yzwx;
    }
#endif
}
