"""The 8-bit arithmetic that every back end follows, bit for bit.

An operator either looks its result up in a table, or forms an exact int32 sum of *centred* values (stored value minus
zero point) and applies `Requantization`. All multipliers and tables come from here.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from ..activation import IDENTITY, ActivationInfo
from ..ops import Binary, BinaryKind
from ..types import Array, QuantizationInfo, TensorInfo
from .formulas import activate, combine

RESIZE_WEIGHT_BITS = 11
SOFTMAX_FRACTION_BITS = 16
_ADDEND_BITS = 20
_LARGEST_SCALE = 2.0**64  # keeps float32(sum) * scale finite


@dataclass(frozen=True, eq=False)
class Requantization:
    """`clamp(round_half_even(float32(sum) * scale) + zero_point, lowest, highest)`."""

    scales: Array  # float32: one, one for each channel, or whatever else broadcasts over the sums
    zero_point: int
    lowest: int
    highest: int

    @classmethod
    def to(cls, output: TensorInfo, unit: npt.ArrayLike, activation: ActivationInfo = IDENTITY) -> Requantization:
        """For sums in which 1 stands for the real number `unit`."""
        quantization = quantization_of(output)
        assert activation.bounds is not None
        scale, zero, reach = quantization.scale, quantization.zero_point, centred_range(output)
        lowest, highest = (zero + round(min(max(end / scale, reach[0]), reach[1])) for end in activation.bounds)
        scales = np.minimum(np.asarray(unit, np.float64) / scale, _LARGEST_SCALE).astype(np.float32)
        return cls(np.atleast_1d(scales), zero, lowest, highest)

    @property
    def centred_bounds(self) -> tuple[int, int]:
        return self.lowest - self.zero_point, self.highest - self.zero_point

    def apply(self, sums: Array, dtype: npt.DTypeLike) -> Array:
        scaled = sums.astype(np.int64).astype(np.int32).astype(np.float32) * self.scales
        return np.asarray(np.clip(np.rint(scaled) + self.zero_point, self.lowest, self.highest)).astype(dtype)


def quantization_of(info: TensorInfo) -> QuantizationInfo:
    assert info.quantization is not None
    return info.quantization


def centred(stored: Array, info: TensorInfo, dtype: npt.DTypeLike = np.int32) -> Array:
    """Stored values minus their zero points."""
    quantization, values = quantization_of(info), np.array(stored, dtype)
    if any(quantization.zero_points):
        values -= quantization.along_axis(stored.ndim)[1].astype(dtype)
    return values


def product_rule(
    left: TensorInfo, right: TensorInfo, output: TensorInfo, activation: ActivationInfo = IDENTITY
) -> Requantization:
    """For sums of products (convolutions, dense, matrix and element-wise products); `right` may be per channel."""
    return Requantization.to(output, quantization_of(left).scale * np.array(quantization_of(right).scales), activation)


def centred_range(info: TensorInfo) -> tuple[int, int]:
    extent, zero_point = np.iinfo(info.dtype), quantization_of(info).zero_point
    return extent.min - zero_point, extent.max - zero_point


def sum_rule(op: Binary, left: TensorInfo, right: TensorInfo, output: TensorInfo) -> tuple[int, int, Requantization]:
    """For ADD and SUB: the sum is `centred left * first + centred right * second`."""
    left_scale, right_scale = quantization_of(left).scale, quantization_of(right).scale
    unit = max(left_scale, right_scale) / 2**_ADDEND_BITS
    sign = -1 if op.kind is BinaryKind.SUB else 1
    return round(left_scale / unit), sign * round(right_scale / unit), Requantization.to(output, unit, op.activation)


def mean_rule(source: TensorInfo, output: TensorInfo, counts: npt.ArrayLike = 1) -> Requantization:
    """For a sum of centred values divided by `counts`: means, average pools, sums and, with one term, conversions."""
    return Requantization.to(output, quantization_of(source).scale / np.asarray(counts, np.float64))


def resize_weights(weights: Array) -> Array:
    """Linear taps as int32 that add up to `1 << RESIZE_WEIGHT_BITS` for each output."""
    running = np.rint(np.cumsum(weights, axis=1) * 2**RESIZE_WEIGHT_BITS)
    return np.asarray(np.diff(running, axis=1, prepend=0), np.int32)


def resize_rule(output: TensorInfo) -> Requantization:
    """For the sum of `centred value * row weight * column weight`."""
    return Requantization.to(output, quantization_of(output).scale / 4**RESIZE_WEIGHT_BITS)


def softmax_rule(source: TensorInfo, output: TensorInfo, beta: float, length: int) -> tuple[Array, Requantization]:
    """A table of 256 int32, and the rule for `(term << SOFTMAX_FRACTION_BITS) // sum of terms`.

    An element's term is `table[largest stored value - its stored value]`. The sum of `length` terms is below 2**31.
    """
    table = np.rint(softmax_exponentials(source, beta) * ((2**31 - 1) // max(length, 1))).astype(np.int32)
    return table, Requantization.to(output, 2.0**-SOFTMAX_FRACTION_BITS)


def softmax_exponentials(source: TensorInfo, beta: float) -> Array:
    return np.asarray(np.exp(-np.arange(256) * quantization_of(source).scale * beta))


def activation_table(activation: ActivationInfo, source: TensorInfo, output: TensorInfo) -> Array:
    """The stored result for each of the 256 stored inputs, from the lowest up."""
    return _nearest_stored(activate(activation, _real_values(source)), output)


def pair_table(op: Binary, left: TensorInfo, right: TensorInfo, output: TensorInfo) -> Array:
    """For kinds other than ADD, SUB and MUL: the stored result at [left, right], each counted from the lowest."""
    results = combine(op.kind, _real_values(left)[:, None], _real_values(right))
    return _nearest_stored(activate(op.activation, results), output)


def _real_values(info: TensorInfo) -> Array:
    stored = np.arange(256) + np.iinfo(info.dtype).min
    return (stored - quantization_of(info).zero_point) * quantization_of(info).scale


def _nearest_stored(real: Array, info: TensorInfo) -> Array:
    quantization, extent = quantization_of(info), np.iinfo(info.dtype)
    with np.errstate(over="ignore"):
        stored = np.rint(np.nan_to_num(real) / quantization.scale) + quantization.zero_point
    return np.asarray(np.clip(stored, extent.min, extent.max)).astype(info.dtype)
