"""Discrete Fourier transforms. A last axis of 2 holds the real and imaginary parts, and one of 1 real numbers."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from .. import ops
from ..errors import ShapeError
from ..ops.base import require_float
from .arguments import axis_of, expect, member
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options, known_info
from .terms import Term


class FFTDirection(enum.Enum):
    FORWARD = "forward"
    INVERSE = "inverse"  # divides by the length


@dataclass(frozen=True)
class FFT1DInfo:
    """`axis` is counted as in NumPy, among the axes before that of the parts."""

    axis: int = -1
    direction: FFTDirection | str = FFTDirection.FORWARD


@dataclass(frozen=True)
class FFT2DInfo:
    """The axes are counted as in NumPy, among those before that of the parts."""

    axis0: int = -1
    axis1: int = -2
    direction: FFTDirection | str = FFTDirection.FORWARD


_ROWS, _PLANES = FFT1DInfo(), FFT2DInfo()


def fft_1d(
    layer: Layer, src: Operand, dst: Operand | None, config: FFT1DInfo = _ROWS, **options: Unpack[Options]
) -> None:
    _transform(layer, src, dst, [expect(config, FFT1DInfo, "config").axis], config.direction)


class FFT1D(Function):
    """`numpy.fft.fft` or `ifft`, of any length. `src` ends in an axis of 2 (real, imaginary), or of 1 for real numbers.

    The result ends in an axis of 2, unless `dst` ends in one of 1 and so takes the real parts.
    """

    validate = Validate(fft_1d)
    configure = Configure(fft_1d)


def fft_2d(
    layer: Layer, src: Operand, dst: Operand | None, config: FFT2DInfo = _PLANES, **options: Unpack[Options]
) -> None:
    _transform(layer, src, dst, [expect(config, FFT2DInfo, "config").axis0, config.axis1], config.direction)


class FFT2D(Function):
    """`FFT1D` along one axis, and then along another."""

    validate = Validate(fft_2d)
    configure = Configure(fft_2d)


def _transform(
    layer: Layer, src: Operand, dst: Operand | None, axes: Sequence[int], direction: FFTDirection | str
) -> None:
    source, wanted = layer.source("src", src), known_info(dst)
    require_float(source.info, "src")
    if source.info.rank < 2 or source.shape[-1] not in (1, 2):
        raise ShapeError(f"src must end in an axis of 2 (real, imaginary) or of 1, not have shape {source.shape}")
    op = ops.Fourier(inverse=member(direction, FFTDirection, "direction") is FFTDirection.INVERSE)
    signal, last = Term.real(layer, source), source.info.rank - 2
    for axis in (axis_of(axis, last + 1) for axis in axes):
        swap = ops.Transpose(tuple({axis: last, last: axis}.get(each, each) for each in range(last + 2)))
        signal = signal.through(op) if axis == last else signal.through(swap).through(op).through(swap)
    if wanted is not None and wanted.shape[-1:] == (1,):
        signal = signal.columns(0, 1)
    layer.store(signal.to(source.data_type).value, dst)
