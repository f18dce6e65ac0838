"""A compiled shader with its arguments and buffers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from acl.core.geometry import round_up
from acl.core.gpu import Device, Launch
from acl.core.gpu.driver.grids import Triple

from . import source
from .context import TRANSFER_BARRIER, Context
from .textures import BufferTexture


class Owned:
    """A moderngl object. Any thread may collect it, so it is deleted only when the context is next current."""

    __slots__ = ("__weakref__", "garbage", "gl")

    def __init__(self, garbage: list[Any], gl: Any) -> None:
        self.garbage, self.gl = garbage, gl

    def __del__(self) -> None:
        self.garbage.append(self.gl)


class Shader(Owned):
    """`arguments` is what its uniform holds."""

    __slots__ = ("arguments",)

    def __init__(self, garbage: list[Any], gl: Any) -> None:
        super().__init__(garbage, gl)
        self.arguments: bytes | None = b""


class GlesDispatch:
    """`parts` holds the arguments and the group counts of each GL dispatch that the launch's grid needs.

    The inputs named in `packed` are copied into one buffer of `device`, which takes the last binding.
    """

    def __init__(
        self,
        device: Device[Owned],
        context: Context,
        launch: Launch,
        packed: Sequence[str],
        shader: Shader,
        parts: Sequence[tuple[bytes, Triple]],
    ) -> None:
        # The compiler drops the arguments that the shader does not read from the end of the uniform, or all of it.
        self.shader, self.uniform = shader, shader.gl.get(source.ARGUMENTS, None)
        self.kept_bytes = 0 if self.uniform is None else 16 * self.uniform.array_length
        self.parts = [(arguments[: self.kept_bytes], counts) for arguments, counts in parts]
        self.most_groups, self.watchdog_share = launch.most_groups, launch.watchdog_share
        self.takes_turns = launch.takes_turns
        self._device, self._context, self._launch, self._packed = device, context, launch, packed
        self.texture: Owned | None = None

    def bind(self, buffers: Sequence[Any]) -> None:
        named: dict[str, Owned] = dict(zip(self._launch.slots, buffers))
        self.buffers = [buffer for name, buffer in named.items() if name not in self._packed]
        self.used = {buffer.gl.glo for buffer in buffers}
        self.written = {named[name].gl.glo for name in self._launch.writes}
        if (texel := self._launch.texel) is not None and self.texture is None:
            self.texture = Owned(named["params"].garbage, BufferTexture(named["params"].gl.glo, texel))
        self.refills: list[tuple[Owned, int]] = []  # the packed inputs that change, with their places
        if self._packed:
            sizes = [round_up(4 * len(self._packed), 16), *(named[name].gl.size for name in self._packed)]
            *starts, total = itertools.accumulate(sizes)
            self.buffers.append(self._device.allocate(total))
            self._device.write(self.buffers[-1], np.array(starts, np.uint32) // 4)
            places = [(named[name], start) for name, start in zip(self._packed, starts)]
            self.fill(places)
            self.refills = [place for name, place in zip(self._packed, places) if self._launch.reads[name].nbytes]

    def fill(self, places: Sequence[tuple[Owned, int]]) -> None:
        gl = self._context.gl
        gl.memory_barrier(TRANSFER_BARRIER)
        for buffer, start in places:
            gl.copy_buffer(self.buffers[-1].gl, buffer.gl, buffer.gl.size, write_offset=start)
