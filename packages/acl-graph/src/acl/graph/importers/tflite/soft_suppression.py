"""NON_MAX_SUPPRESSION_V5 with a sigma, as a loop: each trip keeps the best box, and lowers its neighbours' scores."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from acl.core import ActivationInfo, DataType, ProgramBuilder, ShapeError, Value, ops
from acl.core.ops import BinaryKind, CompareKind, ReduceKind

from ... import control
from ...graph import Graph, Operation
from ..compositions import product
from ..emitter import Emitter, translating
from ..operands import free_sizes
from .records import OperatorRecord

_KIND = "NON_MAX_SUPPRESSION_V5"
_SHARED = "low", "high", "overlap", "least", "sigma"


def is_soft(operator: OperatorRecord) -> bool:
    """Unless its sigma is the constant zero."""
    if operator.kind != _KIND or None in operator.inputs or (len(operator.inputs), len(operator.outputs)) != (6, 3):
        return False
    sigma = operator.inputs[5]
    return sigma is not None and (sigma.data is None or any(sigma.data))


def soft_suppression(name: str, inputs: Sequence[str], outputs: Sequence[str]) -> list[Operation]:
    def step(lower: Callable[..., Sequence[Value]], sources: Sequence[str], results: Sequence[str]) -> Operation:
        return Operation(name, _KIND, tuple(sources), tuple(results), functools.partial(_apply, lower))

    boxes, scores, most, *thresholds = inputs
    start, found = (
        [f"{name} ({part})" for part in parts.split()] for parts in ("scores low high", "left box best kept")
    )
    taken, given = ("trip", "went on", "scores", *_SHARED), ("kept", "left", "box", "best", "kept")
    specs = tuple(map(control.untyped, taken)), tuple(map(control.untyped, given))
    body = Graph(name, *specs, {}, (step(_keep_best, taken[2:], given[1:]),))
    return [
        step(_prepare, (boxes, scores), start),
        *control.loop(name, _KIND, (most, "", *start, *thresholds), found, body, len(_SHARED)),
        step(_gather, (most, *found[1:]), outputs),
    ]


def _apply(
    lower: Callable[..., Sequence[Value]], builder: ProgramBuilder, inputs: Sequence[Value | None]
) -> Sequence[Value]:
    with translating():
        return lower(Emitter(builder, ()), *inputs)


def _prepare(emit: Emitter, boxes: Value, scores: Value) -> list[Value]:
    """One more box, which is never kept, leaves a best one where there is none."""
    if scores.info.rank != 1 or boxes.shape != (*scores.shape, 4):
        raise ShapeError(f"boxes {boxes.shape} and scores {scores.shape} are not (N, 4) and (N,)")
    corners = emit.split(emit(ops.Pad(((0, 1), (0, 0))), boxes), 1, [2, 2])
    bounds = (emit.binary(kind, *corners) for kind in (BinaryKind.MIN, BinaryKind.MAX))
    return [emit(ops.Pad(((0, 1),), value=-math.inf), scores), *bounds]


def _keep_best(
    emit: Emitter, scores: Value, low: Value, high: Value, overlap: Value, least: Value, sigma: Value
) -> list[Value]:
    overlap, least, sigma = (emit.reshape(each, ()) for each in (overlap, least, sigma))
    box = emit(ops.ArgMax(0), scores)
    best, own_low, own_high = (emit(ops.Gather(), each, box) for each in (scores, low, high))

    def area(first: Value, second: Value) -> Value:
        sides = emit.apply(ActivationInfo("relu"), emit.subtract(second, first))
        return product(emit, sides, [sides.info.rank - 1], keep_axes=False)

    shared = area(emit.binary(BinaryKind.MAX, low, own_low), emit.binary(BinaryKind.MIN, high, own_high))
    union = emit.subtract(emit.add(area(low, high), area(own_low, own_high)), shared)
    ratio = emit.where(emit.compare(CompareKind.EQUAL, shared, 0), 0, emit.divide(shared, union))
    rate = emit.where(emit.compare(CompareKind.EQUAL, sigma, 0), 0, emit.divide(emit.like(-0.5, sigma), sigma))
    decay = emit.apply(ActivationInfo("exp"), emit.multiply(emit.apply(ActivationInfo("square"), ratio), rate))
    stays = emit.binary(
        BinaryKind.MIN, emit.compare(CompareKind.LESS, ratio, overlap), emit.compare(CompareKind.GREATER, scores, least)
    )
    left = emit.where(stays, emit.multiply(scores, decay), emit.like(-math.inf, scores))
    left = emit.where(emit.compare(CompareKind.EQUAL, emit.indices(scores.shape[0]), box), -math.inf, left)
    return [left, emit.cast(box, DataType.S32), best, emit.compare(CompareKind.GREATER, best, least)]


def _gather(emit: Emitter, most: Value, boxes: Value, scores: Value, kept: Value) -> list[Value]:
    pad = ops.Pad(((0, free_sizes(most, "max_output_size", 1)[0] - kept.shape[0]),))
    lists = (emit(pad, emit.where(kept, each, emit.like(0, each))) for each in (boxes, scores))
    return [*lists, emit.reduce(ReduceKind.SUM, emit.cast(kept, DataType.S32), [0], keep_axes=False)]
