# The micro-kernels' contracts. Strides and steps are in bytes.
#
# An 8-bit tensor is held *centred*: as int16, minus its zero point. Padding is then zero and products need no
# correction. Where the set multiplies bytes, it may instead be held as those: centred, plus an offset. Such tensors
# live only in memory with a vector of slack behind it, so micro-kernels may read past their end. Float tensors may be
# a user's, and are never read past.

ctypedef Py_ssize_t index

cpdef enum Element:
    FLOAT32
    FLOAT16
    UINT8
    INT8
    CENTRED
    INT32
    INT64
    BOOLEAN
    BFLOAT16  # only ever the operands of a product
    HALF_PAIR  # two channels of an F16 image, as the kernels that compute in F16 count them

cpdef enum Reduction:
    SUM
    MINIMUM
    MAXIMUM

cpdef enum Packer:  # A vector of weights has a 32-bit word for each filter. Its elements lie...
    WHOLE_WORDS  # word after word
    SPLIT_PAIRS  # as the first halves of all the words, and then the second halves
    DOUBLE_WORDS  # with each filter's next word beside it, so that runs are padded to an even number of words

cdef struct Block:  # `rows` runs of `columns` consecutive elements to write
    char* data
    index stride
    index rows
    index columns

cdef struct Clamp:  # for 8-bit results, in centred units
    float lowest
    float highest

cdef struct ByteRange:  # in place of a clamp, for results that are held as bytes. Their scales are below 1.
    int offset
    int lowest, highest  # with the offset

# out = clamp(bias + left x weights + residual), or for integers round(clamp((bias + left x weights) * scales)).
# Row r of the left operand is `segments` runs of `words` words. Run s starts `offset` bytes after
# starts[r * segments + s] if `indirect`, and after starts[s] + r * stride otherwise.
cdef struct Gemm:
    const char** starts
    bint indirect
    index stride
    index offset
    index segments
    index summed_segments  # which the F16 kernel sets for itself
    index words
    const char* weights  # one panel: for each word, the vectors that cover out.columns
    const char* bias  # float32 or int32, padded to whole vectors
    const float* scales  # for integers; without them the sums are stored
    const ByteRange* held  # with scales: NULL for centred results
    const char* residual
    index residual_stride
    index residual_columns  # how many of the first columns have one; may be zero or less
    Clamp clamp
    Block out
    const char* upcoming  # weights to prefetch meanwhile
    index upcoming_bytes
    bint cold  # whether the output and the residual are likely to be outside the cache

# One arithmetic of the GEMM tile: a row of the table in gemm_rows.pxi.
cdef struct GemmRow:
    Element source  # of the image that a layer reads
    Element left  # what the tile multiplies; if that differs, each block of the source is converted first
    Element weights
    Element target
    Packer packer
    bint prefers_tall  # whether its products need a register of their own, which the widest tile lacks
    index least_depth  # shorter sums do not repay the conversion
    double cycles  # for one vector of multiply-adds
    void (*multiply)(const Gemm*) noexcept nogil
    # The same, where `bias` holds the sums so far: whole vectors for each row. NULL for integers.
    void (*resume)(const Gemm*) noexcept nogil
    int tile_rows[5]  # by the number of vectors; 0 where there is no such tile
    bint symmetric  # whether weights must lie above their type's lowest value

# 4-bit weights for the widest float tile. Each block has a row of scales, one of offsets and `words` rows of eight
# fields, the lowest first; a row has a word for each filter. A weight is field * scale + offset.
cdef struct Nibbles:
    const char* data
    index blocks
    index words

# Output pixel p is a weighted sum of the pixels at taps[t] + p * step.
# Float weights are [tap][channels, padded to whole vectors]. Integer ones are [2 * LANES channels][tap pair][2 zips].
cdef struct Depthwise:
    const char** taps
    index tap_count  # even for integers
    index step
    const char* weights
    index weight_stride  # floats only: from tap to tap
    const char* bias  # integer bias and scales are in the order of the zips
    const float* scales
    Clamp clamp
    Block out

# One row of an undilated float depthwise convolution, padded by half its width at most.
cdef struct SlidingDepthwise:
    const char** rows  # the input rows that exist
    index row_count
    index width
    index pixel_stride
    index padding
    int kernel_width  # 3, 5 or 7
    int stride  # 1 or 2
    const char* weights  # of the first row that exists
    index weight_stride
    const char* bias
    Clamp clamp
    Block out  # at least LANES columns

# One or two rows of a 3x3 depthwise convolution of floats or pairs of halves, undilated along the row and padded by a
# pixel at most. Two need stride 1, and no dilation down the image.
cdef struct SquareDepthwise:
    const char* rows[4]
    index width
    index pixel_stride
    index padding
    int stride  # 1 or 2
    int height  # at most the table's square_rows
    const char* weights
    index weight_stride
    const char* bias
    Clamp clamp
    Block out  # at least LANES columns
    index row_step  # to the second row of results

# One row of a 3x3 depthwise convolution of an 8-bit image, undilated along the row and padded by a pixel at most.
# Channels go in blocks of 2 * LANES, of which the last is moved back to end with them. With (row, column) for a tap, a
# block's weights are either [5 pairs][2 zips] of int16: (0, c) and (1, c) for each c, (2, 0) and (2, 1), zero and
# (2, 2); or for bytes [column][channel] words of int8: the three rows, and zero.
cdef struct CentredDepthwise:
    const char* rows[3]
    index width
    index pixel_stride
    index padding
    int stride  # 1 or 2
    int offset  # of the input, if it is bytes
    ByteRange held
    const char* weights
    const char* bias  # by block, in the order of the zips, like the scales
    const float* scales
    Clamp clamp
    Block out  # at least one block of columns

# Output pixel p combines, from each of `rows`, `count` pixels `stride` apart that start at offset + p * step.
cdef struct Pooling:
    Reduction kind
    Element element  # FLOAT32 or CENTRED; or bytes, for a maximum
    const char** rows
    index row_count
    index offset
    index count
    index stride
    index step
    float scale
    Clamp clamp
    Block out

cdef struct Operand:
    const char* data
    index stride
    bint repeats  # one element serves the whole row

# Centred operands take ADD (of left * left_factor and right * right_factor) and MUL, then `scale`.
cdef struct Binary:
    int kind  # an Arithmetic of codes.pxd
    Element element  # FLOAT32 or CENTRED
    Operand left
    Operand right
    int left_factor
    int right_factor
    float scale
    Clamp clamp
    Block out

# out = (left * left_factor + right * right_factor + constant) * scale, all held as bytes.
cdef struct ByteSum:
    int left_factor, right_factor, constant
    float scale
    ByteRange held

cdef struct Activation:
    int function  # a Function of codes.pxd
    float a  # the upper bound of CLAMP
    float b

# out = (x + before) * scale; integers are then clamped (NaN to the lowest) and rounded.
# To and from bytes only `before` applies, except that bytes may also become floats. Floats only change width.
cdef struct Conversion:
    Element source
    Element target
    float before
    float scale
    Clamp clamp

cdef struct WinogradOutput:
    const char* products
    index point_stride
    const float* bias
    const float* scales  # NULL, or the bias and the products are int32 and the results centred
    const char* residual  # or NULL
    index residual_stride
    index residual_row_stride
    Clamp clamp
    Block out  # the pixels of the tile's first row that exist
    index row_stride
    index height

# `inner` independent lines of `length` floats, `inner` floats apart, both in the source and in the target.
cdef struct Lines:
    const float* source
    float* target
    index length
    index inner

# One line of an 8-bit softmax, as core's rule has it.
cdef struct CentredLine:
    const char* source
    char* target
    index length
    const int* table  # 256 terms, of which the last is the largest value's
    int* terms  # scratch for the line, in whole vectors
    int fraction_bits  # 16 at most
    float scale
    Clamp clamp

cdef enum:
    LONGEST_KEYED_LINE = 32768  # for which a centred value and its position fit one float

cdef enum:
    MASK = 1  # among attention's terms
    MOST_ATTENDED_KEYS = 64

cdef struct Terms:  # one for each query and key. The keys' stride is an element's size, or 0.
    const char* data  # NULL where there are none
    index query_stride
    index key_stride

# One head's attention for out.rows queries, which fill at most the widest GEMM tile's lanes.
cdef struct Attending:
    const char* query
    const char* key
    const char* value
    index query_stride, key_stride, value_stride
    index keys, depth
    index visible  # how many keys the first query sees; each later one sees one more
    Terms terms[3]  # the bias, the mask of bytes, and the late bias
    float scale, fill
    bint zeroes_undefined
    char* scratch  # as kernels/attention.pyx counts it
    Block out

cdef enum:
    RECURRENT_VECTORS = 2  # the width of a panel of recurrent weights
    LARGEST_RADIX = 31

cdef enum Coupling:
    UNCOUPLED
    FORGET_FROM_INPUT
    INPUT_FROM_FORGET

cdef struct Rows:
    float* data
    index stride  # in floats

cdef struct StepProduct:  # out = left x weights + addend, which may be NULL. The rows of `out` have whole panels.
    Rows left, addend, out
    const float* weights
    index rows, depth, columns
    bint from_end

# All steps of `rows` of a batch's sequences in one direction, as core's Recurrent defines them. What is left out is
# NULL. Strides are from one sequence to the next, in floats.
cdef struct Recurrence:
    index gates, units, width, steps, batch, rows
    bint backward, resets_product
    bint is_plain  # whether an LSTM's gates are just logistic, and its candidate tanh
    Coupling coupling
    float clip, cell_clip, projection_clip, norm_epsilon
    Activation gate, candidate, output
    const float* sums
    float* sequence
    index sums_stride, sequence_stride
    const int* lengths
    const float* weights  # in panels
    const float* second  # the same for a GRU's candidate, or for the projection
    const float* second_bias
    const float* peepholes
    const float* norm_scales
    const float* norm_offsets
    float* state  # read and written, like the cell state
    float* cell
    float* scratch  # two rows for each sequence, each with whole panels for all the gates
    index scratch_stride
    void* crew  # if there is one, `share_product` computes the products with its threads
    void (*share_product)(void* crew, const StepProduct*) noexcept nogil

# The first `bins` of the transforms of at most LANES lines, whose length has no prime factor above LARGEST_RADIX.
cdef struct Transforming:
    const float* source
    float* target
    index lines, length, parts, bins
    bint inverse
    const float* roots  # the real and imaginary parts of exp(-2 pi i k / length)
    float* scratch  # 4 * (length + 1) vectors

cdef struct Table:
    int lanes
    Packer pair_packer  # for the depthwise kernel's centred weights
    bint has_byte_dot
    int square_rows
    int gemm_count
    GemmRow gemms[8]

    void (*multiply_nibbles)(Nibbles, const float* row, float* sums) noexcept nogil  # in the float tile's order
    void (*unpack_nibbles)(Nibbles, float* panel) noexcept nogil
    void (*depthwise_floats)(const Depthwise*) noexcept nogil
    void (*depthwise_centred)(const Depthwise*) noexcept nogil
    void (*sliding_depthwise)(const SlidingDepthwise*) noexcept nogil
    void (*slide_halves)(const SlidingDepthwise*) noexcept nogil  # only for a set with an F16 row
    void (*square_depthwise)(const SquareDepthwise*, Element) noexcept nogil
    void (*slide_pairs)(const CentredDepthwise*) noexcept nogil
    void (*slide_bytes)(const CentredDepthwise*) noexcept nogil  # only for a set with a dot product of bytes
    # A square tile has 16 or 36 points, and a line 5 to 8. Point i goes to out.data + i * out.stride.
    void (*winograd_input)(int points, const char** pixels, Block out) noexcept nogil
    void (*winograd_centred_input)(const char** pixels, Block out) noexcept nogil  # 36 points of int16, in pairs
    void (*winograd_output)(int points, const WinogradOutput*) noexcept nogil
    void (*pool)(const Pooling*) noexcept nogil
    void (*binary)(const Binary*) noexcept nogil
    void (*add_bytes)(const ByteSum*, const char* left, const char* right, char* out, index count) noexcept nogil
    void (*look_up_bytes)(const char* table, const char* source, char* target, index count) noexcept nogil
    void (*activate)(const Activation*, const char* source, index stride, Block out) noexcept nogil
    void (*convert)(const Conversion*, const char* source, char* target, index count) noexcept nogil
    # Writes out.rows pixels from out.columns planes of floats.
    void (*interleave)(const char* planes, index plane_stride, Block out) noexcept nogil
    # Every second 32-bit element of each source row; out.columns is at least a vector.
    void (*copy_every_other)(const char* source, index stride, Block out) noexcept nogil
    # A weighted sum of `taps` runs: floats to floats, or with int32 weights, centred to int32 or int32 to centred.
    void (*blend)(const char** runs, const char* weights, index taps, char* out, index count) noexcept nogil
    void (*blend_centred)(const char** runs, const char* weights, index taps, char* out, index count) noexcept nogil
    void (*blend_and_round)(const char** runs, const char* weights, index taps, float scale, char* out,
                            index count) noexcept nogil
    void (*softmax)(const Lines*, float beta, bint log) noexcept nogil
    void (*softmax_centred)(const CentredLine*) noexcept nogil
    # Writes an INT32 or INT64 for each of out.rows lines.
    void (*arg_max_centred)(const char* source, index stride, index length, bint last, Element element,
                            Block out) noexcept nogil
    # Centred values, of which `lowest` has the first of the table's 256 entries.
    void (*look_up)(const int* table, int lowest, const char* source, char* target, index count) noexcept nogil
    # Scale and offset run along the line if inner is 1, and across the lines otherwise.
    void (*normalize)(const Lines*, bint centres, float epsilon, const float* scale, const float* offset) noexcept nogil
    void (*attend)(const Attending*) noexcept nogil
    void (*recur)(const Recurrence*) noexcept nogil
    void (*multiply_state)(const StepProduct*, index share, index shares) noexcept nogil  # a share of the columns
    void (*fourier)(const Transforming*) noexcept nogil
    # Copies rows of floats that lie far apart, and pads each to whole vectors.
    void (*gather_rows)(const char* source, index stride, Block out) noexcept nogil
    double (*spin_fma)(index rounds) noexcept nogil  # returns the floating-point operations done


cdef class GemmKernel:
    cdef GemmRow row
    cdef readonly object source, left, weights, target, packer, prefers_tall, least_depth, cycles, tile_rows, symmetric


cdef class InstructionSet:
    cdef const Table* table
    cdef readonly object name, lanes, pair_packer, byte, slides_bytes, gemm_kernels


cdef inline index run_words(const GemmRow* row, index elements) noexcept nogil:
    cdef index granule = 2 if row.packer == DOUBLE_WORDS else 1
    return (elements * size_of(row.left) + 4 * granule - 1) // (4 * granule) * granule


cdef inline index size_of(Element element) noexcept nogil:
    if element == FLOAT32 or element == INT32 or element == HALF_PAIR:
        return 4
    return 8 if element == INT64 else 2 if element == FLOAT16 or element == BFLOAT16 or element == CENTRED else 1
