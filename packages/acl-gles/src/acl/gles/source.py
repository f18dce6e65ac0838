"""Specialises a shader file for a launch. Only numbers enter the source."""

from __future__ import annotations

import functools
import re
import struct
from importlib import resources

import numpy as np

from acl.core.gpu import Launch

from .schedule import Triple
from .unroll import unroll

ARGUMENTS = "arguments"
_VERSION = "#version 310 es\n"
_DESKTOP_VERSION = "#version 430 core\n"
_INCLUDE = re.compile(r'^#include "(\w+\.glsl)"$', re.MULTILINE)


@functools.cache
def read(name: str) -> str:
    """A file of `shaders/`, with its includes pasted in, since GLSL has none."""
    text = (resources.files(__package__) / "shaders" / name).read_text(encoding="utf-8")
    return _INCLUDE.sub(lambda match: read(match[1]), text)


def specialise(launch: Launch, *, is_split: bool = False, is_es: bool = True) -> str:
    """The source with constants as macros, and arguments as words of the uniform that `pack_arguments` fills."""
    lines = ["precision highp float;", "precision highp int;"]
    lines += [f"#define {name} {_literal(value)}" for name, value in launch.constants.items()]
    lines.append(f"#define GROUP (ivec3(gl_WorkGroupID){f' + {ARGUMENTS}[0].xyz' * is_split})")
    for position, (name, value) in enumerate(launch.arguments.items(), 4 * is_split):
        word = f"{ARGUMENTS}[{position // 4}].{'xyzw'[position % 4]}"
        lines.append(f"#define {name} {f'intBitsToFloat({word})' if _is_float(value) else word}")
    if quads := is_split + -(-len(launch.arguments) // 4):
        lines.append(f"uniform ivec4 {ARGUMENTS}[{quads}];")
    body = read(f"{launch.kernel}.comp").removeprefix(_VERSION)
    return (_VERSION if is_es else _DESKTOP_VERSION) + unroll("\n".join([*lines, body]))


def pack_arguments(launch: Launch, first_group: Triple | None = None) -> bytes:
    words = [] if first_group is None else [*first_group, 0]
    words += [_bits(value) for value in launch.arguments.values()]
    words += [0] * (-len(words) % 4)
    return struct.pack(f"{len(words)}I", *words)


def _is_float(value: float) -> bool:
    return isinstance(value, float | np.floating)


def _bits(value: float) -> int:
    if not _is_float(value):
        return int(value) & 0xFFFFFFFF
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.uint32))


def _literal(value: float) -> str:
    if _is_float(value):
        return f"uintBitsToFloat({_bits(value):#x}u)"  # exact, and GLSL has no literal for infinity
    # A layout qualifier takes only a bare literal.
    return str(int(value)) if value >= 0 else f"({int(value) + 1} - 1)"
