"""Operators that NumPy computes, since no core operator stands for them.

Exporters use most of them on constants, as in position encodings, and there they are folded away.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from acl.core import LimitError, ShapeError, Value, limits, ops
from acl.core.ops.base import require_float, require_same_type
from acl.core.types import Array

from ....graph import known
from ...emitter import Emitter
from ...operands import axis_of, integers, require_choice, require_length
from .table import operator

_COMBINERS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@operator("Sin")
def sine(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return emit.derive("sin", x.info, np.sin, x)


@operator("Cos")
def cosine(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return emit.derive("cos", x.info, np.cos, x)


@operator("Atan")
def arc_tangent(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return emit.derive("atan", x.info, np.arctan, x)


@operator("CumSum")
def cumulative_sum(emit: Emitter, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
    axes = integers(axis, "the axis")
    require_length(axes, 1, "the axis")
    along = axis_of(axes[0], x.info.rank)

    def compute(array: Array) -> Array:
        terms = np.moveaxis(array, along, 0)[:: -1 if reverse else 1]
        sums = np.cumsum(terms, 0, np.float64 if x.data_type.is_float else np.int64)
        if exclusive:
            sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
        return np.moveaxis(sums[:: -1 if reverse else 1], 0, along)

    return emit.derive(("cumsum", along, exclusive, reverse), x.info, compute, x)


@operator("ScatterND")
def scatter_nd(emit: Emitter, x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    require_choice("reduction", reduction, ("none", *_COMBINERS))
    require_same_type(x.info, updates.info, "the input and the updates")
    (picked,) = ops.GatherND().infer([x.info, indices.info])
    if picked.shape != updates.shape:
        raise ShapeError(f"the updates must have shape {picked.shape}, not {updates.shape}")
    require_within(x, indices, x.shape[: indices.shape[-1]])

    def compute(array: Array, places: Array, values: Array) -> Array:
        return _scattered(array, tuple(np.moveaxis(places, -1, 0)), values, reduction)

    return emit.derive(("scatter", reduction), x.info, compute, x, indices, updates)


@operator("Scatter", since=9)
@operator("ScatterElements", since=11)
def scatter_elements(
    emit: Emitter, x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    require_choice("reduction", reduction, ("none", *_COMBINERS))
    require_choice("the indices' type", indices.data_type.name, ("S32", "S64"))
    require_same_type(x.info, updates.info, "the input and the updates")
    axis = axis_of(axis, x.info.rank)
    too_long = any(count > size for each, (count, size) in enumerate(zip(indices.shape, x.shape)) if each != axis)
    if too_long or indices.info.rank != x.info.rank or updates.shape != indices.shape:
        raise ShapeError(f"indices {indices.shape} and updates {updates.shape} do not fit input {x.shape}")
    require_within(x, indices, x.shape[axis : axis + 1])

    def compute(array: Array, places: Array, values: Array) -> Array:
        own = np.indices(places.shape, sparse=True)
        return _scattered(array, (*own[:axis], places, *own[axis + 1 :]), values, reduction)

    return emit.derive(("scatter elements", axis, reduction), x.info, compute, x, indices, updates)


def _scattered(array: Array, coordinates: tuple[Any, ...], values: Array, reduction: str) -> Array:
    result = array.copy()
    if reduction == "none":
        result[coordinates] = values
    else:
        _COMBINERS[reduction].at(result, coordinates, values)
    return result


@operator("NonZero")
def non_zero(emit: Emitter, x: Value) -> Value:
    elements = known(x)
    if np.count_nonzero(elements) * x.info.rank * 8 > limits.MAX_FOLDED_BYTES:
        raise LimitError(f"the indices exceed the limit of {limits.MAX_FOLDED_BYTES >> 30} GiB")
    return emit.constant(np.argwhere(elements).T)


def require_within(x: Value, indices: Value, extents: tuple[int, ...]) -> None:
    if ((known(indices) < -np.array(extents)) | (known(indices) >= np.array(extents))).any():
        raise ShapeError(f"an index lies outside shape {x.shape}")
