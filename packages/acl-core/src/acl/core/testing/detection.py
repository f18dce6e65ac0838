"""Cases for operators that sift a detector's boxes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .. import ops
from ..ir.program import Value
from .case import F32, FLOATS, Case, Draft, each


def cases() -> Iterator[Case]:
    yield from each("suppression-corners", FLOATS, partial(_suppress, op=ops.NonMaxSuppression(50), least=0.3))
    yield from each("suppression-centres", (F32,), partial(_suppress, op=ops.NonMaxSuppression(3, True), least=0.3))
    yield from each("suppression-finds-nothing", (F32,), partial(_suppress, op=ops.NonMaxSuppression(3), least=2))


def _suppress(d: Draft, op: ops.NonMaxSuppression, least: float) -> tuple[Value, ...]:
    """The scores have ties."""
    boxes, scores = d.tensor(2, 20, 4, low=0, high=4), d.given(d.random.randint(0, 8, (2, 3, 20)) / 8)
    return d.add_node(op, [boxes, scores, d.given(0.25, data_type=F32), d.given(least, data_type=F32)])
