"""A lock that a fork does not leave held."""

from __future__ import annotations

import os
import threading


class ForkSafeLock:
    """A reentrant lock, which each process has its own of. What it guards must be whole after every statement."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def own(self) -> threading.RLock:
        """This process's lock. To enter it directly is quicker."""
        process = os.getpid()
        return self._by_process.get(process) or self._by_process.setdefault(process, threading.RLock())

    def __enter__(self) -> None:
        self.own().acquire()

    def __exit__(self, *exception: object) -> None:
        self._by_process[os.getpid()].release()
