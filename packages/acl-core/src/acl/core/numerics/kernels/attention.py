"""Reference attention."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...types import Array
from .call import Call


def attend(op: ops.Attention, call: Call) -> Array:
    query = call.wide(0)
    key, value = (call.wide(index).repeat(query.shape[-3] // call.info(1).shape[-3], -3) for index in (1, 2))
    scores = op.scale * (query @ key.swapaxes(-1, -2))
    if call.has(3):
        scores = _added(scores, call.wide(3))
    if call.has(4):
        scores = np.where(call.stored(4), scores, op.fill)
    if call.has(5):
        scores = _added(scores, call.wide(5))
    if op.causal_offset is not None:
        scores = np.where(np.tri(scores.shape[-2], scores.shape[-1], op.causal_offset, bool), scores, -np.inf)
    terms = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-np.inf))
    weights = terms / terms.sum(axis=-1, keepdims=True)
    return np.asarray((np.nan_to_num(weights) if op.zeroes_undefined else weights) @ value)


def _added(scores: Array, bias: Array) -> Array:
    """Rounded to F32, in which a mask of -1e9 hides all that a score was, and two of the lowest float make -inf."""
    return np.asarray((scores + bias).astype(np.float32), np.float64)
