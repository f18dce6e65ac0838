"""Lowers the preparation of a camera's frame."""

from __future__ import annotations

import math

import numpy as np

from acl.core import Node
from acl.core.ops.frames import PixelFormat, PrepareFrame

from ..kernels.frames import SampleFrame
from .context import Context, Finished


def lower_frame(context: Context, node: Node[PrepareFrame]) -> Finished:
    op, shape, view = node.op, node.source.shape, context.memory.view
    height, width = op.pixel_format.frame_size(shape)
    source = context.place(node.source).reshaped((shape[0], math.prod(shape[1:])))
    target = context.place(node.output).transposed((1, 2, 3) if op.planar else (3, 1, 2))
    channels = np.column_stack([op.mixes(), [(each.scale, each.offset) for each in op.channels]])
    places, shares = op.columns.taps(width)
    if is_nv12 := op.pixel_format is PixelFormat.NV12:
        # Two neighbours have their own U and V only where the first is at an odd place.
        firsts, seconds = (places, shares), (places - places % 2, np.where(places % 2, shares, np.float32(0)))
    else:
        firsts, seconds = (3 * places, shares), (3 * np.minimum(places + 1, width - 1), shares)
    kernel = SampleFrame(
        view(target),
        view(source),
        (height, op.rows.start, *op.rows.taps(height)),
        (source.shape[1], op.columns.start, *firsts),
        (source.shape[1], op.columns.start, *seconds),
        is_nv12,
        np.ascontiguousarray(channels, np.float32),
        op.fill,
        context.isa.name.startswith("avx"),
    )
    return Finished("frame", [kernel])
