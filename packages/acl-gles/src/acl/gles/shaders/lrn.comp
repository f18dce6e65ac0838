#version 310 es
// Local response normalization along the last axis, of C channels.
#include "common.glsl"
#define SRC_V 1
#include "src.glsl"
#define DST_SLOT 1
#include "dst.glsl"
#include "power.glsl"

void main() {
    if (!within(ITEM, ITEMS)) return;
    int c = modulo(ITEM, C);
    float squares = 0.0;
    for (int i = -min(c, BEFORE); i <= min(C - 1 - c, AFTER); i++) {
        float x = load(ITEM + i).x;
        squares += x * x;
    }
    store(ITEM, load(ITEM) / power(BIAS + SCALE * squares, BETA));
}
