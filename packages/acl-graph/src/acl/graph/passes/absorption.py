"""Folds the work that comes before a layer into its padding or its weights."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from acl.core import DataType, Node, QuantizationInfo, Value, limits, ops
from acl.core.geometry import NO_PADDING, Padding
from acl.core.rewrites.rewriter import Rewriter
from acl.core.types import Array

from .affine import LARGEST_SCALED_SHIFT, Affine, derive, mapped, scaled, stays_in_half_range
from .simplify import pick, picked

Layer = Node[ops.Weighted]

_MOST_COLOURS, _BRIGHTEST = 4, 256


def absorb_into_weights(rw: Rewriter, node: Layer, *, half: bool) -> Value | None:
    layer = _absorb_padding(rw, node) or node
    if all(value is None or value.constant is not None for value in node.inputs[1:3]):
        layer = _absorb_affine(rw, layer, half or node.source.data_type is DataType.F16) or layer
        if (result := _absorb_shuffle(rw, layer)) is not None:
            return result
    return None if layer is node else rw.add(layer.op, *layer.inputs)


def absorb_into_pool(rw: Rewriter, node: Node[ops.Pool2D]) -> Value | None:
    """Zeros count in an average just as its own padding can. A maximum would lose them among negative values."""
    op = node.op
    if op.kind is not ops.PoolingType.AVG or op.ceil_mode or not (op.count_padding or op.padding == NO_PADDING):
        return None
    if (found := _unpadded(rw, node.source, op.padding)) is None:
        return None
    return rw.add(replace(op, padding=found[1], count_padding=True), found[0])


def _absorb_padding(rw: Rewriter, layer: Layer) -> Layer | None:
    op = layer.op
    if isinstance(op, (ops.Conv2D, ops.DepthwiseConv2D)) and (found := _unpadded(rw, layer.source, op.padding)):
        return replace(layer, op=replace(op, padding=found[1]), inputs=(found[0], *layer.inputs[1:]))
    return None


def _unpadded(rw: Rewriter, image: Value, padding: Padding) -> tuple[Value, Padding] | None:
    """The image before zeros were put around it, and `padding` with those zeros."""
    turn = rw.writer(image, ops.Transpose)  # a model's input is padded in the file's layout
    pad = rw.writer(turn.source if turn else image, ops.Pad)
    if not pad or pad.op.mode is not ops.PaddingMode.CONSTANT or pad.op.value != 0 or pad.source.info.size == 0:
        return None
    batch, rows, columns, channels = (pad.op.padding[axis] for axis in (turn.op.permutation if turn else range(4)))
    (top, bottom), (left, right) = padding
    total = (top + rows[0], bottom + rows[1]), (left + columns[0], right + columns[1])
    if any(batch + channels) or any(side > limits.MAX_WINDOW_EXTENT for side in total[0] + total[1]):
        return None
    return _turned(rw, turn, pad.source), total


def _turned(rw: Rewriter, turn: Node[ops.Transpose] | None, value: Value) -> Value:
    return rw.add_node(turn.op, [value], turn.name, [turn.output.name])[0] if turn else value


def _absorb_affine(rw: Rewriter, layer: Layer, half: bool) -> Layer | None:
    op, (_, _, bias, residual), weights = layer.op, layer.inputs, layer.operand(1)
    turn = rw.private(layer.source, ops.Transpose)
    channels, filters = layer.source.shape[-1], layer.output.shape[-1]
    per_channel: tuple[int, ...]
    if isinstance(op, ops.DepthwiseConv2D):
        shape, per_channel, summed = (-1, channels, filters // channels), (channels, 1), "tcm,cm->cm"
    else:
        groups = getattr(op, "groups", 1)
        shape, per_channel, summed = (groups, -1, channels // groups), (groups, 1, -1), "gtc,gtc->gt"

    def spread(terms: Array) -> Array:
        return np.broadcast_to(terms, channels).reshape(per_channel)

    def fits(affine: Affine) -> bool:
        if affine.has_tiny_scale or (affine.shifts and not _takes_shift(layer, affine, half)):
            return False
        if not (half and affine.scales):
            return True
        largest = abs(weights.read().reshape(shape)).max(axis=shape.index(-1), keepdims=True, initial=0)
        return stays_in_half_range(largest.astype(np.float64), spread(affine.scale))

    candidates = _affines_before(rw, turn.source if turn else layer.source, turn.op.permutation[-1] if turn else -1)
    if (affine := next(filter(fits, reversed([*candidates])), None)) is None:
        return None
    if affine.shifts:
        offsets = spread(affine.offset)

        def shifted(old: Array, taps: Array) -> Array:
            sums = np.einsum(summed, taps.reshape(shape), offsets, dtype=np.float64)
            return np.asarray(old + sums.reshape(filters, -1).sum(axis=1))

        bias = derive(mapped(bias, 1, 0, filters, layer.name), f"shift {shape}", offsets, shifted, weights)
    if affine.scales:
        weights = scaled(weights, spread(affine.scale), shape)
    return replace(layer, inputs=(_turned(rw, turn, affine.source), weights, bias, residual))


def _takes_shift(layer: Layer, affine: Affine, half: bool) -> bool:
    op, shifts = layer.op, abs(affine.offset)
    # Padding stands for zeros after the shift, which no bias can make up for at the border alone.
    if isinstance(op, ops.ConvTranspose2D) or (isinstance(op, ops.Convolving) and op.padding != NO_PADDING):
        return False
    # A shift without a scale says nothing of how small its results are, unless it takes the mean off an image.
    if (shifts * (abs(affine.scale) == 1)).any():
        return isinstance(op, ops.Conv2D) and layer.source.shape[-1] <= _MOST_COLOURS and shifts.max() <= _BRIGHTEST
    return bool(shifts.max() <= LARGEST_SCALED_SHIFT / (4 if half else 1))


def _affines_before(rw: Rewriter, value: Value, channel_axis: int) -> Iterator[Affine]:
    """Ever more of the scaling and shifting along `channel_axis` that leads to `value` and to nothing else."""
    total: Affine | None = None
    while node := rw.private(value, (ops.Activation, ops.Binary)):
        step = Affine.of_whole(node, channel_axis)
        if step is None or (longer := total.after(step) if total else step) is None:
            return
        yield longer
        total, value = longer, step.source


def _absorb_shuffle(rw: Rewriter, layer: Layer) -> Value | None:
    """Weights can read channels in any order. A depthwise layer passes the order on to the next one."""
    op, (_, _, bias, residual), weights = layer.op, layer.inputs, layer.operand(1)
    take = rw.writer(layer.source, ops.Take)
    if not take or not (cut := picked(take)) or cut[0] != layer.source.info.rank - 1:
        return None
    axis, indices = cut
    order = np.argsort(indices)
    ascending = sorted(indices)
    disappears = ascending == list(range(ascending[0], ascending[0] + len(indices)))
    if ascending == list(indices) or getattr(op, "groups", 1) != 1:
        return None
    # Channels that must be picked anyway are quicker to copy in runs.
    if not isinstance(op, ops.DepthwiseConv2D) and (disappears or rw.private(layer.source, ops.Take)):
        return rw.add(op, pick(rw, take.source, axis, ascending), _reordered(weights, order), bias, residual)
    if not disappears or residual is not None or weights.shape[2] != len(indices):
        return None
    operands = pick(rw, take.source, axis, ascending), _reordered(weights, order), bias and _reordered(bias, order)
    return pick(rw, rw.add(op, *operands), axis, np.argsort(order).tolist())


def _reordered(value: Value, order: Array) -> Value:
    """A constant with its last axis in `order`."""
    result = derive(value, "reorder", order, lambda array: array.take(order, -1))
    old = value.info.quantization
    if old is None or not old.per_channel or old.axis != value.info.rank - 1:
        return result
    new = QuantizationInfo(np.take(old.scales, order), np.take(old.zero_points, order), old.axis)
    return Value(value.name, value.info.with_type(value.data_type, new), result.constant)
