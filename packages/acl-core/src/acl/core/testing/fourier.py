"""Cases for the Fourier transform."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .. import ops
from ..ir.program import Value
from ..types import Shape
from .case import F32, FLOATS, Case, Draft, each


def cases() -> Iterator[Case]:
    # Powers of two, each small factor, small and large primes, and lengths that are taken apart twice.
    for lines, length in ((3, 1), (1, 2), (19, 16), (5, 30), (2, 77), (9, 127), (17, 400), (1, 1024), (2, 2 * 263)):
        for name, parts, op in (
            ("complex", 2, ops.Fourier()),
            ("inverse", 2, ops.Fourier(inverse=True)),
            ("real", 1, ops.Fourier(onesided=True)),
        ):
            recipe = partial(_transform, op=op, shape=(lines, length, parts))
            yield from each(f"fourier-{name}-{lines}x{length}", (F32,), recipe, tiny=lines * length < 2000)
    yield from each("fourier-both-sides", FLOATS, partial(_transform, op=ops.Fourier(), shape=(2, 3, 12, 1)))
    yield from each("fourier-real-inverse", (F32,), partial(_transform, op=ops.Fourier(True), shape=(9, 14, 1)))


def _transform(d: Draft, op: ops.Fourier, shape: Shape) -> Value:
    return d.add(op, d.tensor(*shape))
