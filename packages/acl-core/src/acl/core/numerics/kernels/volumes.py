"""Reference convolutions of volumes."""

from __future__ import annotations

import numpy as np

from ... import ops
from ...types import Array
from .call import Call
from .linear import finish_sums


def convolve(op: ops.Conv3D | ops.ConvTranspose3D, call: Call) -> Array:
    source, weights, sums = call.wide(0), call.wide(1), np.zeros(call.output.shape)
    transposed = isinstance(op, ops.ConvTranspose3D)
    large, small = (sums, source) if transposed else (source, sums)
    for tap in np.ndindex(weights.shape[1:4]):
        windows, voxels = [], []
        for axis in range(3):
            places = np.arange(small.shape[1 + axis]) * op.stride[axis] + tap[axis] * op.dilation[axis]
            places -= op.padding[axis][0]
            windows.append(np.flatnonzero((places >= 0) & (places < large.shape[1 + axis])))
            voxels.append(places[windows[-1]])
        read, written = (
            np.ix_(np.arange(len(source)), *each) for each in (voxels, windows)[:: -1 if transposed else 1]
        )
        grouped = source[read].reshape(-1, op.groups, weights.shape[4]).transpose(1, 0, 2)
        filters = weights[:, tap[0], tap[1], tap[2]].reshape(op.groups, -1, weights.shape[4]).transpose(0, 2, 1)
        sums[written] += (grouped @ filters).transpose(1, 0, 2).reshape(sums[written].shape)
    return finish_sums(op, call, sums)
