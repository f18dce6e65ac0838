"""Spells a launch's kernel in GLSL."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from importlib import resources

import numpy as np

from acl.core.geometry import ceil_div
from acl.core.gpu import Launch
from acl.core.gpu.driver.grids import Triple
from acl.core.gpu.kernels.source import Sources

from .blocks import declarations
from .unroll import unroll

ARGUMENTS = "arguments"
FIRST_GROUP = struct.Struct("3i4x")  # what the uniform of a split grid starts with
TURN = struct.Struct("2i8x")  # and that of a launch that takes turns, as `turns.glsl` reads it
SOURCES = Sources(resources.files(__package__) / "shaders", ".glsl")


def specialise(
    launch: Launch, packed: Sequence[str] = (), *, is_split: bool = False, is_es: bool = True, turn_binding: int = 0
) -> str:
    """Arguments are words of the uniform that `pack_arguments` fills. The buffers in `packed` share one block."""
    constants, text, views = SOURCES.text(launch, _literal)
    lines = ["#version 310 es" if is_es else "#version 430 core"]
    lines += ["#extension GL_EXT_texture_buffer : require"] * (is_es and launch.texel is not None)
    lines += ["precision highp float;", "precision highp int;"]
    lines += [constants, f"#define GROUP (ivec3(gl_WorkGroupID){f' + {ARGUMENTS}[0].xyz' * is_split})"]
    if launch.takes_turns:
        lines += [f"#define TURN {ARGUMENTS}[0]", f"#define TURN_BINDING {turn_binding}"]
        text += SOURCES.read("turns")
    leading = is_split or launch.takes_turns
    for position, (name, value) in enumerate(launch.arguments.items(), 4 * leading):
        word = f"{ARGUMENTS}[{position // 4}].{'xyzw'[position % 4]}"
        lines.append(f"#define {name} {f'intBitsToFloat({word})' if isinstance(value, float) else word}")
    if quads := leading + ceil_div(len(launch.arguments), 4):
        lines.append(f"uniform ivec4 {ARGUMENTS}[{quads}];")
    return unroll("\n".join([*lines, text.replace("ACCESSORS\n", declarations(launch, views, packed))]))


def pack_arguments(launch: Launch, first_group: Triple | None = None) -> bytes:
    words = [0] * 4 * launch.takes_turns if first_group is None else [*first_group, 0]
    words += [_bits(value) for value in launch.arguments.values()]
    words += [0] * (-len(words) % 4)
    return struct.pack(f"{len(words)}I", *words)


def _bits(value: float) -> int:
    if not isinstance(value, float):
        return value & 0xFFFFFFFF
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.uint32))


def _literal(value: float) -> str:
    if isinstance(value, float):
        return f"uintBitsToFloat({_bits(value):#x}u)"  # exact, and GLSL has no literal for infinity
    # A layout qualifier takes only a bare literal.
    return str(value) if value >= 0 else f"({value + 1} - 1)"
