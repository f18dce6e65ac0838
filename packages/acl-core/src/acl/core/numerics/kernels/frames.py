"""The reference kernel for camera frames."""

from __future__ import annotations

import numpy as np

from ...ops.frames import PixelFormat, PrepareFrame
from ...types import Array
from .call import Call


def prepare_frame(op: PrepareFrame, call: Call) -> Array:
    frame, rows, columns = call.stored(0), op.rows, op.columns
    height, width = op.pixel_format.frame_size(frame.shape)
    (above, down), (left, across) = rows.taps(height), columns.taps(width)
    below, right = np.minimum(above + 1, height - 1), np.minimum(left + 1, width - 1)

    def pixels(y: Array, x: Array) -> Array:
        if op.pixel_format is not PixelFormat.NV12:
            return frame[y][:, x].astype(np.float64)
        chroma = frame[height + y // 2].reshape(len(y), -1, 2)[:, x // 2]
        return np.dstack([frame[y][:, x], chroma]).astype(np.float64)

    def between(first: Array, second: Array, share: Array) -> Array:
        return first + (second - first) * share  # type: ignore[no-any-return]

    top, bottom = (between(pixels(y, left), pixels(y, right), across[:, None]) for y in (above, below))
    mixes = op.mixes()
    shown = between(top, bottom, down[:, None, None]) @ mixes[:, :3].T + mixes[:, 3]
    levels = np.full((rows.size, columns.size, len(mixes)), op.fill, np.float64)
    levels[rows.start : rows.start + rows.shown, columns.start : columns.start + columns.shown] = shown.clip(0, 255)
    values = levels * [channel.scale for channel in op.channels] + [channel.offset for channel in op.channels]
    if not op.data_type.is_float:
        limits = np.iinfo(call.output.dtype)
        values = np.rint(values).clip(limits.min, limits.max)
    return values.transpose(2, 0, 1) if op.planar else values
