// How operands get from local memory to the tensor cores.
#define LANE modulo(ID, 32)
#define ALIGNED __attribute__((aligned(128)))

// Where a unit of 16 bytes lies in a tile whose rows have a power of two of `units`, at least four. The same unit of
// eight rows is on different banks. Padding would do that too, but copies are slower to rows that are not aligned.
HELPER int swizzled(int row, int unit, int units) {
    return row * units + (unit ^ (units >= 8 ? row & 7 : row >> 1 & 3));
}

// Tensor cores take only 11 bits of an F32 number. So it is split into those and the rest, and three of the four
// products of two numbers' parts are added; the fourth is below F32's last bits.
HELPER void split(uint x, uint *leading, uint *rest) {
    *leading = (x + 0x1000) & 0xffffe000;
    *rest = as_uint(as_float(x) - as_float(*leading));
}

HELPER void split_quad(uint4 x, uint *leading, uint *rest, int pace) {
    split(x.x, leading, rest);
    split(x.y, leading + pace, rest + pace);
    split(x.z, leading + 2 * pace, rest + 2 * pace);
    split(x.w, leading + 3 * pace, rest + 3 * pace);
}
