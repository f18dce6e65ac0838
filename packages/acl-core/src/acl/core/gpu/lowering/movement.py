"""Launches for operators that only move elements. One kernel, `gather`, serves them all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import ops
from ...ir.program import Node, Value
from ...types import Array, Shape, TensorInfo
from ..driver.launch import Element, Slot
from .recorder import Recorder


@dataclass(frozen=True)
class Axis:
    """An output axis. Index `i` adds `i * stride` elements to the source's offset, or `offsets[i]`; below 0 fills."""

    extent: int
    stride: int = 0
    offsets: Array | None = None

    @classmethod
    def listed(cls, offsets: Array, stride: int = 1) -> Axis:
        return cls(len(offsets), 0, offsets.astype(np.int64) * stride)


def strides_of(shape: Shape, rank: int = 0) -> list[int]:
    """In elements, and 0 on the axes that broadcast, of which there are enough in front to make `rank`."""
    strides = [0 if extent == 1 else math.prod(shape[axis + 1 :]) for axis, extent in enumerate(shape)]
    return [0] * (rank - len(shape)) + strides


def move(
    recorder: Recorder,
    source: Slot,
    target: Slot,
    axes: Sequence[Axis],
    itemsize: int,
    *,
    start: int = 0,
    fill: Array | None = None,
    into: tuple[int, int, int] | None = None,
) -> None:
    """Gather from element `start` on. `into` is (offset, run, pitch) where only runs of the target are written."""
    size = math.prod(axis.extent for axis in axes)
    if size == 0:
        return
    inner, *outer = _merged(axes)
    offset, run, pitch = into or (0, size, size)
    width = 1  # elements that move as one unit
    if inner.stride == 1:
        steps = [axis.stride if axis.offsets is None else np.gcd.reduce(np.maximum(axis.offsets, 0)) for axis in outer]
        width = math.gcd(16 // itemsize, inner.extent, start, offset, run, pitch, *map(int, steps))
    heads = [(inner.extent // width, inner.stride), *((axis.extent, axis.stride // width) for axis in outer)]
    words, tables = [], []
    table_at = 3 * len(heads)
    for head, axis in zip(heads, (inner, *outer)):
        words += [*head, 0 if axis.offsets is None else table_at]
        if axis.offsets is not None:
            tables.append((axis.offsets // width).astype(np.int32))
            table_at += axis.extent
    low, high = (0, 0) if fill is None else np.full(8 // itemsize, fill).view(np.int32).tolist()
    places = zip(("SRC_AT", "DST_AT", "RUN", "PITCH"), (start, offset, run, pitch))
    arguments = {"RANK": len(heads), "FILL_LOW": low, "FILL_HIGH": high, **{name: at // width for name, at in places}}
    slots = {"src": source, "axes": recorder.table(np.array(words, np.int32), *tables), "dst": target}
    recorder.add_flat("gather", {"SRC_T": Element[f"S{8 * width * itemsize}"]}, arguments, slots, size // width)


def _merged(axes: Sequence[Axis]) -> list[Axis]:
    """The fewest axes that walk the same elements, innermost first."""
    merged: list[Axis] = []
    for axis in reversed(axes):
        if axis.offsets is None and axis.extent == 1:
            continue
        inner = merged[-1] if merged else None
        if inner and inner.offsets is None and axis.offsets is None and axis.stride == inner.stride * inner.extent:
            merged[-1] = Axis(inner.extent * axis.extent, inner.stride)
        else:
            merged.append(axis)
    return merged or [Axis(1, 1)]


def copy(recorder: Recorder, source: Slot, info: TensorInfo) -> Slot:
    target = recorder.scratch(info.nbytes)
    move(recorder, source, target, [Axis(info.size, 1)], info.dtype.itemsize)
    return target


def broadcast_to(recorder: Recorder, value: Value, shape: Shape) -> Slot:
    if value.info.size == math.prod(shape):
        return recorder.slot(value)
    expanded = Value(value.name, value.info.with_shape(shape))
    rearrange(recorder, Node(value.name, ops.Broadcast(shape), (value,), (expanded,)))
    return recorder.slot(expanded)


def view(recorder: Recorder, node: Node) -> None:
    recorder.alias(node.output, node.operands[0])


def rearrange(recorder: Recorder, node: Node) -> None:
    """Transpose, Slice, Broadcast, Pad, Take and nearest Resize."""
    op, source, output = node.op, node.operands[0], node.output
    strides = strides_of(source.shape, output.info.rank)
    axes = list(map(Axis, output.shape, strides))
    start, fill = 0, None
    match op:
        case ops.Transpose():
            axes = [Axis(source.shape[axis], strides[axis]) for axis in op.permutation]
        case ops.Slice():
            axes = [Axis(len(indices), indices.step * stride) for indices, stride in zip(op.ranges, strides)]
            start = sum(indices.start * stride for indices, stride in zip(op.ranges, strides))
        case ops.Take():
            axes[op.axis] = Axis.listed(np.array(op.indices), strides[op.axis])
        case ops.Pad():
            fill = op.fill(output.info)
            for axis, size in enumerate(source.shape):
                if any(op.padding[axis]):
                    axes[axis] = Axis.listed(op.sources(axis, size), max(1, math.prod(source.shape[axis + 1 :])))
        case ops.Resize():
            for axis in (1, 2):
                axes[axis] = Axis.listed(op.taps(axis - 1, source.shape[axis])[0][:, 0], strides[axis])
    move(
        recorder, recorder.slot(source), recorder.slot(output), axes, output.info.dtype.itemsize, start=start, fill=fill
    )


def concatenate(recorder: Recorder, node: Node[ops.Concat]) -> None:
    output, offset = node.output, 0
    pitch, itemsize = math.prod(output.shape[node.op.axis :]), output.info.dtype.itemsize
    for source in node.operands:
        run = math.prod(source.shape[node.op.axis :])
        axes = [Axis(source.info.size, 1)]
        move(recorder, recorder.slot(source), recorder.slot(output), axes, itemsize, into=(offset, run, pitch))
        offset += run
