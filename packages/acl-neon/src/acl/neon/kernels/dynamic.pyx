"""Quantization with a scale that is found in each run, as core's QuantizeDynamically defines it."""

cimport cython
from libc.math cimport INFINITY, rintf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from acl.neon.kernels.epilogue cimport Epilogue
from acl.neon.kernels.link cimport Job, Link, Tiling, row_of
from acl.neon.kernels.walk cimport Route, Run, Walk, is_consecutive, own_size
from acl.neon.runtime.image cimport Geometry, Operands, Strided, View, bind_view, has_shape, view_of
from acl.neon.runtime.kernel cimport Kernel, Setting, Task, Worker, ceil_div, round_up, tiles_for
from acl.neon.ukernels.codes cimport DIV
from acl.neon.ukernels.table cimport (CENTRED, FLOAT32, INT8, MAXIMUM, MINIMUM, UINT8, Binary, Block, Clamp, Conversion,
                                      Gemm, GemmKernel, GemmRow, InstructionSet, Operand, Pooling, Table, index,
                                      run_words)

cdef union Bits:
    float real
    int32_t whole

cdef enum:
    SHIFTER = 12582912  # adding it to a small float rounds that to a whole number


cdef inline float clamped(float steps, float lowest, float highest) noexcept nogil:
    steps = steps if steps > lowest else lowest  # NaN too
    return steps if steps < highest else highest


cdef inline float scale_of(float least, float largest) noexcept nogil:
    cdef float scale = (largest - least) / <float>255
    return scale if scale != 0 else <float>1


cdef inline uint8_t zero_point_of(float least, float scale) noexcept nogil:
    return <uint8_t>clamped(rintf(-least / scale), 0, 255)


@cython.final
cdef class FindScale(Walk):
    """Writes the scale and the zero point for a vector of floats."""

    def __init__(self, scale, zero_point, source):
        self.take((scale, zero_point, source), (0, 0, 1))
        if not scale.element == source.element == FLOAT32 or zero_point.element != UINT8 or scale.rank:
            raise TypeError("the kernel does not take these element types")

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        task.cycles = 0.5 * own_size(route, 2, 0)
        return is_consecutive(route, 2, 0)

    cdef void apply(self, const Run* run) noexcept nogil:
        # As signed integers the bits order the positive floats, and as unsigned ones the sizes of the negative.
        cdef const int32_t* bits = <const int32_t*>run.data[2]
        cdef int32_t positive = 0
        cdef uint32_t negative = 0x80000000U
        cdef Bits largest, least
        cdef float scale
        cdef index i
        for i in range(own_size(run.route, 2, 0)):
            positive, negative = max(positive, bits[i]), max(negative, <uint32_t>bits[i])
        largest.whole, least.whole = positive, <int32_t>negative
        scale = scale_of(least.real, largest.real)
        (<float*>run.data[0])[0] = scale
        (<uint8_t*>run.data[1])[0] = zero_point_of(least.real, scale)


cdef void quantize(uint8_t* target, const float* source, index count, float scale, int zero_point) noexcept nogil:
    cdef float lowest = -zero_point, highest = 255 - zero_point
    cdef Bits rounded
    cdef index i
    for i in range(count):
        rounded.real = clamped(source[i] / scale, lowest, highest) + <float>SHIFTER
        target[i] = <uint8_t>(rounded.whole + zero_point)


@cython.final
cdef class Quantize(Walk):
    """Of dense tensors. The one scale and the one zero point broadcast."""

    def __init__(self, target, source, scale, zero_point):
        self.take((target, source, scale, zero_point), (0, 0, 0, 0))
        if not source.element == scale.element == FLOAT32 or not target.element == zero_point.element == UINT8:
            raise TypeError("the kernel does not take these element types")

    cdef bint fits(self, const Route* route, Task* task) noexcept nogil:
        task.cycles = 1.5
        return route.places == 1 or (route.strides[0][0] == 1 and route.strides[0][1] == 4)

    cdef void apply(self, const Run* run) noexcept nogil:
        quantize(<uint8_t*>run.data[0], <const float*>run.data[1], run.count, (<const float*>run.data[2])[0],
                 (<const uint8_t*>run.data[3])[0])


include "dynamic_dense.pxi"
