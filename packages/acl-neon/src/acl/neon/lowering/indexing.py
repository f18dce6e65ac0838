"""Lowers gathers and scatters."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from acl.core import DataType, Node, Value, ops

from ..kernels.indexing import Gather, Scatter, Update
from .context import Context, Finished
from .location import Location, View

_LOGICAL_UPDATES = {Update.ADD: Update.MAX, Update.MUL: Update.MIN}


def lower_gather(context: Context, node: Node[ops.Gather]) -> Finished:
    op, shape, indices = node.op, node.source.shape, node.operand("indices")
    batches, outer = math.prod(shape[: op.batch_axes]), math.prod(shape[op.batch_axes : op.axis])
    picks, size, block = math.prod(indices.shape[op.batch_axes :]), shape[op.axis], math.prod(shape[op.axis + 1 :])
    walked = batches, outer, picks
    places = (
        context.place(node.output).reshaped((*walked, block)),
        _table(context, node.source).reshaped((batches, outer, 1, size, block)).broadcast((*walked, size, block)),
        context.place(indices).reshaped((batches, 1, picks, 1)).broadcast((*walked, 1)),
    )
    return Finished("gather", [Gather(*map(context.memory.view, places))])


def lower_gather_nd(context: Context, node: Node[ops.GatherND]) -> Finished:
    views = _by_coordinates(context, node, node.output, _table(context, node.source), node.op.batch_axes)
    return Finished("gather", [Gather(*views)])


def lower_gather_elements(context: Context, node: Node[ops.GatherElements]) -> Finished:
    views = _by_elements(context, node, node.output, _table(context, node.source), node.op.axis)
    return Finished("gather", [Gather(*views)])


def lower_scatter(context: Context, node: Node[ops.ScatterND | ops.ScatterElements]) -> Finished:
    op, updates, target = node.op, node.operand("updates"), context.place(node.output)
    if isinstance(op, ops.ScatterND):
        blocks, table, indices = _by_coordinates(context, node, updates, target, 0)
    else:
        blocks, table, indices = _by_elements(context, node, updates, target, op.axis)
    update = Update[op.reduction.name] if op.reduction else Update.REPLACE
    if updates.data_type is DataType.BOOL:
        update = _LOGICAL_UPDATES.get(update, update)
    copy = context.copy(context.place(node.source), target)
    return Finished("scatter", [copy, Scatter(blocks, table, indices, update)])


def _table(context: Context, value: Value) -> Location:
    """A constant stays where it is, which may be in the model file's bytes."""
    if value.constant is None or value.data_type.is_quantized or 0 in value.shape:
        return context.place(value)
    return Location.dense(context.memory.add_constant(context.packed(value, "table", np.ascontiguousarray)), value.info)


def _by_coordinates(context: Context, node: Node, blocks: Value, table: Location, batch_axes: int) -> list[View]:
    indices, shape = node.operand("indices"), table.shape
    batches, picks = math.prod(shape[:batch_axes]), math.prod(indices.shape[batch_axes:-1])
    depth = int(indices.shape[-1])  # it decides the rank of the result
    own = *shape[batch_axes : batch_axes + depth], math.prod(shape[batch_axes + depth :])
    places = (
        context.place(blocks).reshaped((batches, picks, own[-1])),
        table.reshaped((batches, 1, *own)).broadcast((batches, picks, *own)),
        context.place(indices).reshaped((batches, picks, depth)),
    )
    return list(map(context.memory.view, places))


def _by_elements(context: Context, node: Node, blocks: Value, table: Location, axis: int) -> list[View]:
    indices = node.operand("indices")
    strides = *table.strides[:axis], 0, *table.strides[axis + 1 :], table.strides[axis], table.itemsize
    places = (
        context.place(blocks).reshaped((*indices.shape, 1)),
        replace(table, shape=(*indices.shape, table.shape[axis], 1), strides=strides),
        context.place(indices).reshaped((*indices.shape, 1)),
    )
    return list(map(context.memory.view, places))
