"""Holds a cache with its growing axis first, so that appending to it leaves the earlier entries where they are.

The graph gets a transpose after that input and before that output, and the layout pass cancels the two.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from acl.core import ops
from acl.core.ops.base import Order

from ..graph import Graph, Operation, TensorSpec
from ..options import Options
from .carries import Carry


def held_order(carry: Carry, options: Options) -> Order | None:
    """None where the state is held as the file has it, which is best unless it can grow in place."""
    shape, axis = carry.spec.shape, carry.growing_axis
    may_grow_in_place = options.target[0] in ("auto", "neon") and options.precision == "f32"
    if not (may_grow_in_place and shape and axis) or carry.spec.quantization or set(shape[:axis]) == {1}:
        return None
    return (axis, *(other for other in range(len(shape)) if other != axis))


def inverse(order: Order) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def with_held_orders(graph: Graph, orders: Mapping[Carry, Order]) -> Graph:
    inputs, outputs = list(graph.inputs), list(graph.outputs)
    before, after = [], []
    for carry, order in orders.items():
        taken, given = inputs[carry.input], outputs[carry.output]
        inputs[carry.input] = _reordered(taken, order, f"{taken.name} as it was held")
        outputs[carry.output] = _reordered(given, order, f"{given.name} as it will be held")
        before.append(_transposing(inputs[carry.input].name, taken.name, inverse(order)))
        after.append(_transposing(given.name, outputs[carry.output].name, order))
    operations = (*before, *graph.operations, *after)
    return replace(graph, inputs=tuple(inputs), outputs=tuple(outputs), operations=operations)


def _reordered(spec: TensorSpec, order: Order, name: str) -> TensorSpec:
    shape = spec.shape and tuple(spec.shape[axis] for axis in order)
    size_names = spec.size_names and tuple(spec.size_names[axis] for axis in order)
    return replace(spec, name=name, shape=shape, size_names=size_names)


def _transposing(source: str, result: str, order: Order) -> Operation:
    op = ops.Transpose(order)
    return Operation(result, "Transpose", (source,), (result,), lambda builder, values: [builder.add(op, *values)])
