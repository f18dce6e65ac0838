"""The launch that pools regions."""

from __future__ import annotations

from ...ir.program import Node
from ...ops.regions import PoolRegions
from .recorder import Recorder, types


def pool_regions(recorder: Recorder, node: Node[PoolRegions]) -> None:
    op, source, output = node.op, node.source.info, node.output.info
    sizes = *source.shape, *output.shape[1:3], *op.most_samples
    arguments = dict(zip(("N", "H", "W", "C", "OH", "OW", "KH", "KW"), sizes))
    constants = {**types(source, output, output.shape[3]), "AVERAGES": op.averages}
    slots = dict(zip(("src", "images", "rows", "columns", "dst"), map(recorder.slot, (*node.operands, node.output))))
    slots["fault"] = recorder.faults.slot
    recorder.add_flat("regions", constants, arguments, slots, output.size // constants["V"])
