"""The part of a kernel's work that one call does."""

from __future__ import annotations

from dataclasses import dataclass

from .errors import ArgumentError


@dataclass(frozen=True)
class Window:
    """The tiles `start` up to, but without, `end`. A kernel can run any sub-window of its whole window."""

    start: int
    end: int

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end:
            raise ArgumentError(f"a window needs 0 <= start <= end, not {self.start} and {self.end}")

    def __len__(self) -> int:
        return self.end - self.start

    def contains(self, other: Window) -> bool:
        return self.start <= other.start and other.end <= self.end

    def split(self, parts: int) -> list[Window]:
        """`parts` consecutive sub-windows whose lengths differ by one at most."""
        if parts < 1:
            raise ArgumentError(f"a window splits into one part or more, not {parts}")
        cuts = [self.start + len(self) * part // parts for part in range(parts + 1)]
        return [Window(cuts[part], cuts[part + 1]) for part in range(parts)]
