"""Reference operators that read, write or find single elements by their indices."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...ops import BinaryKind
from ...types import Array
from .call import Call
from .movement import check_range

_REDUCTIONS: dict[BinaryKind, np.ufunc] = {
    BinaryKind.ADD: np.add,
    BinaryKind.MUL: np.multiply,
    BinaryKind.MIN: np.minimum,
    BinaryKind.MAX: np.maximum,
}


def gather_elements(op: ops.GatherElements, call: Call) -> Array:
    return np.asarray(call.stored(0)[_along(op.axis, call)])


def scatter_elements(op: ops.ScatterElements, call: Call) -> Array:
    return _scatter(call, _along(op.axis, call), op.reduction)


def scatter_nd(op: ops.ScatterND, call: Call) -> Array:
    coordinates = tuple(np.moveaxis(call.stored(1), -1, 0))
    for coordinate, size in zip(coordinates, call.output.shape):
        check_range(np.asarray(coordinate), size)
    return _scatter(call, coordinates, op.reduction)


def non_zero(op: ops.NonZero, call: Call) -> tuple[Array, Array]:
    found, padded = np.argwhere(call.stored(0)), np.zeros(call.output.shape, np.int64)
    padded[:, : len(found)] = found.T
    return padded, np.array(len(found))


def _along(axis: int, call: Call) -> tuple[Array, ...]:
    """The coordinates of the elements that the indices stand for."""
    indices = call.stored(1)
    check_range(indices, call.info(0).shape[axis])
    own = np.indices(indices.shape, sparse=True)
    return (*own[:axis], indices, *own[axis + 1 :])


def _scatter(call: Call, coordinates: tuple[Array, ...], reduction: BinaryKind | None) -> Array:
    operand = call.wide if reduction in (BinaryKind.ADD, BinaryKind.MUL) else call.stored
    result = operand(0).copy()
    if reduction is None:
        result[coordinates] = operand(2)
    else:
        _REDUCTIONS[reduction].at(result, coordinates, operand(2))
    return result
