#version 310 es
// A function of each element. An 8-bit input's byte is looked up in a table of floats or of integers, as DST_T is.
#include "common.glsl"
#define SRC_V V
#include "src.glsl"
#define DST_SLOT 2
#include "dst.glsl"

#if SRC_T > F16
READS(1, Table, int, table);

Result convert(ivec4 x) {
    ivec4 words = ivec4(table[x.x & 255], table[x.y & 255], table[x.z & 255], table[x.w & 255]);
#if DST_T > F16
    return words;
#else
    return intBitsToFloat(words);
#endif
}
#elif DST_T > F16
#include "scaling.glsl"

Result convert(vec4 x) { return scaled(mix(x, vec4(-INFINITY), is_nan(x)), SCALE); }
#else
#include "activation.glsl"

Result convert(vec4 x) { return activate(x); }
#endif

void main() {
    if (within(ITEM, ITEMS)) store(ITEM * V, convert(load(ITEM * V)));
}
