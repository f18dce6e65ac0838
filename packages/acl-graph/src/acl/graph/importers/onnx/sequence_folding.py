"""Reads past a sequence that the same graph makes, so that the host need not hold it between two stages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from acl.core import ShapeError, Value
from acl.core.geometry import ceil_div
from acl.core.sizes import smaller

from ..emitter import Emitter
from ..operands import axis_of, free_sizes, index_of
from .operators import Definition
from .structure import FileNode


def folded(node: FileNode, writers: Mapping[str, FileNode]) -> tuple[FileNode, Definition] | None:
    """`node` with tensors in place of its sequence, and the rule for that. `writers` has each name's node."""
    maker = writers.get(node.inputs[0]) if node.inputs else None
    if node.kind == "SequenceAt" and maker and maker.kind == "SplitToSequence" and len(node.inputs) == 2:
        inputs = (node.inputs[1], *maker.inputs)
        return (replace(node, inputs=inputs, attributes=maker.attributes), _PART) if not node.attributes else None
    if node.kind != "ConcatFromSequence" or len(node.inputs) != 1:
        return None
    appended = []
    while maker and maker.kind == "SequenceInsert" and len(maker.inputs) == 2:
        appended.append(maker.inputs[1])
        maker = writers.get(maker.inputs[0])
    if maker and maker.kind in ("SequenceConstruct", "SequenceEmpty") and (appended or maker.inputs):
        return replace(node, inputs=(*maker.inputs, *reversed(appended))), _JOINED
    return None


def _part(
    emit: Emitter, position: Value, x: Value, sizes: Value | None = None, *, axis: int = 0, keepdims: int = 1
) -> Value:
    axis, [place] = axis_of(axis, x.info.rank), free_sizes(position, "the position", 1)
    if sizes is not None and sizes.info.rank:
        parts = emit.split(x, axis, free_sizes(sizes, "the sizes"))
        return parts[index_of(place, len(parts))]
    step = 1 if sizes is None else free_sizes(sizes, "the size of a part", 1)[0]
    if step < 1:
        raise ShapeError(f"the size of a part must be positive, not {step}")
    start = step * index_of(place, ceil_div(x.shape[axis], step))
    part = emit.slice(x, {axis: slice(start, smaller(start + step, x.shape[axis]) if sizes else start + 1)})
    return part if keepdims or sizes else emit.squeeze(part, [axis])


def _joined(emit: Emitter, first: Value, *others: Value, axis: int, new_axis: int = 0) -> Value:
    parts = [emit.unsqueeze(part, [axis]) if new_axis else part for part in (first, *others)]
    return emit.concatenate(parts, axis_of(axis, parts[0].info.rank))


_PART, _JOINED = Definition(11, _part), Definition(11, _joined)
