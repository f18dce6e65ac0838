"""Bias, residual, activation and requantization."""

cimport cython

SLACK = 64  # channels of bias and scales that the widest tile may read beyond the last


@cython.final
cdef class Epilogue:
    def __init__(self, const unsigned char[::1] bias not None, const float[::1] scales not None, bounds,
                 activation=None, Image residual=None):
        """`activation` is (function, a, b), or None if clamping to `bounds` is all."""
        self.bias, self.scales, self.residual = bias, scales, residual
        self.clamp.lowest, self.clamp.highest = bounds
        self.activates = activation is not None
        if self.activates:
            self.activation.function, self.activation.a, self.activation.b = activation

    cdef int require(self, Image target, bint takes_residual) except -1:
        if min(self.bias.shape[0] // 4, self.scales.shape[0]) < target.channels + SLACK:
            raise ValueError("the bias or the scales are too short")
        if target.itemsize != 4 and self.activates or self.residual is not None and not takes_residual:
            raise ValueError("this kernel has no such epilogue")
        if self.residual is not None:
            self.residual.require(target.batch, target.height, target.width, self.residual.channels, 4)
        return 0
