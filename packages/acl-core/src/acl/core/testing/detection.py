"""Cases for operators that sift a detector's boxes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .. import ops
from ..ir.program import Value
from .case import F32, FLOATS, REALS, Case, Draft, each


def cases() -> Iterator[Case]:
    yield from each("suppression-corners", FLOATS, partial(_suppress, op=ops.NonMaxSuppression(50), least=0.3))
    yield from each("suppression-centres", (F32,), partial(_suppress, op=ops.NonMaxSuppression(3, True), least=0.3))
    yield from each("suppression-finds-nothing", (F32,), partial(_suppress, op=ops.NonMaxSuppression(3), least=2))
    yield from each("detection-of-all-classes", REALS, partial(_detect, per_class=False))
    yield from each("detection-of-each-class", (F32,), partial(_detect, per_class=True))


def _suppress(d: Draft, op: ops.NonMaxSuppression, least: float) -> tuple[Value, ...]:
    """The scores have ties."""
    boxes, scores = d.tensor(2, 20, 4, low=0, high=4), d.given(d.random.randint(0, 8, (2, 3, 20)) / 8)
    return d.add_node(op, [boxes, scores, d.given(0.25, data_type=F32), d.given(least, data_type=F32)])


def _detect(d: Draft, per_class: bool) -> tuple[Value, ...]:
    op = ops.DetectionPostProcess(
        classes=3,
        max_detections=5,
        classes_per_detection=2,
        detections_per_class=4,
        per_class=per_class,
        score_threshold=0.2,
        iou_threshold=0.4,
        scales=(10, 10, 5, 5),
    )
    return d.add_node(op, [d.tensor(1, 20, 4), d.tensor(1, 20, 4, low=0, high=1), d.tensor(20, 4, low=0.2, high=1)])
