"""The 8-bit arithmetic that every back end follows, bit for bit.

An operator either looks its result up in a table, or forms an exact int32 sum of *centred* values (stored value minus
zero point) and applies `Requantization`. All multipliers and tables come from here.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from .activation import IDENTITY, ActivationInfo
from .errors import printable
from .formulas import activate, combine
from .ops import Binary, BinaryKind, MatMul, Weighted
from .program import Node, Program
from .types import Array, QuantizationInfo, TensorInfo

RESIZE_WEIGHT_BITS = 11
SOFTMAX_FRACTION_BITS = 16
_ADDEND_BITS = 20
_SAFE_TERMS = 2**31 // 255**2  # so many products of centred values fit int32 whatever they are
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
        scale, zero, reach = quantization.scale, quantization.zero_point, _centred_range(output)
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


def warn_of_overflow(program: Program) -> None:
    """Warn of each sum of products that some input would take beyond int32.

    It is not refused, since the worst case needs an input that is extreme wherever a filter is, and few are.
    """
    for node in program.nodes:
        if isinstance(node.op, Weighted | MatMul) and node.output.data_type.is_quantized and _can_overflow(node):
            warnings.warn(
                f"node '{printable(node.name)}' ({node.op.kind_name}) sums {_terms(node)} 8-bit products, which can "
                "overflow 32 bits for extreme inputs; its results would then be wrong",
                RuntimeWarning,
                stacklevel=2,
            )


def _terms(node: Node) -> int:
    source, weights = node.operands[:2]
    return source.shape[-1] if isinstance(node.op, MatMul) else weights.info.size // node.output.shape[-1]


def _can_overflow(node: Node) -> bool:
    terms = _terms(node)
    if terms <= _SAFE_TERMS:
        return False
    source, weights = node.operands[:2]
    low, high = _centred_range(source.info)
    if not isinstance(node.op, Weighted):
        return terms * max(-low, high) * max(map(abs, _centred_range(weights.info))) >= 2**31
    filters = np.moveaxis(centred(weights.read(), weights.info, np.int16), node.op.filter_axis, 0).reshape(-1, terms)
    positive = np.maximum(filters, 0).sum(axis=1, dtype=np.int64)
    negative = filters.sum(axis=1, dtype=np.int64) - positive
    bias = 0 if node.inputs[2] is None else node.inputs[2].read()
    largest, least = positive * high + negative * low + bias, positive * low + negative * high + bias
    return bool(largest.max() >= 2**31 or least.min() < -(2**31))


def _centred_range(info: TensorInfo) -> tuple[int, int]:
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
    exponents = -np.arange(256) * quantization_of(source).scale * beta
    table = np.rint(np.exp(exponents) * ((2**31 - 1) // max(length, 1))).astype(np.int32)
    return table, Requantization.to(output, 2.0**-SOFTMAX_FRACTION_BITS)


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
