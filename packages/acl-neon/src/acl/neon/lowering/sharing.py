"""Shares the packing of a large layer between threads. Most of its time goes to the first touch of each page."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

_LEAST_BYTES_PER_THREAD = 1 << 20


def share(jobs: Sequence[Callable[[], object]], nbytes: int, threads: int) -> None:
    """Run `jobs`, which release the GIL and together write `nbytes`. Neighbours stay on one thread."""
    count = max(1, min(threads, len(jobs), nbytes // _LEAST_BYTES_PER_THREAD))
    failures: list[Exception] = []

    def work(part: int) -> None:
        try:
            for job in jobs[part * len(jobs) // count : (part + 1) * len(jobs) // count]:
                job()
        except Exception as error:
            failures.append(error)

    helpers = []
    for part in range(1, count):
        try:
            (helper := threading.Thread(target=work, args=(part,))).start()
            helpers.append(helper)
        except RuntimeError:  # the system has no thread to spare
            work(part)
    work(0)
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
