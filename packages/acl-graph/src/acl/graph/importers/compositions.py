"""Operators of both formats that are a few core operators."""

from __future__ import annotations

from collections.abc import Sequence

from acl.core import ActivationFunction as F
from acl.core import ActivationInfo, DataType, ModelError, ShapeError, Value, ops
from acl.core.geometry import ceil_div
from acl.core.ops import BinaryKind, CompareKind

from .emitter import Emitter


def boolean(x: Value) -> Value:
    if x.data_type is not DataType.BOOL:
        raise ModelError(f"the input must be BOOL, not {x.data_type.name}")
    return x


def invert(emit: Emitter, x: Value) -> Value:
    return emit.compare(CompareKind.EQUAL, boolean(x), False)


def compare_inclusively(emit: Emitter, kind: CompareKind, left: Value, right: Value | float) -> Value:
    """Greater or less, or equal. It is false for NaN."""
    return emit.binary(BinaryKind.MAX, emit.compare(kind, left, right), emit.compare(CompareKind.EQUAL, left, right))


def sign(emit: Emitter, x: Value) -> Value:
    return emit.apply(ActivationInfo.clamp(-1, 1) if x.data_type.is_integer else F.SIGN, x)


def modulo(emit: Emitter, left: Value, right: Value, floors: bool = True) -> Value:
    """With the sign of `right` if the quotient `floors`, and else with that of `left`."""
    if left.data_type not in (DataType.S32, DataType.S64):
        return emit.binary(BinaryKind.MOD if floors else BinaryKind.FMOD, left, right)
    # These may be free sizes, which stay so through a quotient.
    quotient = emit.binary(BinaryKind.FLOOR_DIV if floors else BinaryKind.DIV, left, right)
    return emit.subtract(left, emit.multiply(quotient, right))


def mirrored(emit: Emitter, x: Value) -> Value:
    """Numbers in the opposite order. -1 - x serves signed and unsigned integers alike, and cannot overflow."""
    return emit.multiply(x, -1) if x.data_type.is_float else emit.subtract(emit.like(-1, x), x)


def product(emit: Emitter, x: Value, axes: Sequence[int], keep_axes: bool) -> Value:
    """Multiplies the two halves of each axis together until one element is left."""
    for axis in axes:
        while (size := x.shape[axis]) != 1:
            half = max(1, ceil_div(size, 2))
            x = emit(ops.Pad(tuple((0, (2 * half - size) * (each == axis)) for each in range(x.info.rank)), value=1), x)
            x = emit.multiply(emit.slice(x, {axis: slice(0, half)}), emit.slice(x, {axis: slice(half, 2 * half)}))
    return emit.reshape(x, (size for axis, size in enumerate(x.shape) if keep_axes or axis not in axes))


def positions(emit: Emitter, x: Value, axis: int) -> Value:
    """Each index of `axis`, shaped to broadcast over `x`."""
    return emit.aligned(emit.indices(x.shape[axis]), axis, x)


def reverse_sequences(emit: Emitter, x: Value, lengths: Value, batch_axis: int, time_axis: int) -> Value:
    """Reverses the first `lengths[i]` steps of each sequence, and leaves the rest."""
    if batch_axis == time_axis:
        raise ShapeError(f"axis {time_axis} cannot count both the sequences and their steps")
    ends, steps = emit.aligned(emit.cast(lengths, DataType.S64), batch_axis, x), positions(emit, x, time_axis)
    opposite = emit.subtract(emit.subtract(ends, 1), steps)
    sources = emit.where(emit.compare(CompareKind.LESS, steps, ends), opposite, steps)
    return emit(ops.GatherElements(time_axis), x, emit.broadcast(sources, x.shape))
