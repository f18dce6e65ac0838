"""A transposed convolution as a plain one that computes all the phases of the stride, which are then interleaved."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acl.core import ProgramBuilder, QuantizationInfo, TensorInfo, Value, ops
from acl.core.geometry import span
from acl.core.ir.constant import Constant
from acl.core.types import Array


def as_convolution(builder: ProgramBuilder, op: ops.ConvTranspose2D, inputs: Sequence[Value | None]) -> Value:
    source, weights, bias = inputs[:3]
    assert source is not None
    assert weights is not None
    batch, *size, filters = op.infer([source.info, weights.info])[0].shape
    taps = [-(-span(weights.shape[1 + axis], op.dilation[axis]) // op.stride[axis]) for axis in range(2)]
    padding, cuts = [], []
    for axis, stride in enumerate(op.stride):
        # Uncropped pixel `q * stride + phase` reads input pixels q - taps + 1 to q.
        first, end = op.padding[axis][0], op.padding[axis][0] + size[axis]
        before = max(0, taps[axis] - 1 - first // stride)
        padding.append((before, max(0, (end - 1) // stride + 1 - source.shape[1 + axis])))
        skipped = (taps[axis] - 1 - before) * stride
        cuts.append(range(first - skipped, end - skipped))
    # Each group's filters, once for each phase.
    order = np.arange(filters).reshape(op.groups, 1, -1).repeat(op.stride[0] * op.stride[1], axis=1).ravel()
    convolution = ops.Conv2D(
        padding=(padding[0], padding[1]), groups=op.groups, activation=op.activation, quantization=op.quantization
    )
    bias = bias and builder.add(ops.Take(0, tuple(order.tolist())), bias)
    phases = builder.add(convolution, source, _phase_weights(op, weights, taps, order), bias)
    _, height, width, _ = phases.shape
    split = builder.add(ops.Reshape((batch, height, width, op.groups, *op.stride, filters // op.groups)), phases)
    woven = builder.add(ops.Transpose((0, 1, 4, 2, 5, 3, 6)), split)
    whole = builder.add(ops.Reshape((batch, height * op.stride[0], width * op.stride[1], filters)), woven)
    return builder.add(ops.Slice((range(batch), cuts[0], cuts[1], range(filters))), whole)


def _phase_weights(op: ops.ConvTranspose2D, weights: Value, taps: Sequence[int], order: Array) -> Value:
    filters, kernel_height, kernel_width, channels = weights.shape
    original = quantization = weights.info.quantization
    if original is not None and original.per_channel:
        quantization = QuantizationInfo(np.array(original.scales)[order], np.array(original.zero_points)[order])
    info = TensorInfo((len(order), *taps, channels), weights.data_type, quantization=quantization)
    zero = original.along_axis(4)[1] if original else np.zeros(())

    def rearrange(array: Array) -> Array:
        spread = np.empty((filters, taps[0] * op.stride[0], taps[1] * op.stride[1], channels), array.dtype)
        spread[...] = zero
        spread[:, :: op.dilation[0], :: op.dilation[1]][:, :kernel_height, :kernel_width] = array
        split = spread.reshape(op.groups, -1, taps[0], op.stride[0], taps[1], op.stride[1], channels)
        return split[:, :, ::-1, :, ::-1].transpose(0, 3, 5, 1, 2, 4, 6).reshape(info.shape)

    assert weights.constant is not None
    recipe = "phases", op.stride, op.dilation, op.groups, weights.info
    return Value(weights.name, info, Constant.derive(recipe, [weights.constant], rearrange))
