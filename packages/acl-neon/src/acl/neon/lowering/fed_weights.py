"""Packs float weights that are fed or computed, as `packing` does constant ones, but by kernels in each run."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from acl.core import TensorInfo, Value
from acl.core.geometry import round_up
from acl.core.ir.builder import constant_value
from acl.core.numerics.winograd import FILTER_TRANSFORMS
from acl.core.types import Shape

from ..kernels.epilogue import SLACK, Epilogue
from ..kernels.matmul import MatMul
from ..ukernels.table import GemmKernel
from .context import Context
from .location import Location, dense_strides
from .packing import depthwise_row_bytes, panel_runs

_ZEROS = constant_value(np.zeros(2 * SLACK, np.float32))


def pack_bias(context: Context, bias: Value, padded: int) -> int:
    """Returns the buffer, as the others do."""
    target = context.memory.add_temporary(TensorInfo((padded,)))
    _copy_and_pad(context, context.place(bias), target)
    return target.buffer


def pack_depthwise(context: Context, weights: Value) -> int:
    height, width, channels = weights.shape
    rows = context.memory.add_temporary(TensorInfo((height, width, depthwise_row_bytes(channels) // 4)))
    _copy_and_pad(context, context.place(weights), rows)
    return rows.buffer


def pack_panels(context: Context, weights: Value, kernel: GemmKernel, groups: int) -> int:
    lanes, (filters, *depth), source = context.isa.lanes, weights.shape, context.place(weights)
    filters //= groups
    block = context.memory.add_temporary(TensorInfo((groups, round_up(filters, lanes), math.prod(depth))))
    for column, count, width in panel_runs(lanes, kernel, filters):
        shape = count, *depth, round_up(width, lanes)
        target = _part(block, column * block.strides[1], (groups, *shape), (block.strides[0], *dense_strides(shape, 4)))
        _copy_and_pad(context, _as_panels(source, groups, column, count, width), target)
    return block.buffer


def pack_winograd(context: Context, weights: Value, kernel: GemmKernel, size: int, chunk: int, panel: int) -> int:
    """Each tap is laid out in panels, and then one matrix product for each chunk turns the taps into points."""
    isa, memory, (filters, _, _, channels) = context.isa, context.memory, weights.shape
    transform = np.kron(FILTER_TRANSFORMS[size], FILTER_TRANSFORMS[size]).astype(np.float32)
    points, padded, source = len(transform), round_up(filters, isa.lanes), context.place(weights)
    taps, block = (memory.add_temporary(TensorInfo((rows, padded * channels))) for rows in (9, points))
    tap, (whole, rest) = taps.strides[0], divmod(filters, panel)
    for column, count, width in (0, whole, panel), (whole * panel, min(rest, 1), rest):
        lanes = round_up(width, isa.lanes)
        strides = 0, 4 * channels * lanes, 3 * tap, tap, 4 * lanes, 4
        target = _part(taps, 4 * column * channels, (1, count, 3, 3, channels, lanes), strides)
        _copy_and_pad(context, _as_panels(source, 1, column, count, width), target)
    plain = Epilogue(context.place(_ZEROS).buffer, _ZEROS.read(), (-math.inf, math.inf))
    left = context.view(constant_value(transform))
    for first in range(0, padded, chunk):
        columns = min(chunk, padded - first) * channels
        right = memory.view(taps.cut(1, first * channels, columns))
        product = memory.view(_part(block, 4 * first * points * channels, (points, columns), (4 * columns, 4)))
        context.preparations.append(MatMul(isa, kernel, left, right, product, plain))
    return block.buffer


def _part(whole: Location, offset: int, shape: Shape, strides: Shape) -> Location:
    return replace(whole, offset=whole.offset + offset, shape=shape, strides=strides)


def _as_panels(weights: Location, groups: int, column: int, count: int, width: int) -> Location:
    """(groups, panels, ..., filters): `count` panels of `width` filters, from each group's `column` on."""
    (filters, *depth), (step, *strides) = weights.shape, weights.strides
    shape = groups, count, *depth, width
    return _part(weights, column * step, shape, (filters // groups * step, width * step, *strides, step))


def _copy_and_pad(context: Context, source: Location, target: Location) -> None:
    """The target's last axis may be longer. What the arena holds there could be subnormal, and so slow."""
    last, width = len(target.shape) - 1, source.shape[-1]
    spare = target.cut(last, width, target.shape[last] - width)
    zeros = context.place(_ZEROS).cut(0, 0, spare.shape[last]).broadcast(spare.shape)
    pairs = (source, target.cut(last, 0, width)), (zeros, spare)
    context.preparations.extend(context.copy(*pair) for pair in pairs if 0 not in pair[1].shape)
