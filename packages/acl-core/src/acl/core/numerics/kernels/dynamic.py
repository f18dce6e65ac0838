"""Reference operators whose scales are tensors."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...ops.dynamic import DequantizeBlocks, IntegerConv2D, IntegerMatMul, QuantizeDynamically
from ...types import Array, TensorInfo
from ..bits import unpack_bits
from .call import Call
from .linear import convolve


def quantize(op: QuantizeDynamically, call: Call) -> tuple[Array, ...]:
    source = call.stored(0)
    least = source.min(initial=0)
    scale = (source.max(initial=0) - least) / np.float32(255) or np.float32(1)
    zero_point = _clamped(np.rint(-least / scale))
    return _clamped(np.rint(source / scale) + zero_point), np.asarray(scale), zero_point


def multiply_matrices(op: IntegerMatMul, call: Call) -> Array:
    return np.asarray(_centred(call, 0) @ _centred(call, 1)).astype(np.int64)


def convolve_integers(op: IntegerConv2D, call: Call) -> Array:
    arrays = [_centred(call, 0), _centred(call, 1)]
    reals = Call(arrays, [TensorInfo.of(array) for array in arrays], TensorInfo(call.output.shape))
    return convolve(ops.Conv2D(**vars(op)), reals).astype(np.int64)


def dequantize_blocks(op: DequantizeBlocks, call: Call) -> Array:
    """F32 is exact for the difference, and a large model's weights pass through here."""
    scales, zero_points = call.stored(1)[..., None], call.stored(2)[..., None]
    result: Array = unpack_bits(call.stored(0), op.bits).astype(np.float64 if scales.itemsize == 8 else np.float32)
    result -= zero_points
    result *= scales
    return result


def _clamped(steps: Array) -> Array:
    return np.asarray(np.fmin(np.fmax(steps, 0), 255), np.float32)


def _centred(call: Call, index: int) -> Array:
    """As float64, in which the sums are exact."""
    values = call.stored(index).astype(np.float64)
    return values - call.stored(index + 2) if call.has(index + 2) else values
