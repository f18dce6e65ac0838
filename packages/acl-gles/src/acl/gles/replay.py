"""A sequence of dispatches as lists of GL's own calls, between which no Python code runs."""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acl.core.gpu import Device

from .context import STORAGE_BARRIER
from .dispatch import GlesDispatch, Owned, Shader
from .egl import function
from .schedule import waits
from .source import TURN
from .textures import TEXTURE_BUFFER

_STORAGE_BUFFER = 0x90D2
_ZERO = np.zeros(1, np.int32)
# In dispatches. Each flush costs the GPU about one, so the intervals double as the host gets ahead of it.
_LONGEST_FLUSH_INTERVAL = 32


class Replay:
    """For as long as the dispatches keep their buffers and sizes. Each is one GL dispatch, without refills."""

    def __init__(self, dispatches: Sequence[GlesDispatch], device: Device[Owned]) -> None:
        self._device, self._is_midway = device, False
        self._count = device.upload(_ZERO) if any(dispatch.takes_turns for dispatch in dispatches) else None
        self._batches: list[list[Callable[[], object]]] = [[]]  # each ends with a flush, and Ctrl-C is heard there
        self._arguments: dict[Shader, bytes] = {}  # what the uniforms hold afterwards
        self.used = set[int]().union(*(dispatch.used for dispatch in dispatches))
        self.written = set[int]().union(*(dispatch.written for dispatch in dispatches))
        self.watchdog_share = sum(dispatch.watchdog_share for dispatch in dispatches)
        bound, next_flush = dict[int, int](), 1
        for position, (dispatch, wait) in enumerate(zip(dispatches, waits(dispatches)), 1):
            if wait.has_barrier:
                self._add("glMemoryBarrier", STORAGE_BARRIER)
            [(arguments, counts)], buffers = dispatch.parts, dict(enumerate(dispatch.buffers))
            if self._count and dispatch.takes_turns:
                buffers[device.limits.buffers - 1] = self._count
                arguments = TURN.pack(wait.groups_before, wait.groups_in_all) + arguments[TURN.size :]
            for binding, buffer in buffers.items():
                if bound.get(binding) != buffer.gl.glo:
                    bound[binding] = buffer.gl.glo
                    self._add("glBindBufferBase", _STORAGE_BUFFER, binding, buffer.gl.glo)
            if dispatch.texture:
                self._add("glBindTexture", TEXTURE_BUFFER, dispatch.texture.gl.glo)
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
        if self._count and self._is_midway:  # an interrupt kept the last group from resetting it
            self._device.write(self._count, _ZERO)
        self._is_midway = True
        for calls in self._batches:
            collections.deque(map(operator.call, calls), maxlen=0)
        self._is_midway = False

    def _add(self, name: str, *arguments: int | bytes) -> None:
        self._batches[-1].append(functools.partial(_function(name), *arguments))


@functools.cache
def _function(name: str) -> Any:
    """Its arguments are small integers and bytes, which ctypes passes soonest where it knows no types."""
    result = function(name, None)
    result.argtypes = None
    return result
