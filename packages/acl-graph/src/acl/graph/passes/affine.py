"""Scaling and shifting by constants, as batch norms do, and how weights absorb it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from acl.core import ActivationFunction, DataType, Node, TensorInfo, Value, ops
from acl.core.ir.constant import Constant
from acl.core.rewrites.rewriter import either_way
from acl.core.types import Array

_MAX_CHANNELS = 1 << 16
_LARGEST_FACTOR = {DataType.F32: 2.0**40, DataType.F16: 2.0**10}  # far enough from overflow to regroup products
# A shift that moves past a later step no longer cancels exactly: about `shift * later scale` last places are lost.
_LARGEST_MOVED_SHIFT, LARGEST_SCALED_SHIFT = 256, 16
_HALF = np.finfo(np.float16)
_K = ops.BinaryKind


@dataclass(frozen=True)
class Affine:
    """`source * scale + offset`. The two are float64, and scalars or vectors along the channels."""

    source: Value
    scale: Array
    offset: Array

    @classmethod
    def of(cls, node: Node, channel_axis: int = -1) -> Affine | None:
        """What `node` computes, apart from a Binary's activation, if it has this form."""
        op = node.op
        if not node.output.data_type.is_float:
            return None
        if isinstance(op, ops.Activation) and op.activation.function is ActivationFunction.LINEAR:
            return cls.checked(node.source, op.activation.a, op.activation.b)
        if not isinstance(op, ops.Binary) or op.kind not in (_K.ADD, _K.SUB, _K.MUL, _K.DIV):
            return None
        swapped = node.source.constant is not None
        source, other = either_way(node)[swapped]
        if source.shape != node.output.shape or (factor := _channel_constant(other, source, channel_axis)) is None:
            return None
        if op.kind is _K.MUL:
            return cls.checked(source, factor, 0)
        if op.kind is _K.DIV:
            return None if swapped or not np.abs(factor).min() > 1e-30 else cls.checked(source, 1 / factor, 0)
        if op.kind is _K.ADD:
            return cls.checked(source, 1, factor)
        return cls.checked(source, -1, factor) if swapped else cls.checked(source, 1, -factor)

    @classmethod
    def of_whole(cls, node: Node, channel_axis: int = -1) -> Affine | None:
        """`of`, with a Binary's activation."""
        affine = cls.of(node, channel_axis)
        if affine is None or not isinstance(node.op, ops.Binary) or node.op.activation.is_identity:
            return affine
        last = node.op.activation
        if last.function is not ActivationFunction.LINEAR:
            return None
        return cls(node.output, np.array(last.a), np.array(last.b)).after(affine)

    @classmethod
    def checked(cls, source: Value, scale: Array | float, offset: Array | float) -> Affine | None:
        affine = cls(source, np.asarray(scale, np.float64), np.asarray(offset, np.float64))
        limit = _LARGEST_FACTOR[source.data_type]
        largest = abs(affine.scale).max()
        return affine if 1 / limit <= largest <= limit and abs(affine.offset).max() <= 2.0**60 else None

    @property
    def is_scalar(self) -> bool:
        return self.scale.ndim == self.offset.ndim == 0

    @property
    def scales(self) -> bool:
        return bool((self.scale != 1).any())

    @property
    def has_tiny_scale(self) -> bool:
        return bool(((self.scale != 0) & (abs(self.scale) < 1 / _LARGEST_FACTOR[DataType.F32])).any())

    @property
    def shifts(self) -> bool:
        return bool(self.offset.any())

    def after(self, first: Affine) -> Affine | None:
        if not may_move_shift(first.offset, self.scale):
            return None
        return Affine.checked(first.source, first.scale * self.scale, first.offset * self.scale + self.offset)


def may_move_shift(shift: Array | float, scale: Array | float) -> bool:
    """Whether `(x + shift) * scale` may become `x * scale + shift * scale`."""
    return bool(np.abs(shift).max() <= _LARGEST_MOVED_SHIFT and np.abs(shift * scale).max() <= LARGEST_SCALED_SHIFT)


def stays_in_half_range(largest: Array, factors: Array) -> bool:
    """Whether F16 weights whose sizes reach `largest` keep their digits when they are multiplied by `factors`."""
    scaled = largest * abs(factors)
    keeps_digits = (scaled >= np.minimum(largest, 4 * _HALF.smallest_normal)) | (factors == 0)
    return bool((keeps_digits & (scaled <= _HALF.max)).all())


def _channel_constant(value: Value, source: Value, axis: int) -> Array | None:
    """The data of a constant that varies along `source`'s `axis` at most, as a float64 scalar or vector."""
    size = value.info.size
    if value.constant is None or not 0 < size <= _MAX_CHANNELS:
        return None
    if size > 1 and ((1,) * (source.info.rank - value.info.rank) + value.shape)[axis] != size:
        return None
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return value.read().astype(np.float64).reshape(-1 if size > 1 else ())


def scalar(value: Value) -> float | None:
    return float(value.read().item()) if value.constant is not None and value.info.size == 1 else None


def derive(like: Value, recipe: str, data: Array, compute: Callable[..., Array], *others: Value) -> Value:
    """`compute(like's array, *others' arrays)` with `like`'s shape and type, made when it is read.

    `data` is all else that the result depends on, so that the constant's key is the same in every plan.
    """
    name = sha256(data.tobytes()).hexdigest()
    sources = [value.constant for value in (like, *others) if value.constant is not None]
    info = like.info

    def result(*arrays: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(compute(*arrays)).astype(info.dtype, copy=False).reshape(info.shape)

    return Value(like.name, info, Constant.derive((recipe, data.shape, info.shape, name), sources, result))


def scaled(weights: Value, factors: Array, shape: Sequence[int] | None = None) -> Value:
    """`weights * factors`, broadcast over the weights as they are or as `shape`."""
    single, layout = factors.astype(np.float32), tuple(shape or weights.shape)
    return derive(weights, f"scale {layout}", single, lambda array: array.reshape(layout) * single)


def zeros(count: int, name: str) -> Value:
    # Derived, because only then does a long vector have the same key in every plan.
    constant = Constant.derive(("zeros", count), (), lambda: np.zeros(count, np.float32))
    return Value(name, TensorInfo((count,)), constant)


def mapped(vector: Value | None, scale: Array | float, offset: Array | float, count: int, name: str) -> Value:
    """`vector * scale + offset` as `count` F32 numbers. A missing vector is zeros."""
    vector = vector or zeros(count, name)
    terms = np.empty((2, count))
    terms[0], terms[1] = scale, offset
    wide = Value(vector.name, vector.info.with_type(DataType.F32), vector.constant)
    return derive(wide, "affine", terms, lambda array: array * terms[0] + terms[1])
