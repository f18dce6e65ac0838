"""TFLite_Detection_PostProcess, which ends SSD and EfficientDet models. It runs on the host."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acl.core import ArgumentError, ModelError, ShapeError, TensorInfo, Value, ops
from acl.core.numerics.boxes import suppress_overlaps
from acl.core.numerics.evaluate import KERNELS
from acl.core.numerics.kernels.call import Call as KernelCall
from acl.core.ops.base import require_real
from acl.core.types import Array

from .fields import DAMAGE
from .rules import Call, rule


@dataclass(frozen=True, kw_only=True)
class DetectionPostProcess(ops.Operator):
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


@rule("custom TFLite_Detection_PostProcess", 3)
def post_process(call: Call) -> tuple[Value, ...]:
    from flatbuffers import flexbuffers

    try:
        options = flexbuffers.GetRoot(call.operator.custom_options).AsMap
        given = {key.AsKeyBytes for key, _ in zip(options.Keys, range(64))}
        op = DetectionPostProcess(
            classes=options["num_classes"].AsInt,
            max_detections=options["max_detections"].AsInt,
            classes_per_detection=options["max_classes_per_detection"].AsInt,
            detections_per_class=options["detections_per_class"].AsInt if b"detections_per_class" in given else 100,
            per_class=b"use_regular_nms" in given and options["use_regular_nms"].AsBool,
            score_threshold=options["nms_score_threshold"].AsFloat,
            iou_threshold=options["nms_iou_threshold"].AsFloat,
            scales=tuple(options[f"{part}_scale"].AsFloat for part in "yxhw"),
        )
    except (*DAMAGE, KeyError, AssertionError):
        raise ModelError("its options are damaged or incomplete") from None
    return call.builder.add_node(op, call.all_inputs(), call.operator.name)


def _detect(op: DetectionPostProcess, call: KernelCall) -> tuple[Array, ...]:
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


def _best_of_all_classes(op: DetectionPostProcess, boxes: Array, scores: Array) -> tuple[Array, Array]:
    """The boxes to report, and a row of classes for each."""
    picked = _survivors(op, boxes, scores.max(axis=1), op.max_detections)
    return picked, np.argsort(-scores[picked], axis=1, kind="stable")[:, : op.classes_per_detection]


def _best_of_each_class(op: DetectionPostProcess, boxes: Array, scores: Array) -> tuple[Array, Array]:
    kept = [_survivors(op, boxes, column, min(op.detections_per_class, op.max_detections)) for column in scores.T]
    picked, labels = np.concatenate(kept), np.repeat(np.arange(op.classes), [len(each) for each in kept])
    order = np.argsort(-scores[picked, labels], kind="stable")[: op.max_detections]
    return picked[order], labels[order, None]


def _survivors(op: DetectionPostProcess, boxes: Array, scores: Array, limit: int) -> Array:
    candidates = np.flatnonzero(scores >= np.float32(op.score_threshold))
    return candidates[suppress_overlaps(boxes[candidates], scores[candidates], op.iou_threshold, limit)]


def _real(call: KernelCall, index: int) -> Array:
    quantization = call.info(index).quantization
    return quantization.dequantize(call.stored(index)) if quantization else call.stored(index).astype(np.float32)


KERNELS[DetectionPostProcess] = _detect
