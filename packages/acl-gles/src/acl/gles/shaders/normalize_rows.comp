#version 310 es
// Layer and instance normalization. `affine` has C scales and then C offsets for the tensor's last axis.
#define DST_SLOT 2
#include "lanes.glsl"

#if V == 4
READS(1, Affine, vec4, affine);
#else
READS(1, Affine, float, affine);
#endif

void main() {
    int index = min(ROW, ITEMS - 1) * V, start = over(index, INNER) * (LENGTH - 1) * INNER + index;
    // Summing differences from the first element keeps a large mean from swallowing the small digits.
    vec4 first = load(start), mean = vec4(0.0), variance = vec4(0.0);
    for (int i = LANE; i < LENGTH; i += LANES) mean += load(start + i * INNER) - first;
    mean = across_lanes(ADD, mean) / float(LENGTH);
    for (int i = LANE; i < LENGTH; i += LANES) {
        vec4 deviation = load(start + i * INNER) - first - mean;
        variance += deviation * deviation;
    }
    vec4 factor = inversesqrt(across_lanes(ADD, variance) / float(LENGTH) + EPSILON);
    for (int i = LANE; i < (ROW < ITEMS ? LENGTH : 0); i += LANES) {
        int at = start + i * INNER, c = modulo(at, C);
        store(at, (load(at) - first - mean) * factor * affine[over(c, V)] + affine[over(C + c, V)]);
    }
}
