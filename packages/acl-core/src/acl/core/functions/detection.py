"""The ends of detectors: region proposals, and SSD's decoding and suppression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from .. import ops
from ..errors import ArgumentError
from ..geometry import checked_extent
from ..ops import ReduceKind
from ..ops.base import require_real
from ..types import DataType
from .arguments import expect, finite, positive, several
from .boxes import BoundingBoxTransformInfo, grid_of, transformed
from .function import Configure, Function, Validate
from .layer import Layer, Operand, Options
from .terms import Term, require_shape


@dataclass(frozen=True)
class GenerateProposalsInfo:
    """`spatial_scale` is the features' size over the image's. A box needs sides of `min_size * im_scale`."""

    im_width: float
    im_height: float
    im_scale: float
    spatial_scale: float = 1.0
    pre_nms_topN: int = 6000
    post_nms_topN: int = 300
    nms_thres: float = 0.7
    min_size: float = 16.0


@dataclass(frozen=True)
class DetectionPostProcessLayerInfo:
    """With `use_regular_nms` a box suppresses only those of its own class, and each detection has one class."""

    max_detections: int
    max_classes_per_detection: int
    nms_score_threshold: float
    iou_threshold: float
    num_classes: int
    scales_values: Sequence[float]  # the divisors of the encoded y, x, height and width
    use_regular_nms: bool = False
    detection_per_class: int = 100


def proposal_generation(
    layer: Layer,
    scores: Operand,
    deltas: Operand,
    anchors: Operand,
    proposals: Operand | None,
    scores_out: Operand | None,
    num_valid_proposals: Operand | None,
    info: GenerateProposalsInfo,
    **options: Unpack[Options],
) -> None:
    score_map, delta_map = layer.image("scores", scores), layer.image("deltas", deltas)
    templates, (_, height, width, kinds) = layer.source("anchors", anchors), score_map.shape
    layer.adopt_layout([scores, deltas])
    require_real(score_map.info, "scores")
    require_shape(score_map, "one image's (1, height, width, anchors)", 1, None, None, None)
    require_shape(delta_map, "(1, height, width, 4 * anchors)", 1, height, width, 4 * kinds)
    require_shape(templates, "(anchors, 4)", kinds, 4)
    stride = 1 / positive(expect(info, GenerateProposalsInfo, "info").spatial_scale, "spatial_scale")
    if not 0 <= (overlap := finite(info.nms_thres, "nms_thres")) <= 1:
        raise ArgumentError(f"nms_thres must be between 0 and 1, not {overlap}")
    total = checked_extent("the number of anchors", height * width * kinds, 1)
    count = min(checked_extent("pre_nms_topN", info.pre_nms_topN, 1), total)

    all_scores = Term.real(layer, score_map).reshaped(total)
    best, order = all_scores.through_all(ops.TopK(0, count))
    all_anchors = Term.real(layer, templates) + np.tile(grid_of(height, width)[:, None] * stride, 2)
    starts, changes = (
        each.reshaped(total, 4).through(ops.Gather(), order) for each in (all_anchors, Term.real(layer, delta_map))
    )
    boxes = transformed(starts, changes, BoundingBoxTransformInfo(info.im_width, info.im_height, 1))
    areas = boxes + [0, 0, 1, 1]  # noqa: RUF005 (a box includes the pixels of its right and bottom edges)
    shorter_sides = (areas.columns(2, 4) - areas.columns(0, 2)).reduced(ReduceKind.MIN, 1)
    too_small = shorter_sides < finite(info.min_size, "min_size") * positive(info.im_scale, "im_scale")
    most = checked_extent("post_nms_topN", info.post_nms_topN, 1)
    _, picked, found = _suppress(areas, best.alike(0).where(too_small, best).reshaped(1, count), most, overlap, 0)

    kept = _first(boxes.through(ops.Gather(), picked), found).through(ops.Pad(((0, 0), (1, 0))))
    kept = kept.to(score_map.data_type) if score_map.data_type.is_float else kept
    layer.store_as_it_is(kept.value, proposals, "proposals")
    kept_scores = _first(best.through(ops.Gather(), picked), found)
    layer.store(layer.like(kept_scores.value, score_map, scores_out), scores_out, "scores_out")
    layer.store_indices(found.reshaped(1).value, num_valid_proposals, "num_valid_proposals")


class GenerateProposalsLayer(Function):
    """Faster R-CNN's regions: the anchors with the best positive scores, moved by their deltas, sifted and suppressed.

    `proposals` has rows (0, left, top, right, bottom). Those after `num_valid_proposals`, and their scores, are zeros.
    """

    validate = Validate(proposal_generation)
    configure = Configure(proposal_generation)


def post_processing(
    layer: Layer,
    box_encoding: Operand,
    scores: Operand,
    anchors: Operand,
    output_boxes: Operand | None,
    output_classes: Operand | None,
    output_scores: Operand | None,
    num_detection: Operand | None,
    info: DetectionPostProcessLayerInfo,
    **options: Unpack[Options],
) -> None:
    sources = (
        layer.source("box_encoding", box_encoding),
        layer.source("scores", scores),
        layer.source("anchors", anchors),
    )
    expect(info, DetectionPostProcessLayerInfo, "info")
    op = ops.DetectionPostProcess(
        classes=checked_extent("num_classes", info.num_classes, 1),
        max_detections=checked_extent("max_detections", info.max_detections, 1),
        classes_per_detection=checked_extent("max_classes_per_detection", info.max_classes_per_detection, 1),
        detections_per_class=checked_extent("detection_per_class", info.detection_per_class, 1),
        per_class=bool(info.use_regular_nms),
        score_threshold=finite(info.nms_score_threshold, "nms_score_threshold"),
        iou_threshold=finite(info.iou_threshold, "iou_threshold"),
        scales=tuple(several(info.scales_values, "scales_values", positive, 4)),
    )
    shapes = [each.shape for each in op.infer([source.info for source in sources])]
    require_shape(sources[0], "one image's (1, boxes, 4)", 1, None, None)
    if ops.DetectionPostProcess in layer.native:
        results = layer.add_node(op, sources)
    else:
        parts = _by_parts(op, *(Term.real(layer, source) for source in sources))
        results = tuple(part.reshaped(*shape).value for part, shape in zip(parts, shapes))
    names = "output_boxes", "output_classes", "output_scores", "num_detection"
    for result, dst, name in zip(results, (output_boxes, output_classes, output_scores, num_detection), names):
        layer.store(result, dst, name)


class DetectionPostProcessLayer(Function):
    """Decodes one image's boxes against their anchors (y, x, height, width), and keeps the best, as TFLite does.

    The results are F32 and end in zeros. Boxes are (top, left, bottom, right), and classes do not count the background.
    """

    validate = Validate(post_processing)
    configure = Configure(post_processing)


def _by_parts(op: ops.DetectionPostProcess, encodings: Term, scores: Term, anchors: Term) -> list[Term]:
    """For a back end that has suppression, but not the whole operator."""
    _, count, columns = scores.shape
    checked_extent("the number of boxes", count, 1)
    changes = encodings.columns(0, 4).reshaped(count, 4) / op.scales
    centres = changes.columns(0, 2) * anchors.columns(2, 4) + anchors.columns(0, 2)
    halves = changes.columns(2, 4).activated("exp") * anchors.columns(2, 4) * 0.5
    boxes = (centres - halves).beside(centres + halves)
    table = scores.reshaped(count, columns).columns(columns - op.classes, columns)
    with np.errstate(over="ignore"):  # a score that equals the threshold counts
        thresholds = op.iou_threshold, float(np.nextafter(np.float32(op.score_threshold), np.float32(-math.inf)))
    if op.per_class:
        most = min(op.detections_per_class, op.max_detections)
        classes, picked, found = _suppress(boxes, table.through(ops.Transpose((1, 0))), most, *thresholds)
        candidates = table.reshaped(count * op.classes).through(ops.Gather(), picked * op.classes + classes)
        best, order = _first(candidates, found, -math.inf).through_all(
            ops.TopK(0, min(op.max_detections, picked.shape[0]))
        )
        classes, picked = classes.through(ops.Gather(), order), picked.through(ops.Gather(), order)
        found, width = found.at_most(op.max_detections), 1
    else:
        largest = table.reduced(ReduceKind.MAX, 1).reshaped(1, count)
        _, picked, found = _suppress(boxes, largest, op.max_detections, *thresholds)
        width = op.classes_per_detection
        best, classes = table.through(ops.Gather(), picked).through_all(ops.TopK(1, min(width, op.classes)))
    rows, labels, slots = picked.shape[0], min(width, op.classes), op.max_detections * op.classes_per_detection

    def in_slots(part: Term, numbers: int) -> Term:
        padding = ops.Pad(((0, slots // width - rows), (0, width - labels), (0, 0)))
        return _first(part.reshaped(rows, labels, numbers), found).through(padding)

    corners = boxes.through(ops.Gather(), picked).reshaped(rows, 1, 4).spread(rows, labels, 4)
    return [in_slots(corners, 4), in_slots(classes.to(DataType.F32), 1), in_slots(best, 1), found.to(DataType.F32)]


def _suppress(boxes: Term, scores: Term, most: int, overlap: float, least_score: float) -> tuple[Term, Term, Term]:
    """The class and the index of each box that is kept, padded with zeros, and their number. Each class has a row."""
    rows, found = boxes.reshaped(1, *boxes.shape).through_all(
        ops.NonMaxSuppression(most), scores.reshaped(1, *scores.shape), overlap, least_score
    )
    return rows.column(1), rows.column(2), found


def _first(rows: Term, count: Term, otherwise: float = 0) -> Term:
    """With `otherwise` in all but the first `count` rows."""
    return rows.where(count > np.arange(rows.shape[0]).reshape(-1, *[1] * (len(rows.shape) - 1)), otherwise)
