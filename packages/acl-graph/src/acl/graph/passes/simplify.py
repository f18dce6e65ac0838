"""Removes operators that do nothing, and writes the rest in their plainest form."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from acl.core import DataType, Node, Program, Value, ops
from acl.core.geometry import NO_PADDING
from acl.core.rewrites.forms import pool_as_reduction
from acl.core.rewrites.rewriter import Rewriter
from acl.core.sizes import index_range, is_free, surely_equal
from acl.core.types import Shape

MAX_PICKED = 1 << 14  # indices that a Take may list
_MAX_JOINED = 256  # operands that a Concat may gain from another


def simplify(program: Program) -> Program:
    return Rewriter.sweep(
        program,
        {
            ops.Activation: [_drop_identity],
            ops.Binary: [_broadcast_implicitly],
            ops.Broadcast: [_reshape_if_same_size],
            ops.Concat: [_flatten_concat],
            ops.Convert: [_drop_conversion],
            ops.Gather: [_gather_as_take],
            ops.Pad: [_reshape_if_same_size],
            ops.Pool2D: [_drop_pool, pool_as_reduction],
            ops.Reduce: [_drop_reduction],
            ops.Reinterpret: [_merge_reinterpretations],
            ops.Reshape: [_merge_reshapes],
            ops.Resize: [_drop_resize],
            ops.Slice: [_merge_picks],
            ops.Take: [_merge_picks],
        },
    )


def reshape(rw: Rewriter, value: Value, shape: Shape) -> Value:
    if earlier := rw.writer(value, ops.Reshape):
        value = earlier.source
    return value if surely_equal(value.shape, shape) else rw.add(ops.Reshape(shape), value)


def picked(match: Node[ops.Slice | ops.Take]) -> tuple[int, Sequence[int]] | None:
    """The axis and the indices, for a node that picks along one axis and leaves the others whole."""
    if isinstance(match.op, ops.Take):
        return match.op.axis, match.op.indices
    cuts = _cuts(match.op, match.source.shape)
    return cuts[0] if len(cuts) == 1 and not is_free(cuts) and len(cuts[0][1]) <= MAX_PICKED else None


def _cuts(op: ops.Slice, shape: Shape) -> list[tuple[int, range]]:
    return [(axis, cut) for axis, cut in enumerate(op.ranges) if not surely_equal(cut, index_range(0, shape[axis]))]


def pick(rw: Rewriter, value: Value, axis: int, indices: Sequence[int]) -> Value:
    """`indices` along `axis`, as one Take, a Slice where they are evenly spaced, or nothing."""
    earlier: Node[ops.Slice | ops.Take] | None = rw.writer(value, ops.Slice) or rw.writer(value, ops.Take)
    if earlier and (cut := picked(earlier)) and cut[0] == axis:
        value, before = earlier.source, cut[1]
        if isinstance(indices, range):
            indices = before[indices.start : indices.stop : indices.step]
        else:
            indices = [before[index] for index in indices]
    step = indices[1] - indices[0] if len(indices) > 1 else 1
    is_even = isinstance(indices, range) or all(b - a == step for a, b in itertools.pairwise(indices))
    if step < 1 or not is_even:
        return rw.add(ops.Take(axis, tuple(indices)), value)
    if surely_equal(len(indices), value.shape[axis]):
        return value
    ranges = [index_range(0, size) for size in value.shape]
    ranges[axis] = range(indices[0], indices[-1] + 1, step)
    return rw.add(ops.Slice(tuple(ranges)), value)


def _merge_picks(rw: Rewriter, node: Node[ops.Slice | ops.Take]) -> Value | None:
    source = node.source
    if node.output.info.size == 0:
        return None
    if isinstance(node.op, ops.Slice) and not _cuts(node.op, source.shape):
        return source
    if (cut := picked(node)) is None or (isinstance(cut[1], range) and cut[1].step < 0):
        return None
    axis, indices = cut
    # An axis that a Reshape has split off the channels: pick the channels themselves.
    if (split := rw.writer(source, ops.Reshape)) and split.source.shape:
        *outer, channels = split.source.shape
        inner = math.prod(source.shape[axis + 1 :])
        if (
            not is_free((channels, source.shape[axis:]))
            and channels <= MAX_PICKED
            and len(indices) <= source.shape[axis]
            and channels % (source.shape[axis] * inner) == 0
        ):
            chosen = np.arange(channels).reshape(-1, source.shape[axis], inner)[:, list(indices)]
            return reshape(rw, pick(rw, split.source, len(outer), chosen.ravel().tolist()), node.output.shape)
    return pick(rw, source, axis, indices)


def _gather_as_take(rw: Rewriter, node: Node[ops.Gather]) -> Value | None:
    indices, size = node.operand(1), node.source.shape[node.op.axis]
    if indices.constant is None or node.op.batch_axes or not 0 < indices.info.size <= MAX_PICKED:
        return None
    listed = indices.read().ravel().tolist()
    if not -size <= min(listed) <= max(listed) < size or (min(listed) < 0 and is_free(size)):
        return None
    return reshape(
        rw,
        pick(rw, node.source, node.op.axis, [index + size if index < 0 else index for index in listed]),
        node.output.shape,
    )


def _merge_reshapes(rw: Rewriter, node: Node[ops.Reshape]) -> Value | None:
    if surely_equal(node.source.shape, node.output.shape) or rw.writer(node.source, ops.Reshape):
        return reshape(rw, node.source, node.output.shape)
    return None


def _reshape_if_same_size(rw: Rewriter, node: Node[ops.Broadcast | ops.Pad]) -> Value | None:
    return reshape(rw, node.source, node.output.shape) if _keeps_size(node) else None


def _keeps_size(node: Node) -> bool:
    return surely_equal(node.source.info.size, node.output.info.size) and node.output.info.size > 0


def _drop_identity(rw: Rewriter, node: Node[ops.Activation]) -> Value | None:
    unbounded = node.op.activation.bounds == (-math.inf, math.inf)
    return node.source if unbounded and node.source.info == node.output.info else None


def _drop_conversion(rw: Rewriter, node: Node[ops.Convert]) -> Value | None:
    if node.source.info == node.output.info:
        return node.source
    # There and back again, by way of a type that holds every value.
    earlier = rw.writer(node.source, ops.Convert)
    if earlier and earlier.source.info == node.output.info and node.source.data_type is DataType.F32:
        return earlier.source if node.output.info.dtype.itemsize <= 2 else None
    return None


def _merge_reinterpretations(rw: Rewriter, node: Node[ops.Reinterpret]) -> Value | None:
    earlier = rw.writer(node.source, ops.Reinterpret)
    source = earlier.source if earlier else node.source
    return source if source.info == node.output.info else rw.add(node.op, source)


def _flatten_concat(rw: Rewriter, node: Node[ops.Concat]) -> Value | None:
    parts: list[Value | None] = []
    for part in filter(None, node.inputs):
        inner = rw.private(part, ops.Concat)
        if inner and inner.op == node.op and len(inner.inputs) <= _MAX_JOINED:
            parts += inner.inputs
        elif part.shape[node.op.axis]:
            parts.append(part)
    if len(parts) == 1:
        return parts[0]
    return rw.add(node.op, *parts) if parts and tuple(parts) != node.inputs else None


def _broadcast_implicitly(rw: Rewriter, node: Node[ops.Binary]) -> Value | None:
    for index in range(2):
        if (spread := rw.writer(node.operand(index), ops.Broadcast)) and (
            surely_equal(node.operand(1 - index).shape, node.output.shape)
        ):
            operands = list(node.inputs)
            operands[index] = spread.source
            return rw.add(node.op, *operands)
    return None


def _drop_pool(rw: Rewriter, node: Node[ops.Pool2D]) -> Value | None:
    does_nothing = node.op.kernel == node.op.stride == (1, 1) and node.op.padding == NO_PADDING
    return node.source if does_nothing and node.source.info == node.output.info else None


def _drop_reduction(rw: Rewriter, node: Node[ops.Reduce]) -> Value | None:
    if _keeps_size(node) and node.source.info.quantization == node.output.info.quantization:
        return reshape(rw, node.source, node.output.shape)
    return None


def _drop_resize(rw: Rewriter, node: Node[ops.Resize]) -> Value | None:
    op = node.op
    shifts = op.coordinates is ops.Coordinates.TF_HALF_PIXEL_FOR_NN
    is_idle = surely_equal(node.source.shape, node.output.shape) and op.scale in (None, (1, 1)) and not shifts
    return node.source if is_idle else None
