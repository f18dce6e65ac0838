# The body of each instruction set's extension: all the micro-kernels, and a capsule with their table.

from cpython.pycapsule cimport PyCapsule_New

from acl.neon.ukernels.table cimport *
from acl.neon.ukernels.vector cimport *

include "access.pxi"
include "gemm.pxi"
include "depthwise.pxi"
include "winograd.pxi"
include "activation.pxi"
include "elementwise.pxi"
include "pooling.pxi"
include "normalization.pxi"

cdef Table table
table.lanes = LANES
table.tile_vectors = TILE_VECTORS
table.tile_rows = [0, TILE_ROWS(1), TILE_ROWS(2), TILE_ROWS(3), TILE_ROWS(4)]
table.pairs_interleaved = PAIRS_INTERLEAVED
table.byte_dot_lowest = BYTE_DOT_LOWEST
table.gemm[<int>FLOATS] = gemm_floats
table.gemm[<int>SHORT_PAIRS] = gemm_short_pairs
table.gemm[<int>BYTE_QUADS] = gemm_byte_quads
table.depthwise[<int>FLOATS] = depthwise_floats
table.depthwise[<int>SHORT_PAIRS] = depthwise_centred
table.sliding_depthwise = sliding_depthwise
table.winograd_input = winograd_input
table.winograd_output = winograd_output
table.pool = pool
table.binary = binary
table.activate = activate
table.convert = convert
table.interleave = interleave
table.copy_every_other = copy_every_other
table.blend = blend
table.blend_centred = blend_centred
table.blend_and_round = blend_and_round
table.softmax = softmax
table.normalize = normalize
table.spin_fma = spin_fma

TABLE = PyCapsule_New(&table, b"acl.neon.table", NULL)
