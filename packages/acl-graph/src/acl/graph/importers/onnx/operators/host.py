"""Operators that NumPy computes, since no core operator stands for them.

Exporters use most of them on constants, as in position encodings, and there they are folded away.
"""

from __future__ import annotations

import numpy as np

from acl.core import LimitError, ShapeError, Value, limits, ops
from acl.core.ops.base import require_float, require_same_type
from acl.core.types import Array

from ....graph import known
from ..emitter import Emitter, axis_of, integers, require_choice, require_length
from .table import operator


@operator("Sin")
def sine(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return emit.derive("sin", x.info, np.sin, x)


@operator("Cos")
def cosine(emit: Emitter, x: Value) -> Value:
    require_float(x.info)
    return emit.derive("cos", x.info, np.cos, x)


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
    combiners = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
    require_choice("reduction", reduction, ("none", *combiners))
    require_same_type(x.info, updates.info, "the input and the updates")
    (picked,) = ops.GatherND().infer([x.info, indices.info])
    if picked.shape != updates.shape:
        raise ShapeError(f"the updates must have shape {picked.shape}, not {updates.shape}")
    extents = np.array(x.shape[: indices.shape[-1]])
    if ((known(indices) < -extents) | (known(indices) >= extents)).any():
        raise ShapeError(f"an index lies outside shape {x.shape}")

    def compute(array: Array, places: Array, values: Array) -> Array:
        result, coordinates = array.copy(), tuple(np.moveaxis(places, -1, 0))
        if reduction == "none":
            result[coordinates] = values
        else:
            combiners[reduction].at(result, coordinates, values)
        return result

    return emit.derive(("scatter", reduction), x.info, compute, x, indices, updates)


@operator("NonZero")
def non_zero(emit: Emitter, x: Value) -> Value:
    elements = known(x)
    if np.count_nonzero(elements) * x.info.rank * 8 > limits.MAX_FOLDED_BYTES:
        raise LimitError(f"the indices exceed the limit of {limits.MAX_FOLDED_BYTES >> 30} GiB")
    return emit.constant(np.argwhere(elements).T)
