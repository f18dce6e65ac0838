"""The thread that makes all of a device's GL calls.

A context is current on one thread, and GL ignores calls from any other. With a thread of its own the context is made
current once, any Python thread can run a model, and the application's own context (EGL or GLX) is never touched.
"""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from acl.core import StateError
from acl.core.gpu.device import forked_error

T = TypeVar("T")

_driver_process: int | None = None  # the process that first loaded the driver


class _Job:
    __slots__ = ("abandoned", "done", "error", "result", "work")

    def __init__(self, work: Callable[[], object]) -> None:
        self.work: Callable[[], object] | None = work
        self.result: Any = None
        self.error: BaseException | None = None
        self.abandoned = False
        self.done = threading.Lock()
        self.done.acquire()


class Worker:
    def __init__(self) -> None:
        global _driver_process
        _driver_process = _driver_process or os.getpid()
        refuse_forked_child()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._current: _Job | None = None
        self._closing = threading.RLock()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="acl-gles", daemon=True)
        self._thread.start()

    def call(self, work: Callable[[], T]) -> T:
        """The result of `work`, run on the thread. Ctrl-C ends the wait at once."""
        refuse_forked_child()
        if threading.get_ident() == self._thread.ident:
            return work()
        job = _Job(work)
        try:
            with self._closing:
                if self._closed:
                    raise StateError("this OpenGL ES device is closed")
                self._jobs.put(job)
            job.done.acquire()
        except BaseException:
            job.abandoned = True
            raise
        try:
            if job.error is not None:
                raise job.error
            return cast(T, job.result)
        finally:
            job.error = job.result = None  # the error's traceback holds this frame

    def post(self, work: Callable[[], object]) -> None:
        """Run `work` later. Safe in a finalizer; dropped where the context is gone, and its objects with it."""
        if not self._closed and os.getpid() == _driver_process:
            self._jobs.put(_Job(work))

    @property
    def is_abandoned(self) -> bool:
        """Whether the caller of the running job was interrupted, so that the rest of it can be left out."""
        return self._current is not None and self._current.abandoned

    def close(self, last_work: Callable[[], object] = lambda: None) -> None:
        """Finish the waiting jobs and `last_work`, and end the thread."""
        if os.getpid() != _driver_process:
            return
        with self._closing:
            if self._closed:
                return
            self._closed = True
            self._jobs.put(_Job(last_work))
            self._jobs.put(None)
        if threading.get_ident() != self._thread.ident:
            self._thread.join()

    def _serve(self) -> None:
        while (job := self._jobs.get()) is not None:
            self._current = job
            try:
                if job.work is not None and not job.abandoned:
                    job.result = job.work()
            except BaseException as error:
                job.error = error
            job.work = self._current = None  # an idle thread keeps no array or buffer alive
            job.done.release()
            del job


def refuse_forked_child() -> None:
    if _driver_process not in (None, os.getpid()):
        raise forked_error()
