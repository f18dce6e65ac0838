"""Reports one share of the work done, over parts that each count for themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


class Progress:
    def __init__(self, report: Callable[[float], None], start: float = 0, length: float = 1) -> None:
        self._report, self._start, self._length, self._given = report, start, length, 0.0

    def __call__(self, done: float) -> None:
        self._report(self._start + self._length * done)

    def part(self, share: float) -> Progress:
        """The next `share` of this."""
        self._given += share
        return Progress(self._report, self._start + self._length * (self._given - share), self._length * share)

    def over(self, items: Sequence[T]) -> Iterator[T]:
        for number, item in enumerate(items):
            yield item
            self((number + 1) / len(items))
