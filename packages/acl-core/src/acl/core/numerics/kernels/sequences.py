"""Reference ranges, running sums and triangles."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...types import Array
from .call import Call


def arange(op: ops.Range, call: Call) -> Array:
    return np.asarray(call.stored(0).item() + np.arange(op.count) * call.stored(1).item())


def cumulative_sum(op: ops.CumSum, call: Call) -> Array:
    direction = -1 if op.reverse else 1
    sums = np.cumsum(np.moveaxis(call.wide(0), op.axis, 0)[::direction], 0)
    if op.exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[::direction], 0, op.axis)


def triangle(op: ops.Trilu, call: Call) -> Array:
    rows, columns = np.indices(call.output.shape[-2:], sparse=True)
    kept = (np.greater_equal if op.upper else np.less_equal)(columns - rows, call.stored(1).item())
    quantization = call.output.quantization
    return np.where(kept, call.stored(0), np.array(quantization.zero_point if quantization else 0, call.output.dtype))
