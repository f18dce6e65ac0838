"""A lock that a fork does not leave held."""

from __future__ import annotations

import os
import threading


class ForkSafeLock:
    """A reentrant lock, which each process has its own of. What it guards must be whole after every statement."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def __enter__(self) -> None:
        self._by_process.setdefault(os.getpid(), threading.RLock()).acquire()

    def __exit__(self, *exception: object) -> None:
        self._by_process[os.getpid()].release()
