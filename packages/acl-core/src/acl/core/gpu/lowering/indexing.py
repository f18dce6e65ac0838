"""Launches that move elements to or from computed places: lookups and concatenations."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ... import ops
from ...ir.program import Node
from ...sizes import estimate, surely_equal
from ..driver.launch import Constants, Element
from .choices import sure_divisor
from .recorder import Recorder, indexed
from .strides import Layout, merged_axes, offset_formulas

_MOST_PARTS = 4  # as the kernel `join` has views


def look_up(recorder: Recorder, node: Node[ops.Gather | ops.GatherND]) -> None:
    op, (source, indices), itemsize = node.op, node.operands, node.output.info.dtype.itemsize
    first, count = (op.axis, 1) if isinstance(op, ops.Gather) else (op.batch_axes, int(indices.shape[-1]))
    picked = indices.shape[op.batch_axes : None if isinstance(op, ops.Gather) else -1]
    inner = math.prod(source.shape[first + count :])
    width = sure_divisor(16 // itemsize, inner)
    formula, sizes = indexed("SIZES", source.shape[first : first + count])
    types = {"SRC_T": Element[f"S{8 * width * itemsize}"], "INDEX_T": Element.of(indices.info.dtype)}
    walk = {
        "INNER": inner // width,
        "PICKS": math.prod(picked),
        "SHARING": math.prod(source.shape[op.batch_axes : first]),
    }
    slots = {**recorder.ends(node), "indices": recorder.slot(indices), "fault": recorder.faults.slot}
    constants: Constants = {**formula, **types, "COORDINATES": count}
    recorder.add_flat("lookup", constants, {**sizes, **walk}, slots, node.output.info.size // width)


def look_up_elements(recorder: Recorder, node: Node[ops.GatherElements]) -> None:
    axis, (source, indices), output = node.op.axis, node.operands, node.output.info
    start, strides = recorder.layout(source)
    rows = Layout(start, [*strides[:axis], 0, *strides[axis + 1 :]])
    offsets, numbers = offset_formulas("ITEM", output.shape, {"SRC": rows, "INDICES": recorder.layout(indices)})
    formula, sizes = indexed("SIZES", [source.shape[axis]])
    types = {"SRC_T": Element[f"S{8 * output.dtype.itemsize}"], "INDEX_T": Element.of(indices.info.dtype)}
    slots = {"src": recorder.beneath(source), "indices": recorder.beneath(indices), "dst": recorder.slot(node.output)}
    constants: Constants = {**offsets, **formula, **types, "COORDINATES": 1}
    arguments = {**numbers, **sizes, "PACE": strides[axis]}
    recorder.add_flat("lookup", constants, arguments, {**slots, "fault": recorder.faults.slot}, output.size)


def concatenate(recorder: Recorder, node: Node[ops.Concat], twins: Sequence[Node[ops.Concat]] = ()) -> None:
    """One launch also does a twin, if both have two operands and neither is empty."""
    parts = []
    for each in (node, *twins):
        axis, offset = each.op.axis, 0
        for source in each.operands:
            if estimate(source.info.size):
                start = offset * math.prod(each.output.shape[axis + 1 :])
                parts.append((source, Layout(start, Layout.dense(each.output.shape).strides)))
            offset += source.shape[axis]
    itemsize, at_once = node.output.info.dtype.itemsize, min(_MOST_PARTS, recorder.limits.buffers - 1)
    results = dict(zip(("dst", "twin"), (recorder.slot(each.output) for each in (node, *twins))))
    for first in range(0, len(parts), at_once):
        walks = [_Walk(source.shape, recorder.layout(source), to) for source, to in parts[first : first + at_once]]
        width = min(walk.widest(16 // itemsize) for walk in walks)
        constants: dict[str, int | str] = {"SRC_T": Element[f"S{8 * width * itemsize}"], "TWO_RESULTS": len(twins)}
        arguments: dict[str, int] = {}
        slots, end = dict(results), 0
        for index, (walk, (source, _)) in enumerate(zip(walks, parts[first:])):
            shape, layouts = walk.in_units(width)
            formulas, numbers = offset_formulas("index", shape, dict(zip((f"FROM_{index}", f"TO_{index}"), layouts)))
            end += math.prod(shape)
            constants |= formulas
            arguments |= {**numbers, f"END_{index}": end}
            slots[f"part{index}"] = recorder.beneath(source)
        recorder.add_flat("join", constants, arguments, slots, end)


class _Walk:
    """A copy from one layout to another."""

    def __init__(self, shape: Sequence[int], *layouts: Layout) -> None:
        self._starts = [layout.start for layout in layouts]
        self._inner, *self._outer = merged_axes(shape, [layout.strides for layout in layouts])

    def widest(self, most: int) -> int:
        """How many elements can move as one unit."""
        extent, *steps = self._inner
        strides = (stride for axis in self._outer for stride in axis[1:])
        return sure_divisor(most, extent, *self._starts, *strides) if surely_equal(steps, (1, 1)) else 1

    def in_units(self, width: int) -> tuple[Sequence[int], list[Layout]]:
        axes = [[extent, *(stride // width for stride in strides)] for extent, *strides in reversed(self._outer)]
        shape, *strides = zip(*axes, [self._inner[0] // width, *self._inner[1:]])
        return shape, [Layout(start // width, each) for start, each in zip(self._starts, strides)]
