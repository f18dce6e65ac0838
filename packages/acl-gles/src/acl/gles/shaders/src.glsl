// The input, read SRC_V elements at a time.

#if SRC_V == 4
READS(0, Src, SrcQuad, src);
sum4 load(int index) { return LOAD4(SRC_T, src, index); }
#else
READS(0, Src, uint, src);
sum4 load(int index) { return sum4(LOAD1(SRC_T, src, index)); }
#endif
