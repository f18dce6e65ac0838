"""Reference real functions of plain integers."""

from __future__ import annotations

import math

import numpy as np

from ... import ops
from ...types import Array
from ..formulas import combine
from .call import Call


def power(op: ops.IntegerPower, call: Call) -> Array:
    base, exponent = call.stored(0).astype(np.int64), call.wide(1)
    is_whole = (exponent == np.floor(exponent)) & (np.abs(exponent) < 2.0**63)
    exact = combine(ops.BinaryKind.POW, base, np.where(is_whole, exponent, 0).astype(np.int64))
    return np.where(is_whole, exact, np.asarray(base**exponent).astype(np.int64))


def norm(op: ops.IntegerNorm, call: Call) -> Array:
    unbounded = np.asarray(call.stored(0)[None], object)  # the extra axis keeps a scalar an array
    sums = (unbounded * unbounded).sum(tuple(axis + 1 for axis in op.axes))
    return np.array([math.isqrt(total) % 2**64 for total in sums.flat], np.uint64)
