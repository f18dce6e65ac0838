"""Reference operators that sift a detector's boxes."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...errors import ArgumentError
from ...types import Array
from ..boxes import suppress_overlaps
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
