"""Runs in scripts/board_python.sh, with only the standard library: compiles shaders, and tells what the driver says.

It first prints the device, then answers each line that holds a shader's text. All lines are JSON.
"""

from __future__ import annotations

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p
from typing import Any

SURFACELESS, OPENGL_ES, MAJOR_VERSION, MINOR_VERSION, NONE = 0x31DD, 0x30A0, 0x3098, 0x30FB, 0x3038
RENDERER, COMPUTE_SHADER, LINK_STATUS, STORAGE_BUFFER, STATIC_DRAW = 0x1F01, 0x91B9, 0x8B82, 0x90D2, 0x88E4
DEBUG_OUTPUT, DEBUG_OUTPUT_SYNCHRONOUS, DONT_CARE = 0x92E0, 0x8242, 0x1100
LIMITS = {
    "group_size": 0x90EB,
    "local_bytes": 0x8262,
    "buffer_bytes": 0x90DE,
    "buffers": 0x90DB,
    "image_texels": 0x8C2B,
}  # stays 0 where unknown

egl, gl = ctypes.CDLL("libEGL.so.1"), ctypes.CDLL("libGLESv2.so.2")
said: list[str] = []


@ctypes.CFUNCTYPE(None, c_uint, c_uint, c_uint, c_uint, c_int, c_char_p, c_void_p)
def hear(*message: Any) -> None:
    said.append(message[5].decode().strip())


def open_device() -> dict[str, Any]:
    egl.eglGetPlatformDisplay.restype = egl.eglCreateContext.restype = c_void_p
    gl.glGetString.restype = c_char_p
    display = c_void_p(egl.eglGetPlatformDisplay(SURFACELESS, None, None))
    egl.eglInitialize(display, None, None)
    egl.eglBindAPI(OPENGL_ES)
    context = egl.eglCreateContext(display, None, None, (c_int * 5)(MAJOR_VERSION, 3, MINOR_VERSION, 1, NONE))
    if not (context and egl.eglMakeCurrent(display, None, None, c_void_p(context))):
        raise SystemExit(f"no OpenGL ES 3.1 context (EGL error {egl.eglGetError():#x})")
    gl.glDebugMessageCallback(hear, None)
    gl.glDebugMessageControl(DONT_CARE, DONT_CARE, DONT_CARE, 0, None, 1)
    gl.glEnable(DEBUG_OUTPUT)
    gl.glEnable(DEBUG_OUTPUT_SYNCHRONOUS)
    limits = {name: c_int() for name in LIMITS}
    for name, value in limits.items():
        gl.glGetIntegerv(LIMITS[name], byref(value))
    buffer = c_uint()
    gl.glGenBuffers(1, byref(buffer))
    for binding in range(limits["buffers"].value):
        gl.glBindBufferBase(STORAGE_BUFFER, binding, buffer)
    gl.glBufferData(STORAGE_BUFFER, c_ssize_t(16), None, STATIC_DRAW)
    return {
        "renderer": gl.glGetString(RENDERER).decode(),
        "limits": {name: each.value for name, each in limits.items()},
    }


def compile_shader(text: str) -> list[str]:
    said.clear()
    program, linked = gl.glCreateShaderProgramv(COMPUTE_SHADER, 1, byref(c_char_p(text.encode()))), c_int()
    gl.glGetProgramiv(program, LINK_STATUS, byref(linked))
    if not linked:
        raise SystemExit(f"a shader does not compile: {said}")
    gl.glUseProgram(program)
    gl.glDispatchCompute(1, 1, 1)  # some drivers compile only now
    gl.glFinish()
    return said


if __name__ == "__main__":
    print(json.dumps(open_device()), flush=True)
    for line in sys.stdin:
        print(json.dumps(compile_shader(json.loads(line))), flush=True)
