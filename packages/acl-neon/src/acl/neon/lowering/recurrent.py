"""Lowers recurrent layers."""

from __future__ import annotations

import numpy as np

from acl.core import Node, TensorInfo, Value, ops
from acl.core.geometry import ceil_div
from acl.core.ir.builder import constant_value
from acl.core.types import Array

from ..kernels.recurrent import CREW_FLOATS, PANEL_VECTORS, Recurrent
from .context import Context, Finished
from .epilogue import kernel_activation
from .location import Location, View


def lower_recurrent(context: Context, node: Node[ops.Recurrent]) -> Finished:
    op, weights = node.op, node.operand("weights")
    rows = weights.shape[1]
    if op.cell is ops.Cell.GRU:
        first = _panels(context, weights, 0, rows // 3 * 2)
        second: View | None = _panels(context, weights, rows // 3 * 2, rows // 3)
    else:
        first, projection = _panels(context, weights, 0, rows), node.optional("projection")
        second = _panels(context, projection, 0, projection.shape[1]) if projection else None

    def given(*names: str) -> list[View | None]:
        return [context.view(value) if value else None for value in map(node.optional, names)]

    sequence, state, cell_state = [*map(context.view, node.outputs), None][:3]
    bias = given("reset bias" if op.cell is ops.Cell.GRU else "projection bias")
    views = [*given("sums"), first, sequence, state, _crews(context), cell_state]
    views += [*given("lengths", "state", "cell state"), second, *bias]
    views += given("peepholes", "norm scales", "norm offsets")
    functions = [
        [kernel_activation(function) for function in (each.gate, each.candidate, each.output)] for each in op.directions
    ]
    return Finished("recurrent", [Recurrent(context.isa, op, views, np.array(functions, np.float64))])


def _crews(context: Context) -> View:
    """A crew has two threads or more."""
    crews = context.memory.add_temporary(TensorInfo((context.budget.threads // 2, CREW_FLOATS)))
    if crews.shape[0]:
        _clear(context, crews)
    return context.memory.view(crews)


def _clear(context: Context, target: Location) -> None:
    zero = context.place(constant_value(np.zeros(1, np.float32)))
    context.preparations.append(context.copy(zero.broadcast(target.shape), target))


def _panels(context: Context, weights: Value, first: int, rows: int) -> View:
    """Some rows of (directions, rows, depth) weights, as (directions, panels, depth, panel) with zeros to fill up."""
    memory, panel, (count, _, depth) = context.memory, PANEL_VECTORS * context.isa.lanes, weights.shape
    info, (whole, rest) = TensorInfo((count, ceil_div(rows, panel), depth, panel)), divmod(rows, panel)
    runs = [run for run in ((0, whole, panel), (whole, 1, rest)) if run[1] * run[2]]

    def pack(data: Array) -> Array:
        block = context.slabs.allocate(info.nbytes)
        panels = block.view(np.float32).reshape(info.shape)
        for start, number, width in runs:
            part = data[:, first + start * panel :][:, : number * width].reshape(count, number, width, depth)
            panels[:, start : start + number, :, :width] = part.swapaxes(2, 3)
        return block

    if weights.constant is not None:
        packed = context.packed(weights, ("recurrent", first, rows), pack)
        return memory.view(Location.dense(memory.add_constant(packed), info))
    target = memory.add_temporary(info)
    if rest:
        _clear(context, target.cut(1, whole, 1))
    for start, number, width in runs:
        part = context.place(weights).cut(1, first + start * panel, number * width)
        part = part.reshaped((count, number, width, depth)).transposed((0, 1, 3, 2))
        context.preparations.append(context.copy(part, target.cut(1, start, number).cut(3, 0, width)))
    return memory.view(target)
