"""Operators that sift a detector's boxes."""

from __future__ import annotations

from ..errors import ArgumentError, ShapeError
from ..sizes import smaller
from ..types import DataType, TensorInfo
from .base import CoreOperator, require_float, require_real
from .declaring import operator_fields


@operator_fields()
class NonMaxSuppression(CoreOperator):
    """For each image and class, the best boxes that overlap no better one by more than the IoU threshold.

    Boxes are (images, boxes, 4): two opposite corners or, if `centred`, the centre and the two sides. Scores are
    (images, classes, boxes), and only those above the score threshold count. Each threshold is one number.

    The outputs are S64: rows of (image, class, box), padded with zeros to the most that there can be, and their count.
    Without `zero_fill`, the rows beyond the count may hold anything.
    """

    max_per_class: int
    centred: bool = False
    zero_fill: bool = True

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
        most = images * classes * smaller(self.max_per_class, candidates)
        return TensorInfo((most, 3), DataType.S64), TensorInfo((), DataType.S64)


@operator_fields(kw_only=True)
class DetectionPostProcess(CoreOperator):
    """Decodes boxes against their anchors and keeps the best. The outputs have fixed sizes, and end in zeros.

    They are the corners (top, left, bottom, right), the classes, the scores and the number of detections.
    """

    classes: int  # the scores may have one more, the background, in front
    max_detections: int
    classes_per_detection: int
    detections_per_class: int
    per_class: bool  # whether a box suppresses only those of its own class
    score_threshold: float
    iou_threshold: float
    scales: tuple[float, ...]  # of the encoded y, x, height and width

    operands = ("box encodings", "scores", "anchors")
    is_heavy = False

    def _infer(self, encodings: TensorInfo, scores: TensorInfo, anchors: TensorInfo) -> tuple[TensorInfo, ...]:
        for name, info in zip(self.operands, (encodings, scores, anchors)):
            require_real(info, f"the {name}")
        if min(self.classes, self.max_detections, self.classes_per_detection, self.detections_per_class) < 1:
            raise ArgumentError(f"the numbers of classes and detections must be positive: {self}")
        if not 0 < self.iou_threshold <= 1:
            raise ArgumentError(f"nms_iou_threshold must be above 0 and at most 1, not {self.iou_threshold}")
        if not (
            encodings.rank == scores.rank == 3
            and encodings.shape[:2] == scores.shape[:2]
            and encodings.shape[2] >= 4
            and scores.shape[2] - self.classes in (0, 1)
            and anchors.shape == (scores.shape[1], 4)
        ):
            raise ShapeError(
                f"encodings {encodings.shape}, scores {scores.shape} and anchors {anchors.shape} "
                f"do not describe one set of boxes with {self.classes} classes"
            )
        slots = scores.shape[0], self.max_detections * self.classes_per_detection
        return TensorInfo((*slots, 4)), TensorInfo(slots), TensorInfo(slots), TensorInfo(slots[:1])
