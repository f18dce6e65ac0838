"""Cases for convolutions of volumes, and for the places of their maxima."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from .. import ops
from ..ir.program import Value
from ..types import Shape
from .case import F32, REALS, Case, Draft, each

_SAME = (1, 1), (1, 1), (1, 1)


def cases() -> Iterator[Case]:
    plain, transposed = partial(_layer, kind=ops.Conv3D), partial(_layer, kind=ops.ConvTranspose3D)
    uneven = {"stride": (2, 1, 2), "dilation": (2, 1, 1), "padding": ((3, 1), (0, 1), (1, 0))}
    yield from each("volume-3x3x3", REALS, partial(plain, padding=_SAME))
    yield from each("volume-one-plane", (F32,), partial(plain, source=(2, 1, 4, 3, 4), padding=_SAME))
    yield from each("volume-groups", REALS, partial(plain, weights=(6, 2, 3, 1, 2), groups=2, **uneven))
    yield from each("volume-depthwise", REALS, partial(plain, weights=(4, 3, 3, 3, 1), groups=4, padding=_SAME))
    yield from each("volume-only-padding", (F32,), partial(plain, stride=(9, 1, 1), padding=((4, 0), (0, 0), (0, 0))))
    yield from each("volume-transposed", REALS, partial(transposed, weights=(3, 2, 2, 2, 4), stride=(2, 2, 2)))
    yield from each(
        "volume-transposed-groups", (F32,), partial(transposed, weights=(6, 3, 2, 1, 2), groups=2, **uneven)
    )
    yield from each("volume-residual", (F32,), _residual)
    yield from each("volume-maxima", REALS, lambda d: _maxima(d, d.tensor(2, 4, 5, 3, 11)))
    yield from each("volume-maxima-nan", (F32,), lambda d: _maxima(d, d.spoilt(1, 4, 5, 3, 9)))
    yield from each("volume-maxima-ties", (F32,), lambda d: _maxima(d, d.given(d.noise((1, 4, 5, 3, 9)).round())))
    yield from each(
        "volume-one-pixel", REALS, partial(plain, weights=(5, 3, 1, 1, 4), padding=((1, 1), (0, 0), (0, 0)))
    )
    yield from each("volume-one-pixel-depthwise", REALS, partial(plain, weights=(4, 2, 1, 1, 1), groups=4))


def _layer(
    d: Draft, kind: type[ops.Weighted], source: Shape = (2, 3, 4, 3, 4), weights: Shape = (5, 3, 3, 3, 4), **fields: Any
) -> Value:
    return d.weighted(kind, d.tensor(*source), weights, "relu", **fields)


def _residual(d: Draft) -> list[Value]:
    source = d.tensor(1, 3, 2, 3, 4)
    return [
        d.weighted(kind, source, (4, 3, 3, 3, 4 // groups), "relu", residual=source, padding=_SAME, groups=groups)
        for kind, groups in ((ops.Conv3D, 1), (ops.Conv3D, 4), (ops.ConvTranspose3D, 1))
    ]


def _maxima(d: Draft, source: Value) -> list[Value]:
    """The first windows along the height hold only padding."""
    op = ops.LocateMaxima(kernel=(2, 2, 3), stride=(2, 2, 1), padding=((1, 0), (3, 0), (1, 1)), dilation=(1, 2, 1))
    return [d.add(op, source), d.add(op.changed(ceil_mode=True, column_major=True), source)]
