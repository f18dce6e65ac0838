"""Launches for operators that only move elements. `gather` serves them all, but turns matrices slowly."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import ops
from ...geometry import ceil_div
from ...ir.program import Node, Value
from ...sizes import as_fixed, as_planned, estimate, is_free, larger, surely_equal
from ...types import Array, Shape, TensorInfo
from ..driver.launch import Constants, Derived, Element, Slot
from .choices import sure_divisor
from .recorder import Arguments, Recorder, derived, indexed
from .strides import VIEWS, Layout, strides_of, viewed

_Description = tuple[Constants, Arguments, Slot | None]  # of a walk's axes


@dataclass(frozen=True)
class Axis:
    """An output axis. Index `i` reads the source's index `i`, `indices[i]` or what `rule` gives; below 0 fills.

    A rule is the name of a function in the kernel, and the numbers that it takes after `i`.
    """

    extent: int
    stride: int = 0
    indices: Array | None = None
    rule: tuple[str, Sequence[float | Derived]] | None = None

    @classmethod
    def listed(cls, indices: Array, stride: int) -> Axis:
        return cls(len(indices), stride, indices.astype(np.int64))

    @property
    def is_linear(self) -> bool:
        return self.indices is None and self.rule is None

    @property
    def step(self) -> int:
        """What all of its offsets are multiples of."""
        return self.stride * (1 if self.indices is None else int(np.gcd.reduce(np.maximum(self.indices, 0))))


def move(
    recorder: Recorder,
    source: Slot,
    target: Slot,
    axes: Sequence[Axis],
    itemsize: int,
    *,
    start: int = 0,
    fill: Array | None = None,
) -> None:
    """Gather from element `start` on."""
    size = math.prod(axis.extent for axis in axes)
    if estimate(size) == 0:
        return
    inner, *outer = _merged(axes)
    if itemsize <= 4 and _turns_matrices([inner, *outer], start):
        rows, columns = inner.extent, outer[0].extent
        tiles = math.prod(axis.extent for axis in outer[1:]) * ceil_div(rows, 16) * ceil_div(columns, 32)
        element, sizes = Element[f"S{8 * itemsize}"], {"ROWS": rows, "COLUMNS": columns, "SRC_AT": start}
        return recorder.add_flat("transpose", {"SRC_T": element}, sizes, {"src": source, "dst": target}, 32 * tiles)
    is_listed = not is_free([(axis.extent, axis.stride) for axis in axes]) and not any(axis.rule for axis in axes)
    width = 1  # elements that move as one unit
    if inner.is_linear and surely_equal(inner.stride, 1):
        steps = [axis.step if is_listed else axis.stride for axis in outer]
        width = sure_divisor(16 // itemsize, inner.extent, start, *steps)
    if width > 1:
        inner = Axis(inner.extent // width, width)
    constants, words, table = (_in_a_table if is_listed else _in_arguments)(recorder, [inner, *outer], width)
    low, high = (0, 0) if fill is None else np.full(8 // itemsize, fill).view(np.int32).tolist()
    arguments = {"RANK": 1 + len(outer), "FILL_LOW": low, "FILL_HIGH": high, "SRC_AT": start // width}
    constants = {"SRC_T": Element[f"S{8 * width * itemsize}"], **constants}
    slots = {"src": source, "axes": table, "dst": target}
    recorder.add_flat("gather", constants, {**arguments, **words}, slots, size // width)


def _turns_matrices(axes: Sequence[Axis], start: int) -> bool:
    """Whether the walk is down the columns of dense matrices, in whole quads and enough of them to fill the tiles."""
    if not (2 <= len(axes) <= 3 and all(axis.is_linear for axis in axes)):
        return False
    rows, columns = axes[0].extent, axes[1].extent
    is_turned = surely_equal(tuple(axis.stride for axis in axes), (columns, 1, rows * columns)[: len(axes)])
    return is_turned and sure_divisor(4, rows, columns, start) == 4 and min(estimate(rows), estimate(columns)) >= 16


def _in_a_table(recorder: Recorder, axes: Sequence[Axis], width: int) -> _Description:
    words, tables = [], []
    table_at = 3 * len(axes)
    for axis in axes:
        if axis.indices is None:
            words += [axis.extent, axis.stride // width, 0]
        else:
            words += [axis.extent, 0, table_at]
            tables.append((axis.indices * axis.stride // width).astype(np.int32))
            table_at += axis.extent
    return {}, {}, recorder.table(np.array(words, np.int32), *tables)


def _in_arguments(recorder: Recorder, axes: Sequence[Axis], width: int) -> _Description:
    formula, words = indexed("AXES", [word for axis in axes for word in (axis.extent, axis.stride // width, 0)])
    arguments: dict[str, float | Derived] = {**words}
    place = ""
    tables: list[Array] = []
    for position, axis in enumerate(axes):
        numbers = axis.rule[1] if axis.rule else [] if axis.indices is None else [sum(map(len, tables))]
        named = {f"PLACE_{position}_{index}": number for index, number in enumerate(numbers)}
        arguments |= named
        if axis.rule:
            place += f"axis == {position} ? {axis.rule[0]}(index, {', '.join(named)}) : "
        elif axis.indices is not None:
            place += f"axis == {position} ? load_axes(PLACE_{position}_0 + index).x : "
            tables.append(axis.indices.astype(np.int32))
    constants: Constants = {**formula, "PLACE": f"{place}index", "RANK": len(axes)}
    return constants, arguments, recorder.table(*tables) if tables else None


def _merged(axes: Sequence[Axis]) -> list[Axis]:
    """The fewest axes that walk the same elements, innermost first."""
    merged: list[Axis] = []
    for axis in reversed(axes):
        if axis.is_linear and estimate(axis.extent) == 1:
            continue
        inner = merged[-1] if merged else None
        if inner and inner.is_linear and axis.is_linear and surely_equal(axis.stride, inner.stride * inner.extent):
            merged[-1] = Axis(inner.extent * axis.extent, inner.stride)
        else:
            merged.append(axis)
    return merged or [Axis(1, 1)]


def copy(recorder: Recorder, source: Slot, info: TensorInfo) -> Slot:
    target = recorder.scratch(info.nbytes)
    move(recorder, source, target, [Axis(info.size, 1)], info.dtype.itemsize)
    return target


def broadcast_to(recorder: Recorder, value: Value, shape: Shape) -> Slot:
    if surely_equal(value.info.size, math.prod(shape)):
        return recorder.slot(value)
    expanded = Value(value.name, value.info.with_shape(shape))
    rearrange(recorder, Node(value.name, ops.Broadcast(shape), (value,), (expanded,)))
    return recorder.slot(expanded)


def view(recorder: Recorder, node: Node) -> None:
    if recorder.is_dense(node.source):
        recorder.alias(node.output, node.source)
    else:
        _make_dense(recorder, node, node.source.shape, recorder.layout(node.source))


def leave_in_place(recorder: Recorder, node: Node) -> None:
    """One of VIEWS, whose readers all take strides."""
    layout = viewed(node.op, recorder.layout(node.source), node.source.shape, node.output.shape)
    if layout is None or (isinstance(node.op, ops.Reshape) and recorder.is_dense(node.source)):
        view(recorder, node)
    else:
        recorder.leave(node.output, recorder.beneath(node.source), layout)


def _make_dense(recorder: Recorder, node: Node, shape: Shape, layout: Layout) -> None:
    slots, axes = (recorder.beneath(node.source), recorder.slot(node.output)), list(map(Axis, shape, layout.strides))
    move(recorder, *slots, axes, node.output.info.dtype.itemsize, start=layout.start)


def rearrange(recorder: Recorder, node: Node) -> None:
    """Transpose, Slice, Broadcast, Pad, Take and nearest Resize."""
    op, source, output = node.op, node.operands[0], node.output
    if isinstance(op, VIEWS) and (layout := viewed(op, recorder.layout(source), source.shape, output.shape)):
        return _make_dense(recorder, node, output.shape, layout)
    strides = strides_of(source.shape, output.info.rank)
    axes = list(map(Axis, output.shape, strides))
    fill = None
    match op:
        case ops.Take():
            axes[op.axis] = Axis.listed(np.array(op.indices), strides[op.axis])
        case ops.Pad():
            fill = op.fill(output.info)
            for axis, size in enumerate(source.shape):
                if not surely_equal(op.padding[axis], (0, 0)):
                    axes[axis] = _padded(op, axis, size, larger(1, math.prod(source.shape[axis + 1 :])))
        case ops.Resize():
            for axis in (1, 2):
                axes[axis] = _resized(op, axis - 1, source.shape[axis], strides[axis])
    move(recorder, recorder.slot(source), recorder.slot(output), axes, output.info.dtype.itemsize, fill=fill)


def _padded(op: ops.Pad, axis: int, size: int, stride: int) -> Axis:
    before, after = op.padding[axis]
    if is_free((size, before, after)):
        return Axis(before + size + after, stride, rule=(f"pad_{op.mode.value}", (before, size)))
    return Axis.listed(as_planned(op).sources(axis, size), stride)


def _resized(op: ops.Resize, axis: int, size: int, stride: int) -> Axis:
    count = op.size[axis]
    if not (is_free((size, count)) and has_short_positions(op, axis, size)):
        size, _ = as_fixed((size, count))
        return Axis.listed(as_planned(op).taps(axis, size)[0][:, 0], stride)
    start, step, divisor = op.positions(axis, size)
    if op.f32_offsets is None:
        return Axis(count, stride, rule=("nearest", (start + op.rounding_bias(divisor), step, divisor, size)))
    halves = [int(2 * offset) for offset in op.f32_offsets]
    return Axis(count, stride, rule=("nearest_in_f32", (*halves, derived(operator.truediv, step, divisor), size)))


def has_short_positions(op: ops.Resize, axis: int, size: int) -> bool:
    """Whether a kernel can compute `op.positions` in 32 bits. It cannot for a scale that is no simple fraction."""
    start, step, divisor = op.positions(axis, size)
    return start > -(2**30) and larger(start, 0) + divisor + step * op.size[axis] < 2**30
