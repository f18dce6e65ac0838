"""Consecutive launches that are queued as one."""

from __future__ import annotations

import array
import ctypes
from collections.abc import Callable, Sequence

import pyopencl as cl

from acl.core.gpu import Launch

from .convoy_source import buffer_count
from .dispatch import enqueuer


class Convoy:
    """`kernel` is from `convoy_source`, and `done` is a buffer with a zero in it."""

    def __init__(self, queue: cl.CommandQueue, launches: Sequence[Launch], kernel: cl.Kernel, done: cl.Buffer) -> None:
        self._kernel, self._group = kernel, (max(launch.group_size for launch in launches), 1, 1)
        self._sizes_argument = 1 + buffer_count(launches)
        self._bound: dict[int, cl.Buffer] = {}  # a kernel does not keep its arguments alive
        self._groups: list[Sequence[int]] = [launch.groups for launch in launches]
        self._starts = [0] * len(launches)
        self._rows: dict[int, int] = {}  # by a free launch's position
        self._total = (ctypes.c_size_t * 3)(0, 1, 1)
        self.enqueue = enqueuer(queue, kernel, self._total, self._group)
        self.set_argument(0, done)
        self._lay_out()

    def enqueue_alone(self, position: int, queue: cl.CommandQueue) -> cl.Event:
        first, end = (self._group[0] * each for each in [0, *self._lay_out()[::4]][position : position + 2])
        return cl.enqueue_nd_range_kernel(queue, self._kernel, (end - first, 1, 1), self._group, (first, 0, 0))

    def set_argument(self, index: int, buffer: cl.Buffer) -> None:
        if self._bound.get(index) is not buffer:
            self._bound.pop(index, None)  # in case of an interrupt
            self._kernel.set_arg(index, buffer)
            self._bound[index] = buffer

    def follow(self, position: int, sizes: cl.Buffer, start: int, row: int) -> None:
        """That launch takes its free arguments from word `start` of `sizes`, and its grid from `row` of `resize`'s."""
        self._rows[position], self._starts[position] = row, start
        self.set_argument(self._sizes_argument, sizes)

    def resize(self, rows: Sequence[Sequence[int]]) -> None:
        for position, row in self._rows.items():
            self._groups[position] = rows[row]
        self._kernel.set_arg(self._sizes_argument + 1, array.array("i", self._lay_out()).tobytes())

    def _lay_out(self) -> list[int]:
        """Make the launch cover all groups, and give the words of the kernel's `grids`."""
        end, words = 0, []
        for (across, down, deep), start in zip(self._groups, self._starts):
            end += across * down * deep
            words += [end, across, down, start]
        self._total[0] = self._group[0] * end
        return words


class Member:
    """The dispatch of one of a convoy's launches. The first queues them all."""

    watchdog_share = 0.0

    def __init__(self, convoy: Convoy, position: int, launch: Launch) -> None:
        assert launch.seat is not None
        self.convoy, self.position, self._indices = convoy, position, launch.seat.buffers
        self.group = launch.group_size, 1, 1
        self.enqueue: Callable[[], int] = int if position else convoy.enqueue

    def bind(self, buffers: Sequence[cl.Buffer]) -> None:
        for index, buffer in zip(self._indices, buffers):
            self.convoy.set_argument(1 + index, buffer)

    def enqueue_with_events(self, queue: cl.CommandQueue) -> list[cl.Event]:
        return [self.convoy.enqueue_alone(self.position, queue)]
