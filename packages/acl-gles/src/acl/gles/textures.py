"""Buffers seen as textures, which moderngl lacks. The context must be current."""

from __future__ import annotations

from ctypes import byref, c_int, c_uint, c_void_p

from acl.core.gpu import Element

from .egl import function

TEXTURE_BUFFER = 0x8C2A
_FORMATS = {Element.F32: 0x8814, Element.F16: 0x881A, Element.S16: 0x8D88, Element.S32: 0x8D82}  # GL_RGBA32F and so on


class BufferTexture:
    """`glo` and `release` are as in moderngl's objects."""

    def __init__(self, buffer: int, texel: Element) -> None:
        name = c_uint()
        function("glGenTextures", None, c_int, c_void_p)(1, byref(name))
        self.glo, self._bind = name.value, function("glBindTexture", None, c_uint, c_uint)
        self.use()
        function("glTexBufferEXT", None, c_uint, c_uint, c_uint)(TEXTURE_BUFFER, _FORMATS[texel], buffer)

    def use(self) -> None:
        self._bind(TEXTURE_BUFFER, self.glo)

    def release(self) -> None:
        function("glDeleteTextures", None, c_int, c_void_p)(1, byref(c_uint(self.glo)))
