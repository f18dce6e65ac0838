"""Spells a launch's kernel in OpenCL C."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Sequence
from importlib import resources

from acl.core.gpu import Element, Launch
from acl.core.gpu.kernels.source import Sources, View

_SOURCES = Sources(resources.files(__package__) / "kernels", ".cl")
_SHARED = re.compile(r"^SHARED (\w+) (\w+)(\[.+\](?: ALIGNED)?);$", re.MULTILINE)
_INTEGERS = {Element.U8: "uchar", Element.S8: "char", Element.S16: "short", Element.S32: "int"}

# By element and width: the type in memory, the four lanes that are loaded from `p`, and the store of the lanes `x`.
_ACCESSES = {
    (Element.F32, 1): ("float", "(float4)(*p)", "*p = x.x"),
    (Element.F32, 4): ("float4", "*p", "*p = x"),
    (Element.F16, 1): ("half", "(float4)(vload_half(0, p))", "vstore_half_rte(x.x, 0, p)"),
    (Element.F16, 4): ("uint2", "widen(as_ushort4(*p))", "*p = as_uint2(narrow(x))"),
    (Element.S64, 1): ("int2", "(*p).xyxy", "*p = x.xy"),
    (Element.S128, 1): ("int4", "*p", "*p = x"),
    **{(each, 1): (name, "(int4)(*p)", f"*p = ({name})x.x") for each, name in _INTEGERS.items()},
    **{(each, 4): (f"{name}4", "convert_int4(*p)", f"*p = convert_{name}4(x)") for each, name in _INTEGERS.items()},
}


LocalArray = tuple[str, str, str]  # its element, name and size


def source_of(launch: Launch) -> str:
    def head(parameters: Sequence[str], arrays: Sequence[LocalArray]) -> str:
        signature = f"void {launch.kernel}({', '.join(parameters)})"
        declarations = "".join(f" local {element} {name}{size};" for element, name, size in arrays)
        return f"kernel __attribute__((reqd_work_group_size(WG, 1, 1))) {signature} {{{declarations}"

    return spelled(launch, head)


def text_of(name: str) -> str:
    return _SOURCES.read(name)


def spelled(
    launch: Launch, head: Callable[[Sequence[str], Sequence[LocalArray]], str], last_parameters: Sequence[str] = ()
) -> str:
    """`head(parameters, arrays)` opens the kernel's body.

    OpenCL C has no global variables: ARGS and PASS hand all that the kernel has to a helper.
    """
    constants, text, views = _SOURCES.text(launch, literal)
    parameters = [f"global {'const ' * (name in launch.reads)}uchar *restrict {name}_bytes" for name in launch.slots]
    parameters += [f"const int16 words{index}" for index in range(len(argument_vectors(launch)))]
    parameters += ["global const int *restrict sizes"] * bool(launch.free_arguments)
    parameters += ["read_only image1d_buffer_t texels"] * (launch.texel is not None)
    parameters += last_parameters
    shared = _SHARED.findall(text)
    handed_on = parameters + [f"local {kind} *{name}" for kind, name, _ in shared]
    macros = [
        f"{name} as_{type(number).__name__}({_word(launch, index)})"
        for index, (name, number) in enumerate(launch.arguments.items())
    ]
    macros += [
        f"ARGS , {', '.join(handed_on)}",
        f"PASS , {', '.join(each.split()[-1].lstrip('*') for each in handed_on)}",
    ]
    macros += ["HAS_OFFSET"] * launch.has_offset
    accessors = "".join(
        _sampler(view)
        if launch.texel is not None and view.name == "weights"
        else _accessor(view, view.buffer in launch.writes)
        for view in views
    )
    text = _SHARED.sub("", text).replace("KERNEL {", head(parameters, shared)).replace("ACCESSORS\n", accessors)
    return "".join((constants, *(f"#define {macro}\n" for macro in macros), text))


def argument_vectors(launch: Launch) -> list[bytes]:
    """The arguments travel as vectors of 16 words, since a launch costs more with each separate one."""
    codes = "".join("f" if isinstance(number, float) else "i" for number in launch.arguments.values())
    words = struct.pack(codes, *launch.arguments.values())
    return [words[start : start + 64].ljust(64, b"\0") for start in range(0, len(words), 64)]


def _word(launch: Launch, index: int) -> str:
    """Free arguments are in the buffer `sizes`, and the first word says where."""
    return (
        f"sizes[words0.s0 + {index}]" if index < len(launch.free_arguments) else f"words{index // 16}.s{index % 16:x}"
    )


def _accessor(view: View, is_written: bool) -> str:
    unit, load, store = _ACCESSES[view.element, view.width]
    name, lanes, const = view.name, "float4" if view.element.is_float else "int4", "" if is_written else "const "
    start = f"(global {const}{_ACCESSES[view.element, 1][0]} *)({view.buffer}_bytes + 4 * (size_t)({view.start}))"
    address = f"#define address_in_{name}(i) ((global {const}{unit} *)({start} + (i)))\n"
    if is_written:
        function = f"HELPER void encode_{name}(global {unit} *p, {lanes} x) {{ {store}; }}\n"
        return f"{address}{function}#define store_{name}(i, x) encode_{name}(address_in_{name}(i), x)\n"
    function = f"HELPER {lanes} decode_{name}(global const {unit} *p) {{ return {load}; }}\n"
    return f"{address}{function}#define load_{name}(i) decode_{name}(address_in_{name}(i))\n"


def _sampler(view: View) -> str:
    read = "read_imagef" if view.element.is_float else "read_imagei"
    return f"#define load_{view.name}(i) {read}(texels, over({view.start}, {view.element.size}) + over(i, 4))\n"


def literal(number: float) -> str:
    if isinstance(number, int):
        return str(number) if number >= 0 else f"({number + 1} - 1)"
    if math.isfinite(number):
        return f"({number.hex()}f)"
    return "NAN" if math.isnan(number) else "INFINITY" if number > 0 else "(-INFINITY)"
