"""The discrete Fourier transform, and its form as matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..errors import ArgumentError, ShapeError
from ..sizes import index_range
from ..types import Array, DataType, TensorInfo
from .base import Builder, CoreOperator, V, require_float
from .declaring import operator_fields
from .elementwise import Binary, BinaryKind, Convert
from .linear import Dense
from .movement import Pad, Reshape, Slice, Take, Transpose

_LONGEST_PRODUCT = 256  # a longer transform is made of shorter ones


@operator_fields()
class Fourier(CoreOperator):
    """Transforms (..., n, 1) real or (..., n, 2) complex numbers along n, and gives (..., n, 2) complex ones.

    The inverse transform divides by n. With `onesided`, only the first n // 2 + 1 results are given.
    """

    inverse: bool = False
    onesided: bool = False

    sums_products = True

    def multiply_adds(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> int:
        return inputs[0].size * int(inputs[0].shape[-2]).bit_length()

    def decompose(self, builder: Builder[V], inputs: Sequence[V | None]) -> Sequence[V] | None:
        (source,) = inputs
        assert source is not None
        output, add = self._infer(source.info), builder.add
        if source.info.data_type is DataType.F16:
            return [add(Convert(DataType.F16), add(self, add(Convert(DataType.F32), source)))]
        if source.info.data_type is not DataType.F32:
            return None
        length, parts, bins = int(source.info.shape[-2]), int(source.info.shape[-1]), int(output.shape[-2])
        count = math.prod(source.info.shape[:-2])
        if length <= _LONGEST_PRODUCT:
            roots = self._roots(np.outer(range(bins), range(length)), length) / (length if self.inverse else 1)
            matrix = np.array([[roots.real, -roots.imag], [roots.imag, roots.real]]).transpose(2, 0, 3, 1)[..., :parts]
            weights = builder.constant(matrix.reshape(2 * bins, -1).astype(np.float32))
            return [add(Reshape(output.shape), add(Dense(), add(Reshape((count, length * parts)), source), weights))]
        lines = add(Reshape((count, length, parts)), source)
        short = max(factor for factor in range(1, math.isqrt(length) + 1) if length % factor == 0)
        result = self._as_convolution(builder, lines) if short == 1 else self._in_two_steps(builder, lines, short)
        return [add(Reshape(output.shape), _first(builder, result, bins) if self.onesided else result)]

    def _in_two_steps(self, builder: Builder[V], lines: V, short: int) -> V:
        """Cooley and Tukey's way: transform the columns of a matrix, turn each element, and transform the rows."""
        (count, length, parts), add = lines.info.shape, builder.add
        long, swap, whole = length // short, Transpose((0, 2, 1, 3)), Fourier(self.inverse)
        columns = add(whole, add(swap, add(Reshape((count, long, short, parts)), lines)))
        turned = _times(builder, columns, self._roots(np.outer(range(short), range(long)), length))
        return add(Reshape((count, length, 2)), add(swap, add(whole, add(swap, turned))))

    def _as_convolution(self, builder: Builder[V], lines: V) -> V:
        """Bluestein's way, for a prime length: a convolution with a chirp, by transforms of a power of two."""
        length, add = int(lines.info.shape[1]), builder.add
        padded, chirp = 1 << (2 * length).bit_length(), self._roots(np.arange(length) ** 2, 2 * length)
        taps = np.concatenate([chirp, np.zeros(padded - 2 * length + 1), chirp[:0:-1]]).conj()
        spectrum = add(Fourier(), add(Pad(((0, 0), (0, padded - length), (0, 0))), _times(builder, lines, chirp)))
        sums = add(Fourier(inverse=True), _times(builder, spectrum, np.fft.fft(taps)))
        return _times(builder, _first(builder, sums, length), chirp / (length if self.inverse else 1))

    def _roots(self, powers: Array, order: int) -> Array:
        return np.asarray(np.exp((2j if self.inverse else -2j) * np.pi * (powers % order / order)))

    def _infer(self, source: TensorInfo) -> TensorInfo:
        require_float(source)
        if source.rank < 2 or source.shape[-1] not in (1, 2) or source.shape[-2] == 0:
            raise ShapeError(f"a signal has shape (..., length, 1) or (..., length, 2), not {source.shape}")
        if self.onesided and source.shape[-1] == 2:
            raise ArgumentError("only a real signal has a one-sided transform")
        length = source.shape[-2]
        return source.with_shape((*source.shape[:-2], length // 2 + 1 if self.onesided else length, 2))


def _first(builder: Builder[V], lines: V, bins: int) -> V:
    return builder.add(Slice((index_range(0, lines.info.shape[0]), range(bins), range(2))), lines)


def _times(builder: Builder[V], x: V, factors: Array) -> V:
    """Real or complex numbers times complex constants."""

    def scaled(parts: V, first: Array, second: Array) -> V:
        pairs = builder.constant(np.stack([first, second], -1).astype(np.float32))
        return builder.add(Binary(BinaryKind.MUL), parts, pairs)

    if x.info.shape[-1] == 1:
        return scaled(x, factors.real, factors.imag)
    crossed = scaled(builder.add(Take(x.info.rank - 1, (1, 0)), x), -factors.imag, factors.imag)
    return builder.add(Binary(BinaryKind.ADD), scaled(x, factors.real, factors.real), crossed)
