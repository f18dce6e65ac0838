"""Operators that sift a detector's boxes."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import ArgumentError, ShapeError
from ..types import DataType, TensorInfo
from .base import Operator, require_float


@dataclass(frozen=True)
class NonMaxSuppression(Operator):
    """For each image and class, the best boxes that overlap no better one by more than the IoU threshold.

    Boxes are (images, boxes, 4): two opposite corners or, if `centred`, the centre and the two sides. Scores are
    (images, classes, boxes), and only those above the score threshold count. Each threshold is one number.

    The outputs are S64: rows of (image, class, box), padded with zeros to the most that there can be, and their count.
    """

    max_per_class: int
    centred: bool = False

    operands = ("boxes", "scores", "IoU threshold", "score threshold")
    is_heavy = False

    def _infer(self, boxes: TensorInfo, scores: TensorInfo, *thresholds: TensorInfo) -> tuple[TensorInfo, ...]:
        for name, info in zip(self.operands, (boxes, scores, *thresholds)):
            require_float(info, f"the {name}")
        if scores.rank != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
            raise ShapeError(
                f"boxes {boxes.shape} and scores {scores.shape} are not (N, boxes, 4) and (N, classes, boxes)"
            )
        for name, info in zip(self.operands[2:], thresholds):
            if info.size != 1:
                raise ShapeError(f"the {name} must be one number, not of shape {info.shape}")
        if self.max_per_class < 0:
            raise ArgumentError(f"max_per_class must not be negative, but is {self.max_per_class}")
        images, classes, candidates = scores.shape
        most = images * classes * min(self.max_per_class, candidates)
        return TensorInfo((most, 3), DataType.S64), TensorInfo((), DataType.S64)
