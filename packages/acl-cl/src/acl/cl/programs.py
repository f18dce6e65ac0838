"""Turns a launch into source text and a built program, by way of a cache in memory and one on disk."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from pyopencl import CommandQueue, CompilerWarning, Error, Kernel, Program

from acl.core import DeviceError
from acl.core.gpu import Launch, Limits
from acl.core.gpu.driver import cache

from . import convoy_source
from .source import source_of

_OPTIONS = "-cl-std=CL1.2 -w"
_NO_SECOND_CACHE = cast(Any, False)  # pyopencl's own is made of pickles
_KEPT_PROGRAMS = 1024


class Programs:
    def __init__(self, queue: CommandQueue, identity: str, limits: Limits) -> None:
        self._context, self._device, self._identity = queue.context, queue.device, identity
        self._workers = min(8, os.cpu_count() or 1) if limits.is_gpu else 1
        self._preamble = "#define RECENT_NVIDIA\n" * limits.matrix_units
        self._built: OrderedDict[Hashable, Program] = OrderedDict()

    def kernels(self, runs: Sequence[Sequence[Launch]]) -> list[Kernel]:
        """A kernel object for each single launch or convoy, since each keeps its own arguments."""
        variants = [run[0].variant if len(run) == 1 else convoy_source.variant(run) for run in runs]
        missing = {variant: run for variant, run in zip(variants, runs) if variant not in self._built}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CompilerWarning)
            if self._workers > 1 and len(missing) > 1:
                with ThreadPoolExecutor(self._workers) as pool:
                    self._built.update(zip(missing, pool.map(self._program, missing.values())))
            else:
                self._built.update(zip(missing, map(self._program, missing.values())))
        kernels = [Kernel(self._built[variant], _name(run)) for variant, run in zip(variants, runs)]
        for variant in variants:
            self._built.move_to_end(variant)
        while len(self._built) > _KEPT_PROGRAMS:
            self._built.popitem(last=False)
        return kernels

    def _program(self, run: Sequence[Launch]) -> Program:
        name, source = _name(run), self._preamble + (source_of(*run) if len(run) == 1 else convoy_source.source_of(run))
        path = cache.cache_path("opencl", f"{self._identity}\n{_OPTIONS!r}\n{source}")
        if binary := cache.load(path):
            with contextlib.suppress(Error):
                return self._build(Program(self._context, [self._device], [binary]), name)
        program = Program(self._context, source)
        try:
            self._build(program, name)
        except Error as error:
            raise DeviceError(
                f"the OpenCL driver of {self._device.name.strip()} could not build the kernel '{name}'; "
                f"update the driver, or choose another device with ACL_CL_DEVICE.\n{str(error)[:2500]}"
            ) from None
        with contextlib.suppress(Error, OSError):
            cache.store(path, bytes(max(program.binaries, key=len)))  # empty for the context's other devices
        return program

    def _build(self, program: Program, name: str) -> Program:
        program.build(_OPTIONS, [self._device], _NO_SECOND_CACHE)
        Kernel(program, name)  # Mali completes a binary only now
        return program


def _name(run: Sequence[Launch]) -> str:
    return run[0].kernel if len(run) == 1 else convoy_source.KERNEL
