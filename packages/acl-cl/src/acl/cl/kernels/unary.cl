// A function of each element. An 8-bit input's byte is looked up in a table of floats or of integers, as DST_T is.

KERNEL unary(Source src, Table table, Target dst ARGS) {
    if (get_global_id(0) >= ITEMS) return;
    const int index = get_global_id(0) * V;
    const sum4 x = LOAD(SRC_T, src, index);
#if SRC_T > F16
    const int4 words = (int4)(table[x.x & 255], table[x.y & 255], table[x.z & 255], table[x.w & 255]);
#if DST_T > F16
    STORE(DST_T, dst, index, words);
#else
    STORE(DST_T, dst, index, as_float4(words));
#endif
#elif DST_T > F16
    STORE(DST_T, dst, index, REQUANTIZE(x, SCALE));
#else
    STORE(DST_T, dst, index, activate(x, ACT_A, ACT_B));
#endif
}
