"""Reference operators that sift a detector's boxes."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...errors import ArgumentError
from ...types import Array
from .call import Call


def non_max_suppression(op: ops.NonMaxSuppression, call: Call) -> tuple[Array, Array]:
    corners, scores, overlap = call.stored(0).astype(np.float32), call.stored(1), call.stored(2).item()
    if not 0 <= overlap <= 1:
        raise ArgumentError(f"the IoU threshold must be between 0 and 1, not {overlap}")
    if op.centred:
        centres, halves = corners[..., :2], corners[..., 2:] / 2
        corners = np.concatenate([centres - halves, centres + halves], axis=-1)
    eligible = scores > call.stored(3).reshape(1)
    rows, count = np.zeros(call.output.shape, np.int64), 0
    for image, category in np.argwhere(eligible.any(axis=2)) if rows.size else ():
        boxes = np.flatnonzero(eligible[image, category])
        kept = suppress_overlaps(corners[image, boxes], scores[image, category, boxes], overlap, op.max_per_class)
        found = rows[count : count + len(kept)]
        found[:, 0], found[:, 1], found[:, 2] = image, category, boxes[kept]
        count += len(kept)
    return rows, np.array(count)


def post_process(op: ops.DetectionPostProcess, call: Call) -> tuple[Array, ...]:
    encodings, all_scores, anchors = (_real(call, index) for index in range(3))
    corners = np.zeros(call.output.shape, np.float32)
    classes, best_scores = np.zeros((2, *call.output.shape[:2]), np.float32)
    counts = np.zeros(len(corners), np.float32)
    for image, scores in enumerate(all_scores[:, :, -op.classes :]):
        shifts, sizes = np.split(encodings[image, :, :4] / np.array(op.scales), 2, axis=1)
        centres, halves = shifts * anchors[:, 2:] + anchors[:, :2], np.exp(sizes) * anchors[:, 2:] / 2
        boxes = np.hstack([centres - halves, centres + halves])
        picked, labels = (_best_of_each_class if op.per_class else _best_of_all_classes)(op, boxes, scores)
        stride = 1 if op.per_class else op.classes_per_detection
        slots = np.arange(len(picked))[:, None] * stride + np.arange(labels.shape[1])
        corners[image, slots], classes[image, slots] = boxes[picked, None], labels
        best_scores[image, slots], counts[image] = scores[picked[:, None], labels], len(picked)
    return corners, classes, best_scores, counts


def _best_of_all_classes(op: ops.DetectionPostProcess, boxes: Array, scores: Array) -> tuple[Array, Array]:
    """The boxes to report, and a row of classes for each."""
    picked = _survivors(op, boxes, scores.max(axis=1), op.max_detections)
    return picked, np.argsort(-scores[picked], axis=1, kind="stable")[:, : op.classes_per_detection]


def _best_of_each_class(op: ops.DetectionPostProcess, boxes: Array, scores: Array) -> tuple[Array, Array]:
    kept = [_survivors(op, boxes, column, min(op.detections_per_class, op.max_detections)) for column in scores.T]
    picked, labels = np.concatenate(kept), np.repeat(np.arange(op.classes), [len(each) for each in kept])
    order = np.argsort(-scores[picked, labels], kind="stable")[: op.max_detections]
    return picked[order], labels[order, None]


def _survivors(op: ops.DetectionPostProcess, boxes: Array, scores: Array, limit: int) -> Array:
    candidates = np.flatnonzero(scores >= np.float32(op.score_threshold))
    return candidates[suppress_overlaps(boxes[candidates], scores[candidates], op.iou_threshold, limit)]


def _real(call: Call, index: int) -> Array:
    quantization = call.info(index).quantization
    return quantization.dequantize(call.stored(index)) if quantization else call.stored(index).astype(np.float32)


def suppress_overlaps(boxes: Array, scores: Array, iou_threshold: float, limit: int) -> Array:
    """The indices of at most `limit` boxes, best first, none of which overlaps a better one by more than the threshold.

    `boxes` is (count, 4): two opposite corners, in either order. Equal scores go by index, and a box without area
    overlaps nothing. The caller has left out the boxes whose score is too low.
    """
    corners = boxes.astype(np.float32)
    low, high = np.minimum(corners[:, :2], corners[:, 2:]), np.maximum(corners[:, :2], corners[:, 2:])
    remaining = np.argsort(-scores.astype(np.float32), kind="stable")
    kept: list[int] = []
    with np.errstate(all="ignore"):
        areas = (high - low).prod(axis=1)
        while remaining.size and len(kept) < limit:
            best, remaining = remaining[0], remaining[1:]
            kept.append(best)
            sides = np.minimum(high[best], high[remaining]) - np.maximum(low[best], low[remaining])
            shared = np.maximum(sides, 0).prod(axis=1)
            remaining = remaining[~(shared / (areas[best] + areas[remaining] - shared) > np.float32(iou_threshold))]
    return np.array(kept, np.int64)
