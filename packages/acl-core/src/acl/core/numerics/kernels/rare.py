"""Reference kernels for the rarer operators of ONNX."""

from __future__ import annotations

import numpy as np

from ...ops.distinct import Unique
from ...ops.elementwise import BitCast
from ...ops.matrices import Determinant
from ...types import Array, DataType
from .call import Call


def bit_cast(op: BitCast, call: Call) -> Array:
    return call.stored(0).view(np.uint8 if op.data_type is DataType.BOOL else op.data_type.dtype)


def unique(op: Unique, call: Call) -> tuple[Array, ...]:
    rows = call.wide(0)
    _, firsts, inverse, counts = np.unique(rows, True, True, True, axis=0)
    order = np.arange(len(firsts)) if op.sorts else np.argsort(firsts)
    padding = 0, len(rows) - len(firsts)
    return (
        np.pad(firsts[order], padding),
        np.argsort(order)[inverse],
        np.pad(counts[order], padding),
        np.array(len(order)),
    )


def determinant(op: Determinant, call: Call) -> Array:
    return np.asarray(np.linalg.det(call.wide(0)))
