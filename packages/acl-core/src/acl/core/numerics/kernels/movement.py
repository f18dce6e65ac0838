"""Reference operators that move elements or deal in indices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import ops
from ...errors import ArgumentError
from ...types import Array
from .call import Call


def view(op: ops.Reshape | ops.Reinterpret, call: Call) -> Array:
    return call.stored(0)


def transpose(op: ops.Transpose, call: Call) -> Array:
    return call.stored(0).transpose(op.permutation)


def take_slice(op: ops.Slice, call: Call) -> Array:
    cuts = tuple(slice(each.start, each.stop if each.stop >= 0 else None, each.step) for each in op.ranges)
    return np.asarray(call.stored(0)[cuts])


def broadcast(op: ops.Broadcast, call: Call) -> Array:
    return np.broadcast_to(call.stored(0), op.shape)


def concatenate(op: ops.Concat, call: Call) -> Array:
    return np.concatenate([call.stored(index) for index in range(len(call.arrays))], op.axis)


def pad(op: ops.Pad, call: Call) -> Array:
    source = call.stored(0)
    if op.mode is not ops.PaddingMode.CONSTANT:
        return np.asarray(source[np.ix_(*(op.sources(axis, size) for axis, size in enumerate(source.shape)))])
    result = np.full(call.output.shape, op.fill(call.output))
    result[tuple(slice(before, before + size) for (before, _), size in zip(op.padding, source.shape))] = source
    return result


def take(op: ops.Take, call: Call) -> Array:
    return call.stored(0).take(op.indices, op.axis)


def gather(op: ops.Gather, call: Call) -> Array:
    source, indices = call.stored(0), call.stored(1)
    check_range(indices, source.shape[op.axis])
    batches = np.ndindex(source.shape[: op.batch_axes])
    axis = op.axis - op.batch_axes
    if source.flags.aligned:
        return np.array([source[batch].take(indices[batch], axis) for batch in batches])
    # `take` would first copy the whole table, which in a file may lie at any offset.
    whole: tuple[Any, ...] = (slice(None),) * axis
    return np.array([source[batch][*whole, indices[batch]] for batch in batches])


def gather_nd(op: ops.GatherND, call: Call) -> Array:
    source, indices = call.stored(0), call.stored(1)
    batches = math.prod(source.shape[: op.batch_axes])
    coordinates = np.moveaxis(indices.reshape(batches, -1, indices.shape[-1]), -1, 0)
    for coordinate, size in zip(coordinates, source.shape[op.batch_axes :]):
        check_range(coordinate, size)
    return np.asarray(
        source.reshape(batches, *source.shape[op.batch_axes :])[np.arange(batches)[:, None], *coordinates]
    )


def arg_max(op: ops.ArgMax, call: Call) -> Array:
    source = call.stored(0)
    if op.last:
        return np.asarray(source.shape[op.axis] - 1 - np.flip(source, op.axis).argmax(op.axis))
    return np.asarray(source.argmax(op.axis))


def top_k(op: ops.TopK, call: Call) -> tuple[Array, Array]:
    source = call.stored(0)
    if op.largest:
        ascending = np.argsort(np.flip(source, op.axis), op.axis, kind="stable")
        order = source.shape[op.axis] - 1 - np.flip(ascending, op.axis)
    else:
        order = np.argsort(source, op.axis, kind="stable")
    indices = order.take(np.arange(op.count), op.axis)
    return np.take_along_axis(source, indices, op.axis), indices


def check_range(indices: Array, size: int) -> None:
    outside = indices[(indices < -size) | (indices >= size)]
    if outside.size:
        raise ArgumentError(f"index {outside.flat[0]} lies outside an axis of {size} elements")
