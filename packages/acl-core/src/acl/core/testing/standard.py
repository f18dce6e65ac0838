"""Cases for the rarer operators of ONNX."""

from __future__ import annotations

from collections.abc import Iterator

from .case import Case


def cases() -> Iterator[Case]:
    yield from ()
