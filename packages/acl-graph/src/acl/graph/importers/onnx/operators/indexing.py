"""Operators that pick elements, or find which to pick."""

from __future__ import annotations

import math

import numpy as np

from acl.core import DataType, ModelError, ShapeError, Value, ops
from acl.core.geometry import checked_extent
from acl.core.numerics.boxes import suppress_overlaps
from acl.core.ops.base import require_float

from ....graph import known
from ...emitter import MAX_LISTED_INDICES, Emitter
from ...operands import (
    Ints,
    axes_of,
    axis_of,
    index_of,
    integers,
    require_choice,
    require_constant,
    require_length,
    scalar,
)
from .table import operator


@operator("Slice")
def slice_by_attributes(emit: Emitter, x: Value, *, starts: Ints, ends: Ints, axes: Ints = ()) -> Value:
    return _slice(emit, x, starts, ends, axes, ())


@operator("Slice", since=10)
def slice_by_inputs(
    emit: Emitter, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    operands = {"starts": starts, "ends": ends, "axes": axes, "steps": steps}
    return _slice(emit, x, *(() if value is None else integers(value, name) for name, value in operands.items()))


def _slice(emit: Emitter, x: Value, starts: Ints, ends: Ints, axes: Ints, steps: Ints) -> Value:
    axes, steps = axes_of(axes or range(len(starts)), x.info.rank), steps or (1,) * len(starts)
    for name, values in (("ends", ends), ("axes", axes), ("steps", steps)):
        require_length(values, len(starts), name)
    cuts = {}
    for axis, start, end, step in zip(axes, starts, ends, steps):
        if step == 0:
            raise ModelError("a step is 0")
        size = x.shape[axis]
        indices = range(size)[max(start, -size) : end : step]  # unlike Python, ONNX moves an early start onto index 0
        first = indices[0] if indices else 0
        cuts[axis] = indices if len(indices) > 1 else range(first, first + len(indices))
    return emit.slice(x, cuts)


@operator("Gather")
def gather(emit: Emitter, x: Value, indices: Value, *, axis: int = 0) -> Value:
    return emit.gather(x, indices, axis_of(axis, x.info.rank))


@operator("GatherND")
def gather_nd(emit: Emitter, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    op = ops.GatherND(batch_dims)
    (result,) = op.infer([x.info, indices.info])
    if batch_dims or indices.constant is None or indices.info.size > MAX_LISTED_INDICES * indices.shape[-1]:
        return emit(op, x, indices)
    # PyTorch exports some pads and pools so. As one index each, they stay on the back end.
    extents = x.shape[: indices.shape[-1]]
    steps = [math.prod(extents[axis + 1 :]) for axis in range(len(extents))]
    flat = [
        sum(index_of(index, size) * step for index, size, step in zip(place, extents, steps))
        for place in known(indices).reshape(-1, len(extents)).tolist()
    ]
    rows = emit.reshape(x, (math.prod(extents), *x.shape[len(extents) :]))
    return emit.reshape(emit.gather(rows, emit.constant(flat), 0), result.shape)


@operator("GatherElements")
def gather_elements(emit: Emitter, x: Value, indices: Value, *, axis: int = 0) -> Value:
    axis = axis_of(axis, x.info.rank)
    if indices.info.rank != x.info.rank:
        raise ShapeError(f"indices of shape {indices.shape} do not fit input {x.shape}")
    others = [each for each in range(x.info.rank) if each != axis]
    x = emit.slice(x, {each: range(indices.shape[each]) for each in others})
    order = (*others, axis)
    picked = emit(ops.Gather(len(others), len(others)), emit.transpose(x, order), emit.transpose(indices, order))
    return emit.transpose(picked, map(order.index, range(len(order))))


@operator("OneHot", since=9)
def one_hot(emit: Emitter, indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Value:
    if values.shape != (2,):
        raise ShapeError(f"the values must be a pair, not of shape {values.shape}")
    if not math.isfinite(size := scalar(depth, "the depth")):
        raise ModelError(f"the depth must be finite, not {size}")
    count, axis = checked_extent("the depth", int(size), 1), axis_of(axis, indices.info.rank + 1)
    places = emit.reshape(emit.cast(indices, DataType.S64), (*indices.shape[:axis], 1, *indices.shape[axis:]))
    places = emit.where(emit.compare(ops.CompareKind.LESS, places, 0), emit.add(places, count), places)
    classes = emit.constant(np.arange(count).reshape(count, *[1] * (indices.info.rank - axis)))
    off, on = (emit.slice(values, {0: range(index, index + 1)}) for index in range(2))
    return emit.where(emit.compare(ops.CompareKind.EQUAL, places, classes), on, off)


@operator("NonMaxSuppression")
def non_max_suppression(
    emit: Emitter,
    boxes: Value,
    scores: Value,
    max_per_class: Value | None = None,
    iou_threshold: Value | None = None,
    score_threshold: Value | None = None,
    *,
    center_point_box: int = 0,
) -> Value:
    require_choice("center_point_box", center_point_box, (0, 1))
    require_float(boxes.info, "the boxes")
    require_float(scores.info, "the scores")
    if scores.info.rank != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ShapeError(f"boxes {boxes.shape} and scores {scores.shape} are not (N, boxes, 4) and (N, classes, boxes)")
    require_constant(boxes, scores)
    counts = (0,) if max_per_class is None else integers(max_per_class, "max_output_boxes_per_class")
    require_length(counts, 1, "max_output_boxes_per_class")
    overlap = 0.0 if iou_threshold is None else scalar(iou_threshold, "iou_threshold")
    if not 0 <= overlap <= 1:
        raise ModelError(f"iou_threshold must be between 0 and 1, not {overlap}")
    least = -math.inf if score_threshold is None else scalar(score_threshold, "score_threshold")

    corners, ratings = known(boxes).astype(np.float32), known(scores)
    if center_point_box:
        centres, halves = corners[..., :2], corners[..., 2:] / 2
        corners = np.concatenate([centres - halves, centres + halves], axis=-1)
    eligible = ratings > least
    selected: list[tuple[int, int, int]] = []
    for image, category in np.argwhere(eligible.any(axis=2)).tolist() if eligible.size else ():
        candidates = np.flatnonzero(eligible[image, category])
        kept = suppress_overlaps(corners[image, candidates], ratings[image, category, candidates], overlap, counts[0])
        selected += [(image, category, box) for box in candidates[kept].tolist()]
    return emit.constant(np.reshape(selected, (-1, 3)), DataType.S64)
