"""Comparisons, logic and choices."""

from __future__ import annotations

import functools

import numpy as np

from acl.core import ArgumentError, DataType, Value
from acl.core.ops import BinaryKind, CompareKind, ReduceKind

from ..compositions import boolean, compare_inclusively, invert
from .rules import Call, rule


def _comparable(call: Call) -> tuple[Value, Value]:
    if call[0].info.quantization == call[1].info.quantization:
        return call[0], call[1]
    return call.emit.cast(call[0], DataType.F32), call.emit.cast(call[1], DataType.F32)


def _compare(kind: CompareKind, call: Call) -> Value:
    return call.emit.compare(kind, *_comparable(call))


def _compare_or_equal(kind: CompareKind, call: Call) -> Value:
    return compare_inclusively(call.emit, kind, *_comparable(call))


def _connect(kind: BinaryKind, call: Call) -> Value:
    return call.emit.binary(kind, boolean(call[0]), call[1])


for _comparison in CompareKind.EQUAL, CompareKind.GREATER, CompareKind.LESS:
    rule(_comparison.name, 2)(functools.partial(_compare, _comparison))
for _comparison in CompareKind.GREATER, CompareKind.LESS:
    rule(f"{_comparison.name}_EQUAL", 2)(functools.partial(_compare_or_equal, _comparison))
rule("LOGICAL_AND", 2)(functools.partial(_connect, BinaryKind.MIN))
rule("LOGICAL_OR", 2)(functools.partial(_connect, BinaryKind.MAX))


@rule("NOT_EQUAL", 2)
def differ(call: Call) -> Value:
    return invert(call.emit, _compare(CompareKind.EQUAL, call))


@rule("LOGICAL_NOT", 1)
def negate(call: Call) -> Value:
    return invert(call.emit, call[0])


@rule("SELECT", 3)
def select_rows(call: Call) -> Value:
    """A vector of conditions chooses along the first axis, where SELECT_V2 would align it with the last."""
    condition = call[0]
    if condition.info.rank == 1 and call[1].info.rank > 1:
        condition = call.emit.aligned(condition, 0, call[1])
    return _select(call, condition)


@rule("SELECT_V2", 3)
def select(call: Call) -> Value:
    return _select(call, call[0])


def _select(call: Call, condition: Value) -> Value:
    chosen, otherwise = call[1], call[2]
    if chosen.info.quantization != otherwise.info.quantization:
        chosen, otherwise = call.emit.as_stored(chosen), call.emit.as_stored(otherwise)
    return call.emit.where(condition, chosen, otherwise)


@rule("BUCKETIZE", 1, "Bucketize")
def bucketize(call: Call) -> Value:
    emit, source, boundaries = call.emit, call[0], np.array(call.options["Boundaries"], np.float64)
    if not (boundaries[:-1] <= boundaries[1:]).all():
        raise ArgumentError("the boundaries are not sorted")
    if not source.data_type.is_float:  # F32 cannot hold every integer
        source, boundaries = emit.cast(source, DataType.S64), np.clip(np.ceil(boundaries), -(2**63), 2**63 - 1024)
    rank = source.info.rank
    below = emit.compare(CompareKind.LESS, emit.unsqueeze(source, [rank]), emit.constant(boundaries, source.data_type))
    ahead = emit.reduce(ReduceKind.SUM, emit.cast(below, DataType.S32), [rank], keep_axes=False)
    return emit.subtract(emit.like(boundaries.size, ahead), ahead)
