"""Cases for regions and their boxes."""

from __future__ import annotations

from collections.abc import Iterator

from .case import Case


def cases() -> Iterator[Case]:
    yield from ()
