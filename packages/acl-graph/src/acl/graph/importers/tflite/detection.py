"""TFLite_Detection_PostProcess, which ends SSD and EfficientDet models."""

from __future__ import annotations

from acl.core import ModelError, Value, ops

from .fields import DAMAGE
from .rules import Call, rule


@rule("custom TFLite_Detection_PostProcess", 3)
def post_process(call: Call) -> tuple[Value, ...]:
    from flatbuffers import flexbuffers

    try:
        options = flexbuffers.GetRoot(call.operator.custom_options).AsMap
        given = {key.AsKeyBytes for key, _ in zip(options.Keys, range(64))}
        op = ops.DetectionPostProcess(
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
    return call.emit.several(op, *call.all_inputs())
