"""The reference's places of maxima."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...types import Array
from .call import Call


def locate(op: ops.LocateMaxima, call: Call) -> Array:
    """One axis at a time from the last, since the first maximum of a box is the first among those of its rows."""
    values = call.wide(0)
    sizes = values.shape[1:-1]
    pixels = np.arange(np.prod(sizes)).reshape(sizes, order="F" if op.column_major else "C")
    places: Array = np.broadcast_to(pixels[..., None], values.shape)
    for axis in reversed(range(len(sizes))):
        values, places = (np.moveaxis(each, 1 + axis, 0) for each in (values, places))
        starts = np.arange(call.output.shape[1 + axis]) * op.stride[axis] - op.padding[axis][0]
        best, where = np.zeros((len(starts), *values.shape[1:])), np.full((len(starts), *values.shape[1:]), -1)
        for window, start in enumerate(starts.tolist()):
            taps = start + np.arange(op.kernel[axis]) * op.dilation[axis]
            if len(taps := taps[(taps >= 0) & (taps < sizes[axis])]):
                winners = values[taps].argmax(0, keepdims=True)
                best[window], where[window] = (
                    np.take_along_axis(each[taps], winners, 0)[0] for each in (values, places)
                )
        values, places = (np.moveaxis(each, 0, 1 + axis) for each in (best, where))
    return np.asarray(np.maximum(places, 0))
