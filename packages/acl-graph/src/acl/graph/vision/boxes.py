"""Sifts a detector's boxes."""

from __future__ import annotations

import functools
import math

import numpy as np
import numpy.typing as npt

from acl.core import ArgumentError, Executable, ShapeError, TensorInfo, ops
from acl.core.types import Array

from .host import compile_on_host

_LEAST_ROOM = 64


def non_max_suppression(
    boxes: npt.ArrayLike,
    scores: npt.ArrayLike,
    classes: npt.ArrayLike | None = None,
    *,
    max_overlap: float = 0.45,
    min_score: float = -math.inf,
    limit: int | None = None,
) -> Array:
    """The indices of the boxes that overlap no better one that was kept, from the best down.

    boxes: (N, 4), each the x and y of two opposite corners.
    scores: (N,). Only those above `min_score` count.
    classes: (N,). If given, a box suppresses only those of its own class.
    max_overlap: the largest intersection over union at which both boxes stay.
    limit: the most indices to return.
    """
    corners, merits = np.asarray(boxes, np.float32), np.asarray(scores, np.float32)
    kinds = np.zeros(merits.shape, np.int8) if classes is None else np.asarray(classes)
    if (
        merits.ndim != 1
        or kinds.shape != merits.shape
        or (corners.shape != (merits.size, 4) and corners.size + merits.size)
    ):
        given = f"boxes {corners.shape}, scores {merits.shape}" + f", classes {kinds.shape}" * (classes is not None)
        raise ShapeError(f"the boxes must be (N, 4), with N scores and classes, but got {given}")
    if not 0 <= max_overlap <= 1:
        raise ArgumentError(f"max_overlap must be from 0 to 1, not {max_overlap}")
    if limit is not None and limit < 0:
        raise ArgumentError(f"limit must not be negative, but is {limit}")
    candidates = np.flatnonzero(merits > min_score)
    candidates = candidates[np.argsort(kinds[candidates], kind="stable")]
    groups = np.split(candidates, np.flatnonzero(kinds[candidates[1:]] != kinds[candidates[:-1]]) + 1)
    kept = np.sort(np.concatenate([_survivors(group, corners, merits, max_overlap) for group in groups]))
    return kept[np.argsort(-merits[kept], kind="stable")][:limit]


def _survivors(group: Array, corners: Array, merits: Array, max_overlap: float) -> Array:
    if len(group) < 2:
        return group
    room = max(_LEAST_ROOM, 1 << len(group).bit_length())  # so that a few compiled sizes serve every frame
    boxes, scores = np.zeros((1, room, 4), np.float32), np.full((1, 1, room), -np.inf, np.float32)
    boxes[0, : len(group)], scores[0, 0, : len(group)] = corners[group], merits[group]
    thresholds = [np.array(number, np.float32) for number in (max_overlap, -np.inf)]
    rows, count = _suppression(room).run([boxes, scores, *thresholds])
    return group[rows[: int(count), 2]]


@functools.cache
def _suppression(room: int) -> Executable:
    operands = map(TensorInfo, ((1, room, 4), (1, 1, room), (), ()))
    return compile_on_host(ops.NonMaxSuppression(room, zero_fill=False), *operands)
