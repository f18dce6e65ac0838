"""Shares the packing of a large layer between threads. Most of its time goes to the first touch of each page."""

from __future__ import annotations

from collections.abc import Callable, Sequence

_LEAST_BYTES_PER_THREAD = 1 << 20


def share(jobs: Sequence[Callable[[], object]], nbytes: int, threads: int) -> None:
    """Run `jobs`, which release the GIL and together write `nbytes`. Neighbours stay on one thread."""
    count = max(1, min(threads, len(jobs), nbytes // _LEAST_BYTES_PER_THREAD))

    def work(part: int) -> None:
        for job in jobs[part * len(jobs) // count : (part + 1) * len(jobs) // count]:
            job()

    if count == 1:
        return work(0)
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and small models never get here

    with ThreadPoolExecutor(count - 1) as pool:
        try:
            others = pool.map(work, range(1, count))
        except RuntimeError:  # the system has no thread to spare; a job that runs twice writes the same bytes
            others = map(work, range(1, count))
        work(0)
        list(others)
