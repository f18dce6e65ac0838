"""Lowers the pooling of regions."""

from __future__ import annotations

from acl.core import Node
from acl.core.ops.regions import PoolRegions

from ..kernels.regions import PoolBins
from .context import Context, Finished


def lower_regions(context: Context, node: Node[PoolRegions]) -> Finished:
    op, (source, images, rows, columns) = node.op, map(context.place, node.operands)
    regions, height, width = bins = node.output.shape[:3]
    places = (
        context.place(node.output),
        source.broadcast((*bins, *source.shape)),
        images.reshaped((regions, 1, 1)).broadcast(bins),
        rows.reshaped((regions, height, 1, 3)).broadcast((*bins, 3)),
        columns.reshaped((regions, 1, width, 3)).broadcast((*bins, 3)),
    )
    target, pixels, indices, down, across = map(context.memory.view, places)
    return Finished("pool_regions", [PoolBins(target, pixels, indices, down, across, op.most_samples, op.averages)])
