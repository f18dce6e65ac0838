"""Calls, branches and loops, as the operations that an importer puts in a graph."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acl.core import DataTypeError, LimitError, ModelError, ShapeError, limits
from acl.core.types import Array

from .graph import Call, Choice, Graph, HostStep, Operation, RunBody, TensorSpec, held_quantization

Names = Sequence[str]


def alias(source: str, result: str) -> Operation:
    return Operation(result, "Identity", (source,), (result,), _same, takes_containers=True)


def call(name: str, kind: str, inputs: Names, outputs: Names, body: Graph) -> list[Operation]:
    _require_fit(body, len(inputs), len(outputs))
    return [Operation(name, kind, tuple(inputs), tuple(outputs), Call(body))]


def choice(name: str, kind: str, inputs: Names, outputs: Names, chosen: Graph, otherwise: Graph) -> list[Operation]:
    """The first input is the condition, and both bodies take the others."""
    for body in (chosen, otherwise):
        _require_fit(body, len(inputs) - 1, len(outputs))
    step = Choice(_choose, (chosen, otherwise), len(inputs) - 1, tuple(map(held_quantization, chosen.outputs)))
    return [Operation(name, kind, tuple(inputs), tuple(outputs), step)]


def loop(name: str, kind: str, inputs: Names, outputs: Names, body: Graph, shared: int) -> list[Operation]:
    """Repeats the body up to a count, and while the condition holds. The first value of either may be left out.

    The inputs are the count, the condition, what is carried from trip to trip, and `shared` others. The body takes the
    trip's number in place of the count. It gives the condition and then the outputs: what is carried, and others, of
    which the loop stacks those of all trips.
    """
    carried = len(inputs) - 2 - shared
    _require_fit(body, len(inputs), 1 + max(len(outputs), carried))
    run = functools.partial(_repeat, body.outputs[1 + carried :])
    step = HostStep(run, (body,), shared, tuple(map(held_quantization, body.outputs[1:])))
    return [Operation(name, kind, tuple(inputs), tuple(outputs), step)]


def while_loop(name: str, kind: str, inputs: Names, outputs: Names, condition: Graph, body: Graph) -> list[Operation]:
    """Feeds the body its own outputs, for as long as `condition` finds them true."""
    _require_fit(body, len(inputs), len(inputs))
    if len(outputs) != len(inputs):
        raise ModelError(f"it has {len(inputs)} inputs, but {len(outputs)} outputs")
    places = range(len(inputs))
    changed = [index for index in places if body.inputs[index].name != body.outputs[index].name]
    kept = [index for index in places if index not in changed]
    before, after = [f"before {index}" for index in places], [f"after {index}" for index in places]
    trip = Graph(
        body.name,
        (*map(untyped, ("trip", "went on")), *(replace(body.inputs[i], name=before[i]) for i in (*changed, *kept))),
        (untyped("goes on"), *(replace(body.outputs[index], name=after[index]) for index in changed)),
        {},
        (*call(name, kind, before, after, body), *call(name, kind, after, ["goes on"], condition)),
    )
    starts, operands = f"{next(iter(outputs), name)} (starts)", [inputs[index] for index in (*changed, *kept)]
    return [
        *call(name, kind, inputs, [starts], condition),
        *loop(name, kind, ("", starts, *operands), [outputs[index] for index in changed], trip, len(kept)),
        *(alias(inputs[index], outputs[index]) for index in kept),
    ]


def scan(
    name: str, kind: str, inputs: Names, outputs: Names, body: Graph, scanned: int, shared: int
) -> list[Operation]:
    """Runs the body on each row of some inputs, and stacks the rows that it gives.

    The inputs are what is carried from trip to trip, the `scanned` ones, and `shared` others. What is carried comes
    first in the outputs too.
    """
    carried = len(inputs) - scanned - shared
    if scanned < 1 or carried < 0:
        raise ModelError(f"it cannot scan {scanned} of its {len(inputs) - shared} inputs")
    _require_fit(body, len(inputs), max(len(outputs), carried))
    step = HostStep(functools.partial(_scan, carried), (body,), shared)
    return [Operation(name, kind, tuple(inputs), tuple(outputs), step)]


def each(name: str, kind: str, inputs: Names, outputs: Names, body: Graph, shared: int) -> list[Operation]:
    """Runs the body on each element of some sequences, and gives sequences. Tensors are passed whole."""
    _require_fit(body, len(inputs), len(outputs))
    step = HostStep(functools.partial(_map, len(outputs)), (body,), shared)
    return [Operation(name, kind, tuple(inputs), tuple(outputs), step)]


def untyped(name: str) -> TensorSpec:
    """A body's input or output, of which only a run tells the type."""
    return TensorSpec(name, None, np.dtype(np.void))


def is_true(condition: Any) -> bool:
    return bool(one_number(condition, "the condition"))


def one_number(item: Any, what: str) -> Any:
    array = as_tensor(item, what)
    if array.size != 1:
        raise ShapeError(f"{what} must be one number, not of shape {array.shape}")
    return array.item()


def as_tensor(item: Any, what: str) -> Array:
    if item is None or type(item) is list:
        raise ModelError(f"{what} must be a tensor, and no sequence or empty optional value")
    return np.asarray(item)


def require_alike(arrays: Sequence[Array], what: str) -> None:
    if len(dtypes := dict.fromkeys(array.dtype for array in arrays)) > 1:
        raise DataTypeError(f"{what} must have one type, not {' and '.join(map(str, dtypes))}")


def _same(_: object, inputs: Sequence[Any]) -> Sequence[Any]:
    return inputs


def _require_fit(body: Graph, inputs: int, outputs: int) -> None:
    if (len(body.inputs), len(body.outputs)) != (inputs, outputs):
        have = f"{len(body.inputs)} and {len(body.outputs)}"
        raise ModelError(f"its body must have {inputs} input(s) and {outputs} output(s), not {have}")
    if body.nesting >= limits.MAX_NESTING:
        raise LimitError(f"loops, branches and functions nest deeper than the limit of {limits.MAX_NESTING}")
    if body.operation_count > limits.MAX_NODES:
        raise LimitError(f"the model exceeds the limit of {limits.MAX_NODES} nodes")


def _choose(inputs: list[Any], bodies: Sequence[RunBody]) -> list[Any]:
    return bodies[not is_true(inputs[0])]([])


def _repeat(stacked: Sequence[TensorSpec], inputs: list[Any], bodies: Sequence[RunBody]) -> list[Any]:
    (count, condition, *carried), [body] = inputs, bodies
    trips = itertools.count() if count is None else range(int(one_number(count, "the count of trips")))
    condition, kept = np.array(True) if condition is None else condition, len(carried)
    stacks = [_Stack() for _ in stacked]
    for trip in trips:
        if not is_true(condition):
            break
        condition, *results = body([np.array(trip, np.int64), condition, *carried])
        carried = results[:kept]
        for stack, row in zip(stacks, results[kept:]):
            stack.append(row)
    if not stacks or stacks[0].rows:
        return carried + [stack.whole() for stack in stacks]
    if all(spec.dtype != np.void for spec in stacked):
        return carried + [np.empty((0, *(size or 0 for size in spec.shape or ())), spec.dtype) for spec in stacked]
    return carried + _no_rows(body([np.array(0, np.int64), condition, *carried])[1 + kept :])


def _scan(kept: int, inputs: list[Any], bodies: Sequence[RunBody]) -> list[Any]:
    carried, scanned, [body] = inputs[:kept], [as_tensor(item, "a scanned input") for item in inputs[kept:]], bodies
    lengths = {array.shape[:1] for array in scanned}
    if len(lengths) > 1 or () in lengths:
        raise ShapeError(f"the scanned inputs must have one length, not shapes {[array.shape for array in scanned]}")
    if not len(scanned[0]):
        return carried + _no_rows(body([*carried, *(np.zeros(each.shape[1:], each.dtype) for each in scanned)])[kept:])
    stacks: list[_Stack] = []
    for trip in range(len(scanned[0])):
        results = body([*carried, *(array[trip, ...] for array in scanned)])
        carried, stacks = results[:kept], stacks or [_Stack() for _ in results[kept:]]
        for stack, row in zip(stacks, results[kept:]):
            stack.append(row)
    return carried + [stack.whole() for stack in stacks]


def _map(count: int, inputs: list[Any], bodies: Sequence[RunBody]) -> list[Any]:
    if type(inputs[0]) is not list or any(type(item) is list and len(item) != len(inputs[0]) for item in inputs):
        raise ShapeError("the first input must be a sequence, and all sequences must have its length")
    rows = [bodies[0]([item[at] if type(item) is list else item for item in inputs]) for at in range(len(inputs[0]))]
    return [[as_tensor(row[index], "the body's output") for row in rows] for index in range(count)]


def _no_rows(samples: Sequence[Any]) -> list[Array]:
    """A trip whose results are dropped tells the types and shapes that the file does not."""
    rows = [as_tensor(sample, "a stacked output") for sample in samples]
    return [np.empty((0, *row.shape), row.dtype) for row in rows]


class _Stack:
    def __init__(self) -> None:
        self.rows: list[Array] = []

    def append(self, item: Any) -> None:
        row = as_tensor(item, "a stacked output")
        self.rows.append(row)
        if row.shape != self.rows[0].shape:
            raise ShapeError(f"a stacked output changes from shape {self.rows[0].shape} to {row.shape}")
        if len(self.rows) * row.size > limits.MAX_TENSOR_ELEMENTS:
            raise LimitError(f"a stacked output exceeds the limit of {limits.MAX_TENSOR_ELEMENTS} elements")

    def whole(self) -> Array:
        require_alike(self.rows, "a stacked output")
        return np.array(self.rows, self.rows[0].dtype)
