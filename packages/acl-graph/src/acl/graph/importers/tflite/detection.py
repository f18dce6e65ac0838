"""Operators that sift a detector's boxes."""

from __future__ import annotations

from acl.core import ArgumentError, DataType, ModelError, Value, ops
from acl.core.ops import CompareKind

from .fields import DAMAGE
from .rules import Call, rule, shape_of

_JUST_BELOW_ONE = 1 - 2**-24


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


@rule("NON_MAX_SUPPRESSION_V4", 5)
def suppress(call: Call) -> tuple[Value, Value]:
    """The indices of the boxes that are kept, padded with zeros, and their count."""
    emit, (most,), (count,) = call.emit, call.sizes(2, 1), shape_of(call[1], 1, "the scores")
    if most < 0:
        raise ArgumentError(f"max_output_size must not be negative, but is {most}")
    # In TFLite an overlap that equals the threshold suppresses too.
    overlap = emit.multiply(call[3], _JUST_BELOW_ONE)
    boxes, scores = emit.unsqueeze(call[0], [0]), emit.reshape(call[1], (1, 1, count))
    rows, found = emit.several(ops.NonMaxSuppression(most), boxes, scores, overlap, call[4])
    kept = emit.squeeze(emit.slice(rows, {1: slice(2, 3)}), [1])
    padded = emit(ops.Pad(((0, most - kept.shape[0]),)), kept)
    return emit.cast(padded, DataType.S32), emit.cast(found, DataType.S32)


@rule("NON_MAX_SUPPRESSION_V5", 6)
def suppress_with_scores(call: Call) -> tuple[Value, Value, Value]:
    """The form whose sigma is zero. `soft_suppression` has the other."""
    emit, (indices, found) = call.emit, suppress(call)
    scores = emit(ops.Gather(), emit(ops.Pad(((0, 1),)), call[1]), indices)  # there may be no box at all
    is_kept = emit.compare(CompareKind.LESS, emit.indices(indices.shape[0]), emit.cast(found, DataType.S64))
    return indices, emit.where(is_kept, scores, call.zero(scores)), found
