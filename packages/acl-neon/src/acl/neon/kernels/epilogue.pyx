"""Bias, activation and requantization."""

cimport cython

cdef enum:
    OVERREAD = 64

SLACK = OVERREAD  # channels of bias and scales that the widest tile may read beyond the last


@cython.final
cdef class Epilogue(Recorded):
    def __init__(self, index bias, const float[::1] scales not None, bounds, activation=None):
        """`activation` is (function, a, b), or None if clamping to `bounds` is all. Only floats may have one."""
        self.bias, self.scales, self.activates = bias, scales, activation is not None
        self.clamp.lowest, self.clamp.highest = bounds
        if self.activates:
            self.activation.function, self.activation.a, self.activation.b = activation

    cdef bint covers(self, const Setting* setting, index channels) noexcept nogil:
        return min(setting.buffer_bytes[self.bias] // 4, self.scales.shape[0]) >= channels + OVERREAD
