"""Non-maximum suppression, which the detection operators share."""

from __future__ import annotations

import numpy as np

from ..types import Array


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
