"""Random numbers for the rules of both formats. They are F32. A seed of None is a new one for each plan."""

from __future__ import annotations

import os
from collections.abc import Sequence

from acl.core import ActivationInfo, DataType, Value, ops

from .emitter import Emitter


def uniform(emit: Emitter, shape: Sequence[int], seed: int | None, low: float = 0, high: float = 1) -> Value:
    return _draw(emit, ops.Distribution.UNIFORM, shape, seed, high - low, low)


def normal(emit: Emitter, shape: Sequence[int], seed: int | None, mean: float = 0, deviation: float = 1) -> Value:
    return _draw(emit, ops.Distribution.NORMAL, shape, seed, deviation, mean)


def multinomial(emit: Emitter, logits: Value, samples: int, seed: int | None) -> Value:
    """S64 (batch, samples) classes, from (batch, classes) logarithms of their odds."""
    batch, classes = logits.shape
    bounds = emit(ops.CumSum(1), emit(ops.Softmax(1), emit.cast(logits, DataType.F32)))
    bounds = emit.reshape(bounds, (batch, 1, classes))
    total = emit.slice(bounds, {2: slice(classes - 1, classes)})  # rounding keeps it from being exactly one
    drawn = emit.multiply(uniform(emit, (batch, samples, 1), seed), total)
    return emit(ops.ArgMax(2), emit.cast(emit.compare(ops.CompareKind.GREATER, bounds, drawn), DataType.F32))


def _draw(
    emit: Emitter, distribution: ops.Distribution, shape: Sequence[int], seed: int | None, scale: float, offset: float
) -> Value:
    bits = int.from_bytes(os.urandom(8)) if seed is None else seed
    numbers = emit(ops.Random(distribution, tuple(shape)), emit.constant((bits + 2**63) % 2**64 - 2**63))
    return numbers if (scale, offset) == (1, 0) else emit.apply(ActivationInfo.linear(scale, offset), numbers)
