# The body of each instruction set's extension: all the micro-kernels, and a capsule with their table.

from cpython.pycapsule cimport PyCapsule_New

from acl.neon.ukernels.codes cimport *
from acl.neon.ukernels.table cimport *
from acl.neon.ukernels.vector cimport *

include "access.pxi"
include "gemm.pxi"
include "gemm_rows.pxi"
include "nibbles.pxi"
include "depthwise.pxi"
include "square_depthwise.pxi"
include "centred_depthwise.pxi"
include "bytes.pxi"
include "winograd.pxi"
include "activation.pxi"
include "elementwise.pxi"
include "pooling.pxi"
include "normalization.pxi"
include "centred_lines.pxi"
include "attention.pxi"
include "recurrent.pxi"
include "fourier.pxi"

cdef Table table
table.lanes = LANES
table.has_byte_dot = BYTE_DOT_LOWEST <= 0
table.pair_packer = WHOLE_WORDS if PAIRS_INTERLEAVED else SPLIT_PAIRS
list_gemms(&table)
table.multiply_nibbles = multiply_nibbles
table.unpack_nibbles = unpack_nibbles
table.depthwise_floats = depthwise_floats
table.depthwise_centred = depthwise_centred
table.sliding_depthwise = sliding_depthwise
table.square_rows = 2 if REGISTERS > 16 else 1
table.square_depthwise = square_depthwise
table.slide_halves = slide_halves
table.slide_pairs = slide_pairs
table.slide_bytes = slide_bytes
table.winograd_input = winograd_input
table.winograd_centred_input = winograd_centred_input
table.winograd_output = winograd_output
table.pool = pool
table.binary = binary
table.add_bytes = add_bytes
table.look_up_bytes = look_up_bytes
table.activate = activate
table.convert = convert
table.interleave = interleave
table.copy_every_other = copy_every_other
table.blend = blend
table.blend_centred = blend_centred
table.blend_and_round = blend_and_round
table.softmax = softmax
table.softmax_centred = softmax_centred
table.arg_max_centred = arg_max_centred
table.look_up = look_up
table.normalize = normalize
table.attend = attend
table.recur = recur
table.multiply_state = multiply_state
table.fourier = fourier
table.gather_rows = gather_rows
table.spin_fma = spin_fma

TABLE = PyCapsule_New(&table, b"acl.neon.table", NULL)
