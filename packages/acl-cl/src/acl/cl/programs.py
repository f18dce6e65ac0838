"""Turns a launch into source text and a built program, by way of a cache in memory and one on disk."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import re
import struct
import warnings
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from typing import Any

from pyopencl import CommandQueue, CompilerWarning, Error, Kernel, program_build_info, program_info
from pyopencl._cl import _Program as Program  # the wrapper around it would keep a second cache, made of pickles

from acl.core import DeviceError
from acl.core.gpu import Launch
from acl.core.gpu.driver import cache

_OPTIONS = b"-cl-std=CL1.2 -w"
_KEPT_PROGRAMS = 1024


class Programs:
    def __init__(self, queue: CommandQueue, identity: str, in_parallel: bool) -> None:
        self._context, self._device, self._identity = queue.context, queue.device, identity
        self._workers = min(8, os.cpu_count() or 1) if in_parallel else 1
        self._built: OrderedDict[Hashable, Program] = OrderedDict()

    def kernels(self, launches: Sequence[Launch]) -> list[Kernel]:
        """A kernel object for each launch, since each keeps its own arguments."""
        variants = [launch.variant for launch in launches]
        missing = {variant: launch for variant, launch in zip(variants, launches) if variant not in self._built}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CompilerWarning)
            if self._workers > 1 and len(missing) > 1:
                with ThreadPoolExecutor(self._workers) as pool:
                    self._built.update(zip(missing, pool.map(self._program, missing.values())))
            else:
                self._built.update(zip(missing, map(self._program, missing.values())))
        kernels = [Kernel(self._built[variant], launch.kernel) for variant, launch in zip(variants, launches)]
        for variant in variants:
            self._built.move_to_end(variant)
        while len(self._built) > _KEPT_PROGRAMS:
            self._built.popitem(last=False)
        return kernels

    def _program(self, launch: Launch) -> Program:
        source = source_of(launch)
        path = cache.cache_path("opencl", f"{self._identity}\n{_OPTIONS!r}\n{source}")
        if binary := cache.load(path):
            with contextlib.suppress(Error):
                return self._build(Program(self._context, [self._device], [binary]), launch)
        program = Program(self._context, source)
        try:
            self._build(program, launch)
        except Error as error:
            log = str(program.get_build_info(self._device, program_build_info.LOG))
            raise DeviceError(
                f"the OpenCL driver of {self._device.name.strip()} could not build the kernel '{launch.kernel}'; "
                f"update the driver, or choose another device with ACL_CL_DEVICE.\n{error}\n{log[:2000]}"
            ) from None
        with contextlib.suppress(Error, OSError):
            binaries: Any = program.get_info(program_info.BINARIES)  # empty for the context's other devices
            cache.store(path, bytes(max(binaries, key=len)))
        return program

    def _build(self, program: Program, launch: Launch) -> Program:
        program._build(options=_OPTIONS, devices=[self._device])
        Kernel(program, launch.kernel)  # Mali completes a binary only now
        return program


def source_of(launch: Launch) -> str:
    """The arguments travel as vectors of 16 words, since a launch costs more with each separate one."""
    macros = {name: _literal(number) for name, number in launch.constants.items()}
    for index, (name, number) in enumerate(launch.arguments.items()):
        macros[name] = f"as_{type(number).__name__}(words{index // 16}.s{index % 16:x})"
    vectors = [f"words{index}" for index in range(len(argument_vectors(launch)))]
    macros["ARGS"] = "".join(f", const int16 {vector}" for vector in vectors)
    macros["PASS"] = "".join(f", {vector}" for vector in vectors)
    lines = [f"#define {name} {text}\n" for name, text in macros.items()]
    return "".join((*lines, _text("common.cl"), _text(f"{launch.kernel}.cl")))


def argument_vectors(launch: Launch) -> list[bytes]:
    codes = "".join("f" if isinstance(number, float) else "i" for number in launch.arguments.values())
    words = struct.pack(codes, *launch.arguments.values())
    return [words[start : start + 64].ljust(64, b"\0") for start in range(0, len(words), 64)]


def _literal(number: float) -> str:
    if isinstance(number, int):
        return str(number) if number >= 0 else f"({number + 1} - 1)"
    if math.isfinite(number):
        return f"({number.hex()}f)"
    return "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "(-INFINITY)"


@functools.cache
def _text(name: str) -> str:
    """A file with its includes in place: drivers differ in how they take include paths."""
    text = (resources.files(__package__) / "kernels" / name).read_text(encoding="utf-8")
    return re.sub(r'^#include "(.+)"$', lambda match: _text(match[1]), text, flags=re.MULTILINE)
