"""Cases for camera frames."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ..ir.program import Value
from ..ops.frames import Channel, Framing, PixelFormat, PrepareFrame
from ..types import DataType
from .case import F32, Case, Draft, each

_HEIGHT, _WIDTH = 12, 20
_COLOURS = (1, 0, 0), (0, 1, 0), (0, 0, 1)


def cases() -> Iterator[Case]:
    for pixel_format in PixelFormat:
        yield from each(f"frame-{pixel_format}-letterbox", (F32,), partial(_letterbox, pixel_format=pixel_format))
    yield from each("frame-crop-to-grey", (F32,), _crop_to_grey)
    yield from each("frame-halved", (DataType.U8, DataType.S8), _halved)


def _frame(d: Draft, pixel_format: PixelFormat) -> Value:
    shape = (_HEIGHT * 3 // 2, _WIDTH) if pixel_format is PixelFormat.NV12 else (_HEIGHT, _WIDTH, 3)
    return d.given(d.random.randint(0, 256, shape), data_type=DataType.U8)


def _letterbox(d: Draft, pixel_format: PixelFormat) -> Value:
    rows, columns = Framing(11, 2, 7, 0, _HEIGHT / 7), Framing(11, 0, 11, 0, _WIDTH / 11)
    channels = tuple(Channel(mix, 1 / (57 + index), -2 + index / 8) for index, mix in enumerate(_COLOURS))
    return d.add(PrepareFrame(pixel_format, rows, columns, channels, 114, planar=True), _frame(d, pixel_format))


def _crop_to_grey(d: Draft) -> Value:
    rows, columns = Framing(9, 0, 9, 3.5, 0.6), Framing(19, 0, 19, 8.25, 0.6)
    op = PrepareFrame(PixelFormat.BGR, rows, columns, (Channel((0.299, 0.587, 0.114), 1 / 255),))
    return d.add(op, _frame(d, PixelFormat.BGR))


def _halved(d: Draft) -> Value:
    """Levels are exact quarters, and the offsets keep results from ties, so all must round and clamp alike."""
    rows, columns = (Framing(side // 2, 0, side // 2, 0, 2) for side in (_HEIGHT, _WIDTH))
    offset = -128.125 if d.data_type is DataType.U8 else -256.125
    channels = tuple(Channel(mix, 2, offset) for mix in _COLOURS)
    op = PrepareFrame(PixelFormat.RGB, rows, columns, channels, data_type=d.data_type)
    return d.add(op, _frame(d, PixelFormat.RGB))
