"""Simpler forms of operators, so that a back end's kernels need only the plain case. Each back end picks its rules."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from .. import ops
from ..activation import IDENTITY
from ..ir.program import Node, Value
from ..sizes import index_range, is_free
from .rewriter import Rewriter, Rule


def decompose_all_but(kinds: Collection[type[ops.Operator]]) -> Rule:
    def decompose(rw: Rewriter, node: Node) -> Sequence[Value] | None:
        return None if type(node.op) in kinds else node.op.decompose(rw, node.inputs)

    return decompose


def add_residual_apart(rw: Rewriter, node: Node[ops.Weighted]) -> Value | None:
    if (residual := node.optional("residual")) is None:
        return None
    sums = rw.add(node.op.changed(activation=IDENTITY), *node.inputs[:3])
    return rw.add(ops.Binary(ops.BinaryKind.ADD, node.op.activation), sums, residual)


def remove_depth_multiplier(rw: Rewriter, node: Node[ops.DepthwiseConv2D]) -> Value | None:
    op, source, weights = node.op, node.source, node.operand("weights")
    channels, filters = source.shape[3], weights.shape[2]
    if filters == channels:
        return None
    if channels > 1:
        repeat = ops.Take(3, tuple(index * channels // filters for index in range(filters)))
        return rw.add(op, rw.add(repeat, source), *node.inputs[1:])
    weights = rw.add(ops.Transpose((2, 0, 1)), weights)
    convolution = ops.Conv2D(**{name: field for name, field in vars(op).items() if name != "tuned"})
    return rw.add(convolution, source, rw.add(ops.Reshape((*weights.shape, 1)), weights), *node.inputs[2:])


def pad_by_taking(rw: Rewriter, node: Node[ops.Pad]) -> Value | None:
    """Every mode but the constant one."""
    if node.op.mode is ops.PaddingMode.CONSTANT:
        return None
    result = node.source
    for axis, size in enumerate(result.shape):
        sides = node.op.padding[axis]
        if is_free((size, sides)) and (node.op.mode is ops.PaddingMode.EDGE or all(side < size for side in sides)):
            result = _with_borders(rw, result, axis, sides, node.op.mode)
        elif any(sides):
            result = rw.add(ops.Take(axis, tuple(node.op.sources(axis, size).tolist())), result)
    return result


def _with_borders(rw: Rewriter, source: Value, axis: int, sides: tuple[int, int], mode: ops.PaddingMode) -> Value:
    """Slices of `source` around it, which need no list of indices."""
    (before, after), size, shape = sides, source.shape[axis], source.shape
    edge = int(mode is ops.PaddingMode.REFLECT)  # whether the mirror leaves the outermost element out
    cuts = {
        ops.PaddingMode.EDGE: (index_range(0, 1), index_range(size - 1, size)),
        ops.PaddingMode.WRAP: (index_range(size - before, size), index_range(0, after)),
    }.get(mode) or (
        index_range(before + edge - 1, edge - 1, -1),
        index_range(size - 1 - edge, size - 1 - edge - after, -1),
    )

    def border(cut: range, count: int) -> list[Value]:
        if count == 0:
            return []
        ranges = tuple(cut if each == axis else index_range(0, extent) for each, extent in enumerate(shape))
        piece = rw.add(ops.Slice(ranges), source)
        spread = ops.Broadcast((*shape[:axis], count, *shape[axis + 1 :]))
        return [rw.add(spread, piece) if mode is ops.PaddingMode.EDGE else piece]

    parts = [*border(cuts[0], before), source, *border(cuts[1], after)]
    return rw.add(ops.Concat(axis), *parts) if len(parts) > 1 else source


def merge_transposes(rw: Rewriter, node: Node[ops.Transpose]) -> Value | None:
    """A decomposition may turn what was just turned."""
    if (earlier := rw.private(node.source, ops.Transpose)) is None:
        return None
    return rw.add(ops.Transpose(tuple(earlier.op.permutation[axis] for axis in node.op.permutation)), earlier.source)


def pool_as_reduction(rw: Rewriter, node: Node[ops.Pool2D]) -> Value | None:
    op = node.op
    if not op.is_global(node.source.shape):
        return None
    kind = ops.ReduceKind.MEAN if op.kind is ops.PoolingType.AVG else ops.ReduceKind.MAX
    return rw.add(ops.Reduce(kind, (1, 2), quantization=op.quantization), node.source)


def reduce_adjacent_axes(rw: Rewriter, node: Node[ops.Reduce]) -> Value | None:
    """Afterwards a reduction has at least one axis, and no gap between them."""
    op, source, size = node.op, node.source, node.output.info.size
    if (op.axes and max(op.axes) - min(op.axes) < len(op.axes)) or not size:
        return None
    kept = [axis for axis in range(source.info.rank) if axis not in op.axes]
    flat = rw.add(ops.Reshape((source.info.size // size, size)), rw.add(ops.Transpose((*op.axes, *kept)), source))
    return rw.add(ops.Reshape(node.output.shape), rw.add(op.changed(axes=(0,)), flat))
