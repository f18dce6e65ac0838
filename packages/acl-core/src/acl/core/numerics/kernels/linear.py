"""Reference convolutions and matrix products."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from ... import ops
from ...geometry import Padding, Pair
from ...types import Array, Shape
from ..formulas import activate
from ..quantized import product_rule
from .call import Call

Region = tuple[slice, slice, slice]


def overlaps(
    size: Shape, count: Shape, kernel: Shape, stride: Pair, padding: Padding, dilation: Pair
) -> Iterator[tuple[int, int, Region, Region]]:
    """For each tap (y, x): those of the `count` windows in which it meets one of `size` pixels, and those pixels."""

    def along(axis: int) -> Iterator[tuple[int, slice, slice]]:
        step = stride[axis]
        for tap in range(kernel[axis]):
            shift = tap * dilation[axis] - padding[axis][0]
            first, end = max(0, -(shift // step)), min(count[axis], (size[axis] - 1 - shift) // step + 1)
            if first < end:
                yield tap, slice(first, end), slice(first * step + shift, (end - 1) * step + shift + 1, step)

    for (y, rows, source_rows), (x, columns, source_columns) in itertools.product(along(0), along(1)):
        yield y, x, (slice(None), rows, columns), (slice(None), source_rows, source_columns)


def convolve(op: ops.Conv2D | ops.ConvTranspose2D, call: Call) -> Array:
    source, weights = call.wide(0), call.wide(1)
    sums = np.zeros(call.output.shape)
    transposed = isinstance(op, ops.ConvTranspose2D)
    large, small = (sums, source) if transposed else (source, sums)
    geometry = large.shape[1:3], small.shape[1:3], weights.shape[1:3], op.stride, op.padding, op.dilation
    for y, x, windows, pixels in overlaps(*geometry):
        read, written = (windows, pixels) if transposed else (pixels, windows)
        grouped = source[read].reshape(-1, op.groups, weights.shape[3]).transpose(1, 0, 2)
        filters = weights[:, y, x].reshape(op.groups, -1, weights.shape[3]).transpose(0, 2, 1)
        sums[written] += (grouped @ filters).transpose(1, 0, 2).reshape(sums[written].shape)
    return finish_sums(op, call, sums)


def convolve_depthwise(op: ops.DepthwiseConv2D, call: Call) -> Array:
    weights = call.wide(1)
    source = np.repeat(call.wide(0), weights.shape[2] // call.info(0).shape[3], axis=3)
    sums = np.zeros(call.output.shape)
    geometry = source.shape[1:3], sums.shape[1:3], weights.shape[:2], op.stride, op.padding, op.dilation
    for y, x, windows, pixels in overlaps(*geometry):
        sums[windows] += source[pixels] * weights[y, x]
    return finish_sums(op, call, sums)


def dense(op: ops.Dense, call: Call) -> Array:
    return finish_sums(op, call, call.wide(0) @ call.wide(1).T)


def multiply_matrices(op: ops.MatMul, call: Call) -> Array:
    sums = call.wide(0) @ call.wide(1)
    if call.is_quantized:
        return product_rule(call.info(0), call.info(1), call.output).apply(sums, call.output.dtype)
    return sums


def finish_sums(op: ops.Weighted, call: Call, sums: Array) -> Array:
    for index in (2, 3):
        if call.has(index):
            sums = sums + call.wide(index)
    if call.is_quantized:
        return product_rule(call.info(0), call.info(1), call.output, op.activation).apply(sums, call.output.dtype)
    return activate(op.activation, sums)
