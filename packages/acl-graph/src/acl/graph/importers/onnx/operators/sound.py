"""Fourier transforms, and the windows and filters that go with them."""

from __future__ import annotations

import numpy as np

from acl.core import DataType, ModelError, ShapeError, TensorInfo, Value, ops
from acl.core.geometry import ceil_div
from acl.core.types import Array

from ...emitter import Emitter
from ...operands import axis_of, integers, require_least_rank, scalar
from ..tensors import data_type_of
from .table import operator

_FLOAT = 1  # the code of TensorProto's type
_SHORT_FRAME = 64  # samples
_MOST_JOINED_HOPS = 32  # the frames of a shorter hop are gathered element by element


@operator("DFT", since=17)
def dft_17(
    emit: Emitter, x: Value, length: Value | None = None, *, axis: int = 1, inverse: int = 0, onesided: int = 0
) -> Value:
    require_least_rank(x, 2)
    axis, parts = axis_of(axis, x.info.rank), x.info.rank - 1
    if axis == parts:
        raise ShapeError(f"the last axis of shape {x.shape} holds the real and imaginary parts, and is no signal")
    order = [*(each for each in range(parts) if each != axis), axis, parts]
    usual = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    count, lines = usual if length is None else _count(length, "dft_length"), emit.transpose(x, order)
    if inverse and onesided:
        result = _to_real_signal(emit, lines, count)
    else:
        result = _transformed(emit, _with_length(emit, lines, count), bool(inverse), bool(onesided))
    return emit.transpose(result, np.argsort(order).tolist())


@operator("DFT", since=20)
def dft(
    emit: Emitter,
    x: Value,
    length: Value | None = None,
    axis: Value | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Value:
    along = -2 if axis is None else integers(axis, "the axis", 1)[0]
    return dft_17(emit, x, length, axis=along, inverse=inverse, onesided=onesided)


@operator("STFT", since=17)
def stft(
    emit: Emitter,
    signal: Value,
    frame_step: Value,
    window: Value | None = None,
    frame_length: Value | None = None,
    *,
    onesided: int = 1,
) -> Value:
    if signal.info.rank == 2:  # PyTorch leaves out the axis of a real signal's parts
        signal = emit.unsqueeze(signal, [2])
    if signal.info.rank != 3:
        raise ShapeError(f"the signal must have shape (batch, length, 1 or 2), not {signal.shape}")
    length = _count(frame_length, "frame_length") if frame_length else window.info.size if window else signal.shape[1]
    if not 0 < length <= signal.shape[1] or (window and window.shape != (length,)):
        shown = f" and a window of shape {window.shape}" if window else ""
        raise ShapeError(f"frames of {length} samples{shown} do not fit signal {signal.shape}")
    frames = _frames(emit, signal, int(length), _count(frame_step, "frame_step"))
    is_short_and_real = length <= _SHORT_FRAME and frames.shape[3] == 1
    if window and window.constant and is_short_and_real and frames.data_type is window.data_type is DataType.F32:
        return _as_one_product(emit, frames, window, length // 2 + 1 if onesided else length)
    if window:
        batch, count, _, parts = frames.shape
        factors = emit.reshape(emit.broadcast(emit.unsqueeze(window, [1]), (length, parts)), (length * parts,))
        frames = emit.reshape(
            emit.multiply(emit.reshape(frames, (batch, count, length * parts)), factors), frames.shape
        )
    return _transformed(emit, frames, False, bool(onesided))


def _as_one_product(emit: Emitter, frames: Value, window: Value, bins: int) -> Value:
    """Butterflies cancel a steady frame's bins to exactly 0 + 0i, which vocoders divide for a phase. This does not."""
    batch, count, length, _ = frames.shape
    angles = -2 * np.pi * (np.outer(range(bins), range(length)) % length) / length
    # The first and middle bins are real. Their rounding error takes the sign that gives a negative one the phase +pi,
    # as atan2 does, also in a file that spells atan2 with a test for imaginary > 0.
    is_real = (2 * np.arange(bins) % length == 0)[:, None]
    sines = np.where(is_real, -(2.0**-60) * np.cos(angles), np.sin(angles))
    roots = np.stack([np.cos(angles), sines], 1).reshape(2 * bins, length)
    weights = emit.derive("windowed roots", TensorInfo(roots.shape), lambda taps: roots * taps, window)
    sums = emit(ops.Dense(), emit.reshape(frames, (batch * count, length)), weights)
    return emit.reshape(sums, (batch, count, bins, 2))


def _frames(emit: Emitter, signal: Value, length: int, hop: int) -> Value:
    """(batch, frames, length, parts)"""
    batch, samples, parts = signal.shape
    count, hops = (samples - length) // hop + 1, ceil_div(length, hop)
    if hops > _MOST_JOINED_HOPS or hop > length:
        starts = emit.reshape(emit.multiply(emit.indices(count), hop), (count, 1))
        return emit(ops.Gather(1), signal, emit.add(starts, emit.indices(length)))
    used, rows = emit.slice(signal, {1: slice(0, (count - 1) * hop + length)}), count - 1 + hops
    padded = emit(ops.Pad(((0, 0), (0, hops * hop - length), (0, 0))), used)
    table = emit.reshape(padded, (batch, rows, hop * parts))
    pieces = [
        emit.slice(table, {1: slice(row, row + count), 2: slice(0, min(hop, length - row * hop) * parts)})
        for row in range(hops)
    ]
    return emit.reshape(emit.concatenate(pieces, 2), (batch, count, length, parts))


def _transformed(emit: Emitter, lines: Value, inverse: bool, onesided: bool) -> Value:
    if onesided and lines.shape[-1] == 2:
        return _with_length(emit, emit(ops.Fourier(inverse), lines), lines.shape[-2] // 2 + 1)
    return emit(ops.Fourier(inverse, onesided), lines)


def _to_real_signal(emit: Emitter, bins: Value, length: int) -> Value:
    """Each bin but the first and the middle one also stands for its conjugate, which doubles its real share."""
    length = int(length)
    if length < 1:
        raise ShapeError(f"a one-sided spectrum of shape {bins.shape} gives no signal")
    bins = _with_length(emit, bins, length // 2 + 1)
    shares = np.where(2 * np.arange(bins.shape[-2]) % length, 2, 1)[:, None]
    doubled = emit.multiply(bins, emit.constant(shares, bins.data_type))
    signal = emit(ops.Fourier(inverse=True), _with_length(emit, doubled, length))
    return emit.slice(signal, {signal.info.rank - 1: slice(0, 1)})


def _with_length(emit: Emitter, lines: Value, length: int) -> Value:
    axis = lines.info.rank - 2
    if length <= lines.shape[axis]:
        return emit.slice(lines, {axis: slice(0, length)})
    return emit(ops.Pad((*[(0, 0)] * axis, (0, length - lines.shape[axis]), (0, 0))), lines)


def _count(value: Value, what: str, least: int = 1) -> int:
    (count,) = integers(value, what, 1)
    if count < least:
        raise ShapeError(f"{what} must be at least {least}, not {count}")
    return count


def _cosine_sum(emit: Emitter, size: Value, terms: tuple[float, ...], periodic: int, type_code: int) -> Value:
    count = _count(size, "the size", 0)

    def compute() -> Array:
        angles = 2 * np.pi * np.arange(count) / (count if periodic else count - 1)
        return np.asarray(sum((-1) ** order * term * np.cos(order * angles) for order, term in enumerate(terms)))

    return emit.derive(("window", terms, periodic), TensorInfo((count,), data_type_of(type_code)), compute)


def _define_window(kind: str, *terms: float) -> None:
    @operator(kind, since=17)
    def window(emit: Emitter, size: Value, *, output_datatype: int = _FLOAT, periodic: int = 1) -> Value:
        return _cosine_sum(emit, size, terms, periodic, output_datatype)


_define_window("HannWindow", 0.5, 0.5)
_define_window("HammingWindow", 25 / 46, 21 / 46)
_define_window("BlackmanWindow", 0.42, 0.5, 0.08)


@operator("HammingWindow", since=29)
def hamming_window(
    emit: Emitter,
    size: Value,
    *,
    alpha: float = 0.54,
    beta: float = 0.46,
    output_datatype: int = _FLOAT,
    periodic: int = 1,
) -> Value:
    return _cosine_sum(emit, size, (alpha, beta), periodic, output_datatype)


@operator("MelWeightMatrix", since=17)
def mel_weight_matrix(
    emit: Emitter,
    num_mel_bins: Value,
    dft_length: Value,
    sample_rate: Value,
    lower_edge_hertz: Value,
    upper_edge_hertz: Value,
    *,
    output_datatype: int = _FLOAT,
) -> Value:
    count, length = _count(num_mel_bins, "num_mel_bins"), _count(dft_length, "dft_length")
    rate = _count(sample_rate, "sample_rate")
    edges = scalar(lower_edge_hertz, "lower_edge_hertz"), scalar(upper_edge_hertz, "upper_edge_hertz")
    if not 0 <= edges[0] <= edges[1] <= rate:
        raise ModelError(f"the edges, {edges[0]} and {edges[1]} Hz, must rise from zero to at most the sample rate")
    info = TensorInfo((length // 2 + 1, count), data_type_of(output_datatype))

    def compute() -> Array:
        """Triangles whose corners are evenly spaced in mels, and rounded down to whole bins."""
        lowest, highest = np.log1p(np.divide(edges, 700))
        corners = 700 * np.expm1(np.linspace(lowest, highest, count + 2, endpoint=False))
        corners[0] = edges[0]
        bins, corners = np.arange(info.shape[0])[:, None], (length + 1) * corners // rate
        left, centre, right = corners[:-2], corners[1:-1], corners[2:]
        slopes = np.where(bins < centre, (bins - left) / (centre - left), (right - bins) / (right - centre))
        return np.where(bins == centre, 1, np.where((left < bins) & (bins < right), slopes, 0))

    return emit.derive(("mel weights", length, rate, edges), info, compute)
