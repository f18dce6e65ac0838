"""A shader's storage blocks, and the functions that load and store elements in them. GLSL itself has only words."""

from __future__ import annotations

from collections.abc import Sequence

from acl.core import LimitError
from acl.core.gpu import Element, Launch
from acl.core.gpu.kernels.source import View

_WORDS = {1: "uint", 2: "uvec2", 4: "uvec4"}
_BYTES_TO_TOP = "(uvec4(w) << uvec4(24, 16, 8, 0))"
_BYTES_TO_WORD = "uint(x.x & 255 | (x.y & 255) << 8 | (x.z & 255) << 16 | x.w << 24)"

# By element and width: the four lanes that the words `w` hold, and the words that hold the lanes `x`.
_CODECS = {
    (Element.F32, 1): ("vec4(uintBitsToFloat(w))", "floatBitsToUint(x.x)"),
    (Element.F32, 4): ("uintBitsToFloat(w)", "floatBitsToUint(x)"),
    (Element.F16, 1): ("unpackHalf2x16(w).xxxx", "packHalf2x16(vec2(x.x, 0.0))"),
    (Element.F16, 4): (
        "vec4(unpackHalf2x16(w.x), unpackHalf2x16(w.y))",
        "uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw))",
    ),
    (Element.U8, 1): ("ivec4(w & 255u)", "uint(x.x)"),
    (Element.U8, 4): (f"ivec4({_BYTES_TO_TOP} >> 24)", _BYTES_TO_WORD),
    (Element.S8, 1): ("ivec4(int(w << 24) >> 24)", "uint(x.x)"),
    (Element.S8, 4): (f"ivec4({_BYTES_TO_TOP}) >> 24", _BYTES_TO_WORD),
    (Element.S16, 1): ("ivec4(int(w << 16) >> 16)", "uint(x.x)"),
    (Element.S16, 4): ("ivec4(w.xxyy << uvec4(16, 0, 16, 0)) >> 16", "uvec2(x.xz & 0xffff | x.yw << 16)"),
    (Element.S32, 1): ("ivec4(w)", "uint(x.x)"),
    (Element.S32, 4): ("ivec4(w)", "uvec4(x)"),
    (Element.S64, 1): ("ivec4(w.xyxy)", "uvec2(x.xy)"),
    (Element.S128, 1): ("ivec4(w)", "uvec4(x)"),
}


def to_pack(launch: Launch, bindings: int) -> list[str]:
    """The inputs that must share the last binding, on a device that has too few: the constants, then the smallest.

    That block starts with the word at which each of them lies in it.
    """
    excess = len(launch.slots) - bindings
    if excess <= 0:
        return []
    if len(launch.writes) >= bindings:
        raise LimitError(f"the kernel '{launch.kernel}' writes too many buffers for a device with {bindings} bindings")
    return sorted(launch.reads, key=lambda name: launch.reads[name].nbytes)[: excess + 1]


def declarations(launch: Launch, views: Sequence[View], packed: Sequence[str]) -> str:
    """A block is an array of the narrowest unit that its views move."""
    lines, bound = [], [name for name in launch.slots if name not in packed]
    for binding, block in enumerate([*bound, "pooled"] if packed else bound):
        own = [view for view in views if view.buffer == block or (view.buffer in packed and block not in bound)]
        unit = min((_words(view) for view in own), default=1) if block in bound else 1
        is_written = block in launch.writes
        access = "readonly" if not is_written else "writeonly" * all(_bytes(view) >= 4 for view in own)
        access += " coherent" * (int(launch.constants.get("TAKES_TURNS", 0)) >> binding & 1)
        members = f"{{ {_WORDS[unit]} {block}_units[]; }}"
        lines.append(f"layout(std430, binding = {binding}) restrict {access} buffer {block}_block {members};")
        for view in own:
            if launch.texel is not None and view.name == "weights":
                lines.append(_sampler(view))
                continue
            start = view.start if block in bound else f"{view.start} + int(pooled_units[{packed.index(view.buffer)}])"
            lines.append(_accessor(view, f"{block}_units", unit, start, is_written))
    return "\n".join(lines) + "\n"


def _accessor(view: View, array: str, unit: int, start: str, is_written: bool) -> str:
    name, words, size = view.name, _words(view), view.element.size
    lanes, (decoded, encoded) = "vec4" if view.element.is_float else "ivec4", _CODECS[view.element, view.width]
    shift = _log2(4 * unit) - _log2(size)  # from elements to units
    first = f"(({start}) >> {_log2(unit)}) + ({f'i >> {shift}' if shift >= 0 else f'i << {-shift}'})"
    units = [f"{array}[{first} + {index}]" for index in range(words // unit)]
    bit = f"(i & {4 // size - 1}) * {8 * size}" if _bytes(view) < 4 else ""
    if not is_written:
        # Loading and decoding are apart, for a kernel that does other work while it waits for the load.
        return (
            f"#define {name}_words {_WORDS[words]}\n"
            f"{name}_words fetch_{name}(int i) {{ return {name}_words({', '.join(units)}){bit and ' >> '}{bit}; }}\n"
            f"{lanes} decode_{name}({name}_words w) {{ return {decoded}; }}\n"
            f"{lanes} load_{name}(int i) {{ return decode_{name}(fetch_{name}(i)); }}"
        )
    if bit:  # other invocations own the rest of the word
        body = f"uint mask = {256**size - 1}u << {bit}; atomicAnd({units[0]}, ~mask); "
        body += f"atomicOr({units[0]}, w << {bit} & mask);"
    else:
        parts = [f"w.{'xyzw'[at : at + unit]}" for at in range(0, words, unit)] if words > unit else ["w"]
        body = " ".join(f"{target} = {part};" for target, part in zip(units, parts))
    return f"void store_{name}(int i, {lanes} x) {{ {_WORDS[words]} w = {encoded}; {body} }}"


def _sampler(view: View) -> str:
    kind, texel = "" if view.element.is_float else "i", f"(({view.start}) >> {_log2(view.element.size)}) + (i >> 2)"
    return (
        f"layout(binding = 0) uniform highp {kind}samplerBuffer texels;\n"
        f"{kind}vec4 load_{view.name}(int i) {{ return texelFetch(texels, {texel}); }}"
    )


def _bytes(view: View) -> int:
    return view.element.size * view.width


def _words(view: View) -> int:
    return max(1, _bytes(view) // 4)


def _log2(power: int) -> int:
    return power.bit_length() - 1
