"""A sequence of dispatches as lists of GL's own calls, between which no Python code runs."""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .context import STORAGE_BARRIER
from .dispatch import GlesDispatch, Shader
from .egl import function
from .schedule import Hazards
from .textures import TEXTURE_BUFFER

_STORAGE_BUFFER = 0x90D2
# In dispatches. Each flush costs the GPU about one, so the intervals double as the host gets ahead of it.
_LONGEST_FLUSH_INTERVAL = 32


class Replay:
    """For as long as the dispatches keep their buffers and sizes. Each is one GL dispatch, without refills."""

    def __init__(self, dispatches: Sequence[GlesDispatch]) -> None:
        self._batches: list[list[Callable[[], object]]] = [[]]  # each ends with a flush, and Ctrl-C is heard there
        self._arguments: dict[Shader, bytes] = {}  # what the uniforms hold afterwards
        self.used = set[int]().union(*(dispatch.used for dispatch in dispatches))
        self.written = set[int]().union(*(dispatch.written for dispatch in dispatches))
        self.watchdog_share = sum(dispatch.watchdog_share for dispatch in dispatches)
        hazards, bound, next_flush = Hazards(), dict[int, int](), 1
        for position, dispatch in enumerate(dispatches, 1):
            if hazards.must_wait(dispatch.used, dispatch.written):
                self._add("glMemoryBarrier", STORAGE_BARRIER)
            for binding, buffer in enumerate(dispatch.buffers):
                if bound.get(binding) != buffer.gl.glo:
                    bound[binding] = buffer.gl.glo
                    self._add("glBindBufferBase", _STORAGE_BUFFER, binding, buffer.gl.glo)
            if dispatch.texture:
                self._add("glBindTexture", TEXTURE_BUFFER, dispatch.texture.gl.glo)
            [(arguments, counts)] = dispatch.parts
            self._add("glUseProgram", dispatch.shader.gl.glo)
            if arguments and self._arguments.get(dispatch.shader) != arguments:
                self._arguments[dispatch.shader] = arguments
                self._add("glUniform4iv", dispatch.uniform.location, len(arguments) // 16, arguments)
            self._add("glDispatchCompute", *counts)
            if position == next_flush:
                next_flush += min(position + 2, _LONGEST_FLUSH_INTERVAL)
                self._add("glFlush")
                self._batches.append([])

    def run(self) -> None:
        for shader in self._arguments:
            shader.arguments = None
        for calls in self._batches:
            collections.deque(map(operator.call, calls), maxlen=0)

    def _add(self, name: str, *arguments: int | bytes) -> None:
        self._batches[-1].append(functools.partial(_function(name), *arguments))


@functools.cache
def _function(name: str) -> Any:
    """Its arguments are small integers and bytes, which ctypes passes soonest where it knows no types."""
    result = function(name, None)
    result.argtypes = None
    return result
